// Package call takes one call from its start to its end: admit it, run it in
// one or more attempts, decide its outcome, and count it.
package call

import (
	"context"
	"runtime"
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
	gate    *gate.Gate        // the one that let it in
	stripe  *metrics.Stripe   // nil if it is not counted
	start   time.Duration     // a clock reading, or 0 if it is not timed
	ctx     *deadline.Context // nil unless the call is watched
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

// noBreaker is the gate of a call that found no breaker.
var noBreaker = &gate.Gate{Mode: gate.Disabled, Policy: new(gate.Policy)}

// admit takes a call past the circuit and the limiters, and returns how long it
// waited in their queues, as far as that counts towards its timeout. Unless it fails, the call must be finished.
func (c *Call) admit(ctx context.Context, h *Handle, t Traits, notes *Notes) (waited time.Duration, err error) {
	c.caller = ctx
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	for {
		g := h.Gate()
		switch c.gate = g; {
		case g.Mode == gate.Asleep:
			g.Ref.Awake()
		case g.Mode == gate.Retired:
			if _, err := h.Live(); err != nil {
				if c.gate = noBreaker; t&Continues != 0 {
					return 0, nil
				}
				return 0, err
			}
		case g.Mode == gate.Disabled, Nested(c.caller, g):
			return 0, nil
		case g.Mode == gate.Reject && t&Continues == 0:
			g.Ref.Count(metrics.Of(outcome.Rejected))
			c.outcome = outcome.Rejected
			return 0, g.Rejection
		case !c.enter() || g.Mode != gate.Pass && !c.enterUnclosed(h, t):
		case g.Limiters != nil || c.probe != 0:
			if waited, err = c.takeSlots(h, h.contextOptions(c.caller, g, t).Timeout, t, notes); err == nil && g.Yields {
				runtime.Gosched()
			}
			return waited, err
		case !g.Yields || c.yield():
			return 0, nil
		}
	}
}

// yield is for Gate.Yields. If a limit came in meanwhile, it withdraws the call and
// reports false, so that the backlog moves into that limit's queue.
func (c *Call) yield() bool {
	const longWait = 25 * time.Millisecond // more than the scheduler gives two other goroutines
	ref := c.gate.Ref
	if runtime.Gosched(); c.start != 0 && ref.Clock.Now()-c.start > longWait {
		ref.WaitedForCPU.Add(1)
	}
	if ref.Gate().Limiters == nil {
		return true
	}
	c.withdraw()
	return false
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
func (c *Call) enterUnclosed(h *Handle, t Traits) bool {
	if t&Continues != 0 && c.gate.Mode != gate.Probe {
		return true
	}
	if c.gate.Mode == gate.Shadow {
		c.stripe.Count(metrics.WouldReject)
		return true
	}
	m := &gate.StartProbe{Timeout: h.contextOptions(c.caller, c.gate, t).Timeout}
	if callers, ok := c.caller.Deadline(); ok && m.Timeout == 0 {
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

// prepare returns the options of the call's context, and reads the clock if no
// alarm will do so in time.
func (c *Call) prepare(h *Handle, t Traits, waited time.Duration) deadline.Options {
	if c.gate.Mode == gate.Disabled {
		return deadline.Options{Mode: deadline.Mirrors}
	}
	o := h.contextOptions(c.caller, c.gate, t)
	if o.Timeout != 0 {
		o.Timeout = max(o.Timeout-waited, 1)
	}
	readClock := 0 < o.Timeout && o.Timeout < shortTimeout
	switch bounded := o.Timeout != 0 || o.Mode&deadline.CallersDeadline != 0; {
	case c.stripe == nil: // A nested call stays on the outer one's goroutine, or it could outlast that one's slot.
	case bounded && c.gate.Inline:
		c.flags |= hasDeadline
	case bounded:
		c.flags |= hasDeadline | walksAway
	default:
		if _, readClock = c.caller.Deadline(); readClock {
			c.flags |= hasDeadline
		}
	}
	if readClock && c.start == 0 && c.stripe != nil {
		c.start = c.gate.Ref.Clock.Now()
	}
	o.Start = c.start
	return o
}

// result describes a call that has its outcome. err is the work's, or the refusal.
func (c *Call) result(err error) Result {
	if c.ctx != nil || c.flags&timedOut != 0 {
		err = c.explain(err)
	}
	return Result{Outcome: c.outcome, Counted: c.stripe != nil || c.outcome == outcome.Rejected, Err: err, Gate: c.gate}
}
