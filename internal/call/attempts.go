package call

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Attempt is the result of one try. adapter.Attempt says what its fields mean.
type Attempt struct {
	Err        error
	Retryable  bool
	Answered   bool
	Unfinished bool
	RetryAfter time.Duration
}

func (c *Call) makesAttempts() bool { return c.gate.Attempts && c.stripe != nil }

// attempts runs try until it gives an answer that is worth returning. The tries
// share the call's timeout, its slots and its one outcome. A try returns its own
// context if it has one, and last is that of the last.
func (c *Call) attempts(ctx context.Context, notes *Notes, try func() (*deadline.Context, Attempt)) (last *deadline.Context, err error) {
	for made := 1; ; made++ {
		last, a := try()
		if last != nil {
			last.Lift() // The rest of the answer is under call-timeout alone.
			if a.Err != nil && last.Reason() == deadline.TimedOut && ctx.Err() == nil {
				a.Err = &outcome.TimeoutError{ID: c.gate.Ref.ID, Limit: fmt.Sprint("attempt-timeout = ", last.Timeout()), Err: a.Err}
			}
		}
		if !c.waitToRetry(a, made) {
			return last, a.Err
		}
		if endContext(last, false); notes != nil {
			notes.Retries.Add(1)
			notes.RetriedErr.Store(new(a.Err))
		}
	}
}

// newAttempt returns the context for an attempt. That is ctx, and own is nil, if there is no attempt-timeout.
func (c *Call) newAttempt(ctx context.Context, h *Handle, t Traits) (_ context.Context, own *deadline.Context) {
	if c.gate.Policy.AttemptTimeout == 0 {
		return ctx, nil
	}
	own = new(deadline.Context)
	own.Begin(ctx, h.Env.Watch, nil, c.attemptOptions(t))
	return own, own
}

func (c *Call) attemptOptions(t Traits) deadline.Options {
	o := deadline.Options{Timeout: c.gate.Policy.AttemptTimeout, Mode: deadline.EndsOnTimeout | deadline.EndsWithCaller}
	if o.Timeout != 0 {
		o.Start = c.gate.Ref.Clock.Now()
	}
	if t&(outlives|ByHand) != 0 {
		o.Mode |= deadline.Standard
	}
	// With no other deadline, attempt-timeout also bounds the use of a function's result.
	if t&(MayStream|InParts) != 0 || t&outlives != 0 && c.due() != clock.Never {
		o.Mode |= deadline.Provisional
	}
	if t&Kept != 0 {
		o.Mode |= deadline.Provisional | deadline.Kept
	}
	return o
}

// longestBlindWait is the longest Retry-After that a call with no deadline sits out.
const longestBlindWait = time.Minute

// waitToRetry decides whether to try again and, if so, waits until it is time.
func (c *Call) waitToRetry(a Attempt, made int) bool {
	policy, ref := c.gate.Policy, c.gate.Ref
	if a.Err == nil || !a.Retryable || c.stripe == nil || made >= policy.MaxAttempts || !c.mayRetry() ||
		outcome.Refused(a.Err) || !isRetried(c.gate, a.Err) {
		return false
	}
	wait, due := max(backoff(policy.Settings, made), a.RetryAfter), c.due()
	if clock.Add(ref.Clock.Now(), wait) >= due || due == clock.Never && a.RetryAfter > longestBlindWait {
		return false // The real error now is better than a timeout later.
	}
	if spend := new(gate.SpendRetry); policy.RetryBudget > 0 && (!ref.Ask(spend) || !spend.Granted) {
		return false
	}
	c.progress() // The wait is our own, so the next attempt has the whole of a renewable timeout.
	defer c.progress()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-c.caller.Done():
	case <-ref.Stopped:
	}
	// The call still has its slots, but each attempt needs a token of the rate limit.
	tokens := slices.DeleteFunc(slices.Clone(ref.Gate().Limiters), limit.HasSlots)
	if now := ref.Clock.Now(); now >= due || !c.mayRetry() || !admitAtOnce(tokens, PriorityOf(c.caller), now) {
		return false
	}
	ref.Count(metrics.Retries)
	return true
}

// mayRetry reports whether the call is still undecided, and its circuit is in
// shadow mode or has stayed closed since it began.
func (c *Call) mayRetry() bool {
	c = c.lock()
	defer c.unlock()
	now := c.gate.Ref.Gate()
	return c.outcome == outcome.None && c.caller.Err() == nil && now.Mode != gate.Retired &&
		(c.gate.Mode == gate.Pass && now.Generation == c.gate.Generation || now.Force == conf.ForceClosed)
}

// due is the clock reading at which the call's time is up.
func (c *Call) due() time.Duration {
	due := clock.Never
	if c.ctx != nil && c.ctx.Timeout() > 0 {
		from := c.ctx.Started()
		if c.ctx.Renewable() {
			from = c.gate.Ref.Clock.Now()
		}
		due = clock.Add(from, c.ctx.Timeout())
	}
	if callers, ok := c.caller.Deadline(); ok {
		due = min(due, c.gate.Ref.Clock.Reading(callers))
	}
	return due
}

func isRetried(g *gate.Gate, err error) bool {
	failure := classify(g, outcome.Failure, err) == outcome.Failure
	if retries := g.Policy.Retries; retries != nil {
		return retries(err, failure)
	}
	return failure
}

// backoff is the wait after the given attempt, counted from 1.
func backoff(s *conf.Settings, attempt int) time.Duration {
	growth := min(math.Pow(s.RetryMultiplier, float64(attempt-1)), math.MaxInt64) // Infinity would spoil a wait of 0.
	wait := float64(s.RetryBackoff) * growth * (1 - rand.Float64()*s.RetryJitter)
	return time.Duration(min(wait, float64(cmp.Or(s.MaxRetryBackoff, math.MaxInt64)), math.MaxInt64/2))
}
