// Package call takes one call from its start to its end: admit it, run it in
// one or more attempts, decide its outcome, and count it.
package call

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Call begins at admission and ends exactly once. It lives on its caller's
// stack, unless an alarm must be able to reach it: see watchedCall.
type Call struct {
	caller  context.Context
	gate    *gate.Gate      // the one that let it in
	stripe  *metrics.Stripe // nil if it is not counted
	start   time.Duration   // a clock reading, or 0 if it is not timed
	watched *watchedCall
	probe   circuit.ProbeID
	weight  uint16 // of its latency sample
	outcome outcome.Outcome
	flags   flags
}

type flags uint8

const (
	holdsSlots  flags = 1 << iota
	marked            // caller is a *slotContext
	shortened         // it lost much of its timeout in a queue
	hasDeadline       // its own or its caller's, so it is timed if it lasts
	walksAway         // its caller need not wait for the work
	timedOut
	left      // it has given back its slots
	streaming // its stream has begun, and start holds how long that took
)

// Result is how a call ended.
type Result struct {
	Outcome outcome.Outcome
	// Counted is false if the breaker is off, or the call was nested or never began.
	Counted bool
	// Err is the error for the caller.
	Err error
	// Gate is nil if the call found no breaker.
	Gate *gate.Gate
}

// noBreaker lets admitted work finish after the panel has closed.
var noBreaker = &gate.Gate{Mode: gate.Disabled, Policy: new(gate.Policy)}

// admit takes a call past the circuit and the limiters. Unless it fails, the
// call must be finished, and the options are those of its context.
func (c *Call) admit(ctx context.Context, h *Handle, t Traits) (o deadline.Options, err error) {
	if c.caller = ctx; ctx.Err() != nil {
		return o, ctx.Err()
	}
	for ref := h.ref.Load(); ; {
		if ref == nil {
			if ref, err = h.Live(); err != nil && t&Continues == 0 {
				return o, err
			}
		}
		if c.gate = noBreaker; err == nil {
			c.gate = ref.Gate()
		}
		switch g := c.gate; {
		case g.Mode == gate.Asleep:
			ref.Awake()
		case g.Mode == gate.Retired:
			ref = nil
		case g.Mode == gate.Disabled:
			return deadline.Options{Mode: deadline.Mirrors}, nil
		case Nested(ctx, g):
			// It stays on the outer call's goroutine, or it could outlast that one's slot.
			o, _ = h.contextOptions(ctx, g, t)
			return o, nil
		case g.Mode == gate.Reject && t&Continues == 0:
			ref.Count(metrics.Of(outcome.Rejected))
			c.outcome = outcome.Rejected
			return o, g.Rejection
		default:
			o, bounded := h.contextOptions(ctx, g, t)
			if c.enter() && (g.Mode == gate.Pass || c.enterUnclosed(o.Timeout, t)) {
				return o, c.prepare(&o, bounded, t)
			}
		}
	}
}

// enter counts the call as started. It fails if its gate has been replaced.
func (c *Call) enter() bool {
	ref := c.gate.Ref
	c.stripe = ref.Counters.Stripe()
	n := c.stripe.Count(metrics.Started)
	// This is read after counting, so an actor that retires either sees the call or is seen.
	if ref.Gate() != c.gate {
		c.withdraw()
		return false
	}
	if c.weight = ref.Sampler.Weight(n); c.weight != 0 || c.gate.TimeAll {
		c.start = ref.Clock.Now()
		ref.Counters.CheckAlone(c.stripe, metrics.Started, n)
	}
	return true
}

func (c *Call) withdraw() {
	c.stripe.Count(metrics.Withdrawn)
	c.stripe, c.start = nil, 0
}

// enterUnclosed lets a call through a circuit that is not closed. A call that
// continues work always passes. It is the probe if one is wanted, or a circuit
// with no other traffic could never close.
func (c *Call) enterUnclosed(timeout time.Duration, t Traits) bool {
	if t&Continues != 0 && c.gate.Mode != gate.Probe {
		return true
	}
	if c.gate.Mode == gate.Shadow {
		c.stripe.Count(metrics.WouldReject)
		return true
	}
	m := &gate.StartProbe{Timeout: timeout}
	if callers, ok := c.caller.Deadline(); ok && timeout == 0 {
		m.Timeout = max(time.Until(callers), c.gate.Policy.ResetTimeout, 1)
	}
	c.gate.Ref.Ask(m)
	if c.probe = m.ID; c.probe == 0 && t&Continues == 0 {
		c.withdraw()
		return false
	}
	return true
}

// shortTimeout is one that busy work can overrun before any timer gets to run.
const shortTimeout = 20 * time.Millisecond

// prepare takes the call's slots, and reads the clock if no alarm will do so in time.
func (c *Call) prepare(o *deadline.Options, bounded bool, t Traits) (err error) {
	if c.gate.Limiters != nil || c.probe != 0 {
		if o.Timeout, err = c.takeSlots(o.Timeout, t); err != nil {
			return err
		}
	}
	readClock := 0 < o.Timeout && o.Timeout < shortTimeout
	if !bounded {
		_, readClock = c.caller.Deadline()
	} else if !c.gate.Inline {
		c.flags |= walksAway
	}
	if bounded || readClock {
		c.flags |= hasDeadline
	}
	if readClock && c.start == 0 {
		c.start = c.gate.Ref.Clock.Now()
	}
	o.Start = c.start
	return nil
}

// result describes a call that has its outcome. err is the work's, or the refusal.
func (c *Call) result(err error) Result {
	return Result{Outcome: c.outcome, Counted: c.stripe != nil || c.outcome == outcome.Rejected, Err: c.explain(err), Gate: c.gate}
}
