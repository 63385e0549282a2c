package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// ticket is a call that has come to the gate.
type ticket struct {
	actors.Ticket
	handle *Breaker
	route  route
}

// route is how a call is to run.
type route uint8

const (
	refused   route = iota
	uncounted       // the breaker is off, or the call is part of an outer one
	direct          // under the caller's own context
	tracked         // under a context of its own
)

// admission is the rest of admit's answer.
type admission struct {
	// For a tracked call: when its work begins, if known, and the time left to it.
	start, timeout time.Duration
	// For a refused one.
	outcome Outcome
	err     error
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
			case gate.Mode == actors.Disabled,
				(gate.Policy.Bulkhead != nil || gate.State == HalfOpen) && nested(ctx, actor):
				t.route = uncounted
				return admission{}
			case gate.Mode == actors.Reject:
				actor.Count(metrics.Rejected)
				return admission{outcome: Rejected, err: gate.Rejection}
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
			return admission{start: t.Start, timeout: timeout}
		}
	}
}

// enter takes an admitted call into the bulkhead, if there is one.
func (t *ticket) enter(ctx context.Context, timeout time.Duration) admission {
	policy := t.Gate.Policy
	if timeout == 0 {
		t.timeDeadline(ctx)
	}
	a := admission{start: t.Start, timeout: timeout}
	if policy.Bulkhead != nil && !policy.Bulkhead.TryEnter() {
		if a = t.queue(ctx, timeout); a.err != nil {
			t.Report(result{Outcome: a.outcome, Err: a.err, End: t.now()})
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
	if _, ok := ctx.Deadline(); ok && t.Start == 0 {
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

// queue waits for a place in the bulkhead, or says why the call gets none.
func (t *ticket) queue(ctx context.Context, timeout time.Duration) admission {
	p, bulkhead := t.handle.panel, t.Gate.Policy.Bulkhead
	waiter := bulkhead.Enqueue()
	if waiter == nil {
		return admission{outcome: Shed, err: ErrBulkheadFull}
	}
	t.Gate.Breaker.Queued.Add(1)
	defer t.Gate.Breaker.Queued.Add(-1)
	if t.Start == 0 {
		t.Start = p.clock.Now()
	}
	due := clock.Never
	var expired <-chan time.Time
	if timeout > 0 {
		due = clock.Add(t.Start, timeout)
		timer := time.NewTimer(due - p.clock.Now())
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-waiter.Ready:
	case <-expired:
	case <-ctx.Done():
	case <-p.Closed():
	}
	// Several of those may have happened, so the select's choice is no guide.
	a := admission{start: p.clock.Now()}
	if a.outcome, a.err = t.afterQueue(ctx, a.start >= due); a.err != nil {
		bulkhead.Abandon(waiter)
	} else if timeout > 0 {
		a.timeout = due - a.start
	}
	return a
}

func (t *ticket) afterQueue(ctx context.Context, late bool) (Outcome, error) {
	switch {
	case t.handle.panel.isClosed():
		return Ignored, ErrShutdown
	case late:
		return Timeout, ErrTimeout
	case ctx.Err() != nil:
		return Ignored, ctx.Err()
	}
	// The circuit may have opened meanwhile, and then nothing more gets in.
	gate := t.Gate.Breaker.Awake()
	stillProbing := t.IsProbe() && gate.State == HalfOpen
	if (gate.Mode == actors.Reject || gate.Mode == actors.Probe && !gate.Forced) && !stillProbing {
		return Rejected, gate.Rejection
	}
	return 0, nil
}
