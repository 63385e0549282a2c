package panel

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/registry"
)

// Breaker is a handle on the circuit breaker of one id. It is safe for
// concurrent use, and can be kept: if the panel forgets the breaker to make
// room, the handle finds its successor.
type Breaker struct {
	actor  atomic.Pointer[actors.Breaker] // nil while there is no room for one
	panel  *Panel
	id     string
	server atomic.Bool
}

func (p *Panel) newBreaker(id string, actor *actors.Breaker) *Breaker {
	b := &Breaker{panel: p, id: id}
	b.actor.Store(actor)
	return b
}

// live returns the id's actor. With an error it returns the last one, or nil.
func (b *Breaker) live() (*actors.Breaker, error) { return b.find(false) }

func (b *Breaker) find(urgent bool) (*actors.Breaker, error) {
	actor := b.actor.Load()
	if actor != nil && actor.Gate().Mode != actors.Retired {
		return actor, nil
	}
	e, err := b.panel.registry.Get(b.id, registry.Need{Server: b.server.Load(), Urgent: urgent})
	if err != nil {
		return actor, err
	}
	b.actor.Store(e.Actor)
	return e.Actor, nil
}

// command runs an act of control, again if it raced with an eviction.
func (b *Breaker) command(act func(*actors.Breaker) bool) {
	for {
		if actor, err := b.live(); err != nil || act(actor) {
			return
		}
	}
}

// ID returns the breaker's id.
func (b *Breaker) ID() string { return b.id }

// State returns the circuit's state. It is Open under [ForceOpen]; under
// [ForceClosed] it is what the circuit would do.
func (b *Breaker) State() State {
	if actor, _ := b.live(); actor != nil {
		return actor.Gate().State
	}
	return Closed
}

// Status describes the breaker. It includes every call that has returned.
func (b *Breaker) Status() Status {
	status := Status{ID: b.id}
	if actor, _ := b.live(); actor != nil {
		actor.Status(&status)
	}
	return status
}

// Explain lists the breaker's settings, each with where it comes from.
func (b *Breaker) Explain() []conf.Explanation {
	return b.panel.registry.Config(b.panel.registry.Find(b.id)).Explain(b.id)
}

// Trip opens the circuit, which then recovers as usual. If it is open already,
// the wait is not made longer.
func (b *Breaker) Trip() { b.command((*actors.Breaker).Trip) }

// Borrow opens a closed circuit on the evidence of other instances, with
// [CauseFleet], and puts its first probe off by extra. Package fleet calls it.
func (b *Breaker) Borrow(extra time.Duration) {
	b.command(func(a *actors.Breaker) bool { return a.Borrow(max(extra, 0)) })
}

// Reset closes the circuit and clears the streak, the window and the backoff.
// Totals and any force stay.
func (b *Breaker) Reset() { b.command((*actors.Breaker).Reset) }

// Fail counts a failure that no call stands behind. It reopens a half-open
// circuit. A running function whose own call failed should return
// [CountAsFailure] instead, or its success will clear the streak again.
func (b *Breaker) Fail() { b.command(func(a *actors.Breaker) bool { return a.Tell(false) }) }

// Succeed counts a success that no call stands behind. While half-open, it
// counts as a good probe.
func (b *Breaker) Succeed() { b.command(func(a *actors.Breaker) bool { return a.Tell(true) }) }

// Force overrides the circuit, and any force in a file, until [ForceNone]
// lifts it. It outlasts [Breaker.Reset] and [Panel.Reload].
func (b *Breaker) Force(f Force) {
	if f != ForceOpen && f != ForceClosed {
		f = ForceNone
	}
	for { // A force must hold, so it gets a breaker even past max-breakers.
		if actor, err := b.find(f != ForceNone); err != nil || actor.Force(f) {
			return
		}
	}
}

// WithTimeout returns a context under which calls through b, and no other
// breaker, have the given call-timeout. 0 means none.
func (b *Breaker) WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	if !b.panel.overridden.Load() {
		b.panel.overridden.Store(true)
	}
	if timeout < 0 {
		timeout = 1 // Time that has run out is not the same as no limit.
	}
	return &timeoutOverride{Context: ctx, breaker: b, timeout: timeout}
}

type timeoutKey struct{ breaker *Breaker }

type timeoutOverride struct {
	context.Context
	breaker *Breaker
	timeout time.Duration
}

func (o *timeoutOverride) Value(key any) any {
	// One id can have several handles, so it is not they that are compared.
	if k, ok := key.(timeoutKey); ok && k.breaker.panel == o.breaker.panel && k.breaker.id == o.breaker.id {
		return o
	}
	return o.Context.Value(key)
}

func (b *Breaker) timeout(ctx context.Context, gate *actors.Gate) time.Duration {
	if b.panel.overridden.Load() {
		return b.override(ctx, gate)
	}
	return gate.CallTimeout
}

func (b *Breaker) override(ctx context.Context, gate *actors.Gate) time.Duration {
	if o, ok := ctx.Value(timeoutKey{b}).(*timeoutOverride); ok {
		return o.timeout
	}
	return gate.CallTimeout
}
