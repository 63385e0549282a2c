package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/internal/clock"
)

// queue waits for a place in the bulkhead, or says why the call gets none.
func (t *ticket) queue(ctx context.Context, timeout time.Duration) admission {
	p, actor, bulkhead := t.handle.panel, t.Gate.Breaker, t.Gate.Policy.Bulkhead
	waiter := bulkhead.Enqueue()
	if waiter == nil {
		t.refusal = Shed
		return admission{err: ErrBulkheadFull}
	}
	actor.Queued.Add(1)
	defer actor.Queued.Add(-1)
	t.time()
	due := clock.Never
	var expired <-chan time.Time
	if timeout > 0 {
		due = clock.Add(t.Start, timeout)
		timer := time.NewTimer(due - p.clock.Now())
		defer timer.Stop()
		expired = timer.C
	}
	for placed := false; ; {
		// Several things may have happened, so the select's choice is no guide.
		replaced := actor.Replaced()
		a := admission{start: p.clock.Now()}
		if t.refusal, a.err = t.turnedAway(ctx, a.start >= due); a.err != nil {
			bulkhead.Abandon(waiter)
			return a
		}
		if placed {
			if timeout > 0 {
				a.timeout = due - a.start
			}
			return a
		}
		select {
		case <-waiter.Ready:
			placed = true
		case <-replaced:
		case <-expired:
		case <-ctx.Done():
		case <-p.Closed():
		}
	}
}

// turnedAway says why a queued call can no longer run, if so.
func (t *ticket) turnedAway(ctx context.Context, late bool) (Outcome, error) {
	gate := t.Gate.Breaker.Gate()
	switch {
	case t.handle.panel.isClosed():
		return Ignored, ErrShutdown
	case late:
		return Timeout, ErrTimeout
	case ctx.Err() != nil:
		return Ignored, ctx.Err()
	case gate.State == Closed, gate.Force == ForceClosed, gate.Mode == actors.Disabled, t.IsProbe() && gate.State == HalfOpen:
		return 0, nil
	}
	return Rejected, gate.Rejection
}
