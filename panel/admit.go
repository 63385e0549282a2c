package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// ticket is a call that has been let in.
type ticket struct {
	actors.Ticket
	handle *Breaker
	// queued is how long it waited for the bulkhead.
	queued time.Duration
}

// route is how an admitted call is to run.
type route uint8

const (
	refused   route = iota
	uncounted       // the breaker is off, or the call is part of an outer one
	direct          // under the caller's own context
	tracked         // under a context of its own
)

// admission is admit's answer. Outcome and err are for a refused call.
type admission struct {
	route   route
	outcome Outcome
	timeout time.Duration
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
		gate := actor.Awake()
		t.Breaker, t.Gate = actor, gate
		policy := gate.Policy
		switch {
		case gate.Mode == actors.Pass && policy.Bulkhead == nil:
		case gate.Mode == actors.Retired || gate.Mode == actors.Asleep:
			actor = nil
			continue
		case gate.Mode == actors.Disabled,
			(policy.Bulkhead != nil || gate.State == HalfOpen) && nested(ctx, actor):
			return admission{route: uncounted}
		case gate.Mode == actors.Reject:
			actor.Count(metrics.Rejected)
			return admission{outcome: Rejected, err: gate.Rejection}
		}
		timeout := b.timeout(ctx, policy)
		if !t.Admit(timeout) {
			continue
		}
		if policy.Bulkhead != nil && !policy.Bulkhead.TryEnter() {
			if outcome, err := t.queue(ctx, timeout); err != nil {
				t.Report(result{Outcome: outcome, Err: err, End: t.now()})
				return admission{outcome: outcome, err: err}
			}
		}
		if timeout == 0 && t.Start == 0 && policy.CallerDeadline == conf.CallerDeadlineFailure {
			if _, ok := ctx.Deadline(); ok { // Judging that deadline needs the start.
				t.Start = b.panel.clock.Now()
			}
		}
		if timeout == 0 && policy.Bulkhead == nil && !t.IsProbe() && policy.CancelWithCaller {
			return admission{route: direct}
		}
		return admission{route: tracked, timeout: timeout}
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
func (t *ticket) queue(ctx context.Context, timeout time.Duration) (Outcome, error) {
	p, bulkhead := t.handle.panel, t.Gate.Policy.Bulkhead
	waiter := bulkhead.Enqueue()
	if waiter == nil {
		return Shed, ErrBulkheadFull
	}
	t.Breaker.Queued.Add(1)
	defer t.Breaker.Queued.Add(-1)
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
	now := p.clock.Now()
	t.queued = now - t.Start
	outcome, err := t.afterQueue(ctx, now >= due)
	if err != nil {
		bulkhead.Abandon(waiter)
	}
	return outcome, err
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
	gate := t.Breaker.Awake()
	stillProbing := t.IsProbe() && gate.State == HalfOpen
	if (gate.Mode == actors.Reject || gate.Mode == actors.Probe && !gate.Forced) && !stillProbing {
		return Rejected, gate.Rejection
	}
	return 0, nil
}
