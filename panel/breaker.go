package panel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/registry"
)

// Breaker is a handle on the circuit breaker of one id. It is safe for
// concurrent use, and can be kept: if the panel forgets the breaker to make
// room, the handle finds its successor.
type Breaker struct {
	handle call.Handle
	panel  *Panel
	topics *topics // nil until its first transition
}

func init() { call.HandleOf = func(b any) *call.Handle { return &b.(*Breaker).handle } }

func (p *Panel) newBreaker(id string, ref *gate.Ref) *Breaker {
	b := &Breaker{panel: p, handle: call.Handle{Env: &p.env, ID: id}}
	b.handle.Bind(ref)
	return b
}

// ID returns the breaker's id.
func (b *Breaker) ID() string { return b.handle.ID }

// State returns the circuit's state. It is Open under [ForceOpen]; under
// [ForceClosed] it is what the circuit would do.
func (b *Breaker) State() State {
	if ref, _ := b.handle.Live(); ref != nil {
		return State(ref.Gate().State)
	}
	return Closed
}

// Wait blocks until a call under ctx may be let in: the circuit is closed or wants
// a probe, and its limits have room. It is for a queue's consumer, which should not
// take work that it cannot do. It returns nil, ctx's error or [ErrShutdown].
//
// Wait reserves nothing, so the call can still be refused; then wait again. Waiters
// go on in order, and only as many as there is room for, unless those ahead make no
// call within 50 ms.
func (b *Breaker) Wait(ctx context.Context) error { return b.handle.Wait(ctx) }

// Status describes the breaker. It includes every call that has returned.
func (b *Breaker) Status() Status {
	status := Status{ID: b.ID()}
	if ref, _ := b.handle.Live(); ref != nil {
		status.read(ref, new(gate.Snapshot))
	}
	return status
}

// Explain lists the breaker's settings, each with where it comes from. A force
// from [Breaker.Force] has the source "by hand".
func (b *Breaker) Explain() []conf.Explanation {
	entry := b.panel.registry.Find(b.ID())
	all := b.panel.registry.Config(entry).Explain(b.ID())
	if entry == nil || entry.Ref.Gate().Force == ForceNone {
		return all
	}
	if s := b.Status(); s.ForcedByHand {
		e := &all[slices.IndexFunc(all, func(e conf.Explanation) bool { return e.Key == "force" })]
		note := fmt.Sprintf("overrides %s from %s until it is released", e.Text, e.Source)
		*e = conf.Explanation{Key: e.Key, Value: string(s.Force), Text: string(s.Force), Source: "by hand", Note: note}
	}
	return all
}

// Trip opens the circuit, which then recovers as usual. If it is open already,
// the wait is not made longer.
func (b *Breaker) Trip() { b.handle.Command(gate.Trip{Cause: circuit.CauseTrip}) }

// Reset closes the circuit and clears the streak, the window and the backoff.
// Totals and any force stay.
func (b *Breaker) Reset() { b.handle.Command(gate.Reset{Cause: circuit.CauseReset}) }

// Fail counts a failure without making a call. It reopens a half-open
// circuit. A running function whose own call failed should return
// [CountAsFailure] instead, or its success will clear the streak again.
func (b *Breaker) Fail() { b.handle.Command(gate.Record{Outcome: outcome.Failure}) }

// Succeed counts a success without making a call. While half-open, it
// counts as a good probe.
func (b *Breaker) Succeed() { b.handle.Command(gate.Record{Outcome: outcome.Success}) }

// Force overrides the circuit, and any force in a file, until [ForceNone]
// lifts it. It outlasts [Breaker.Reset] and [Panel.Reload].
func (b *Breaker) Force(f Force) {
	if f != ForceOpen && f != ForceClosed {
		f = ForceNone
	}
	for { // A force must hold, so it gets a breaker even past max-breakers.
		e, err := b.panel.registry.Get(b.ID(), registry.Need{Server: b.handle.Server.Load(), Urgent: f != ForceNone})
		if err != nil || e.Ref.Ask(gate.Force{To: f}) {
			return
		}
	}
}

// WithTimeout returns a context under which calls through b, and no other
// breaker, have the given call-timeout. 0 means none.
func (b *Breaker) WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	if timeout < 0 {
		timeout = 1 // Time that has run out is not the same as no limit.
	}
	return b.handle.WithTimeout(ctx, timeout)
}
