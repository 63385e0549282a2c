package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// ticket is a call that has come to the gate.
type ticket struct {
	actors.Ticket
	handle *Breaker
	route  route
	// nested marks a call that is part of an outer one. It has its timeout, but
	// no place and no count.
	nested bool
	// refusal is the outcome of a refused call, if it was counted.
	refusal Outcome
}

// route is how a call is to run.
type route uint8

const (
	refused   route = iota
	uncounted       // the breaker is off
	direct          // under the caller's own context
	tracked         // under a context of its own
)

// admission is the rest of admit's answer. At four words, it stays in registers.
type admission struct {
	// For a tracked call: when its work begins, if known, and the time left to it.
	start, timeout time.Duration
	// For a refused one.
	err error
}

// admit takes a call past the circuit and the bulkhead, and fills in t.
func (b *Breaker) admit(ctx context.Context, t *ticket) admission {
	if err := ctx.Err(); err != nil {
		return admission{err: err}
	}
	t.handle = b
	for actor := b.actor.Load(); ; {
		if actor == nil {
			var err error
			if actor, err = b.live(); err != nil {
				return admission{err: err}
			}
		}
		gate := actor.Gate()
		if !gate.Plain {
			t.Gate = gate
			switch {
			case gate.Mode == actors.Asleep:
				actor.Awake()
				continue
			case gate.Mode == actors.Retired:
				actor = nil
				continue
			case gate.Mode == actors.Disabled:
				t.route = uncounted
				return admission{}
			case nested(ctx, gate):
				t.route, t.nested = tracked, true
				return admission{start: b.panel.clock.Now(), timeout: b.timeout(ctx, gate)}
			case gate.Mode == actors.Reject:
				actor.Count(metrics.Rejected)
				t.refusal = Rejected
				return admission{err: gate.Rejection}
			}
		}
		timeout := b.timeout(ctx, gate)
		switch {
		case !t.Admit(gate, timeout):
		case !gate.Plain:
			return t.enter(ctx, timeout)
		case timeout == 0:
			t.route = direct
			t.timeDeadline(ctx)
			return admission{}
		default:
			t.route = tracked
			return t.watched(timeout)
		}
	}
}

// enter takes an admitted call into the bulkhead, if there is one.
func (t *ticket) enter(ctx context.Context, timeout time.Duration) admission {
	policy := t.Gate.Policy
	if timeout == 0 {
		t.timeDeadline(ctx)
	}
	a := t.watched(timeout)
	if policy.Bulkhead != nil && !policy.Bulkhead.TryEnter() {
		if a = t.queue(ctx, timeout); a.err != nil {
			t.Report(result{Outcome: t.refusal, Err: a.err, End: t.now()})
			return a
		}
	}
	t.route = tracked
	if timeout == 0 && policy.Bulkhead == nil && !t.IsProbe() && policy.CancelWithCaller {
		t.route = direct
	}
	return a
}

// timeDeadline fixes the start of a call that has no timeout, if the caller has
// a deadline: that is judged by how long the work had.
func (t *ticket) timeDeadline(ctx context.Context) {
	if _, ok := ctx.Deadline(); ok {
		t.Watched = true
		t.time()
	}
}

// shortTimeout is one that busy work can overrun before any timer gets to run.
const shortTimeout = 20 * time.Millisecond

// watched is the admission of a call whose start the watch will fix if it lasts.
func (t *ticket) watched(timeout time.Duration) admission {
	if t.Watched = t.Watched || timeout > 0; 0 < timeout && timeout < shortTimeout {
		t.time()
	}
	return admission{start: t.Start, timeout: timeout}
}

func (t *ticket) time() {
	if t.Start == 0 {
		t.Start = t.handle.panel.clock.Now()
	}
}

// now reads the clock if the call is timed.
func (t *ticket) now() time.Duration {
	if t.Start == 0 {
		return 0
	}
	return t.handle.panel.clock.Now()
}
