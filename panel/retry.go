package panel

import (
	"context"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/retry"
)

// attempts are the tries of one call. They share its timeout, its bulkhead
// place and its one outcome.
type attempts struct {
	made int
	// current is the attempt's context if there is an attempt-timeout.
	current *deadline.Context
}

func (t *ticket) retries() bool {
	return !t.Gate.Plain && t.route >= direct && !t.nested && t.Gate.Policy.Retries()
}

// attempt runs the work until it gives an answer that is worth returning.
func attempt[T any](ctx context.Context, t *ticket, c *trackedCall, w work[T]) (T, error) {
	var a attempts
	for {
		value, err := w.run(a.next(ctx, t))
		if !a.again(ctx, t, c, err, 0) {
			if !needsContext(value) {
				a.end()
			} else if c != nil && c.Due() != clock.Never {
				a.lift() // The result lives until the call's deadline, not the attempt's.
			}
			return value, err
		}
		discard(t.handle, value)
	}
}

// next begins an attempt and returns its context.
func (a *attempts) next(ctx context.Context, t *ticket) context.Context {
	policy, p := t.Gate.Policy, t.handle.panel
	a.end()
	if a.made++; a.made == 1 {
		t.Gate.Breaker.Retries.Earn(policy.RetryBudget)
	}
	if policy.AttemptTimeout == 0 {
		return ctx
	}
	a.current = new(deadline.Context)
	a.current.Begin(ctx, p.watch, nil, deadline.Options{
		Start: p.clock.Now(), Timeout: policy.AttemptTimeout, EndOnTimeout: true, EndWithCaller: true,
	})
	return a.current
}

func (a *attempts) end() {
	if a.current != nil {
		a.current.End()
	}
}

func (a *attempts) lift() {
	if a.current != nil {
		a.current.Lift()
	}
}

// again decides whether to try again after err and, if so, waits until it is
// time: the backoff, or atLeast if that is longer. c is nil for a direct call.
func (a *attempts) again(ctx context.Context, t *ticket, c *trackedCall, err error, atLeast time.Duration) bool {
	policy, p := t.Gate.Policy, t.handle.panel
	if err == nil || a.made >= policy.MaxAttempts || !t.MayRepeat() ||
		Refused(err) || errors.Is(err, CountAsFailure) || t.classify(err, Failure) != Failure {
		return false
	}
	caller, due := ctx, clock.Never
	if c != nil {
		caller, due = c.Parent(), c.Due()
	}
	if d, ok := caller.Deadline(); ok {
		due = min(due, p.clock.Reading(d))
	}
	wait := max(retry.Backoff(policy.RetryBackoff, a.made), atLeast)
	if caller.Err() != nil || clock.Add(p.clock.Now(), wait) >= due {
		return false // The real error now is better than a timeout later.
	}
	if policy.RetryBudget > 0 && !t.Gate.Breaker.Retries.Spend() {
		t.Gate.Breaker.Count(metrics.RetriesDenied)
		return false
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-caller.Done():
	case <-p.Closed():
	}
	if caller.Err() != nil || p.isClosed() || p.clock.Now() >= due || !t.MayRepeat() {
		return false
	}
	t.Gate.Breaker.Count(metrics.Retries)
	return true
}
