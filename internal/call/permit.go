package call

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Permit is a call whose caller runs the work and ends it by hand. It is behind
// both panel.Permit and adapter.Call, which document its methods.
type Permit struct {
	call     Call
	handle   *Handle
	ctx      context.Context
	attempt  *deadline.Context
	observer Observer
	traits   Traits
	blocked  bool
	// ended and observed make a second End, and a second report to the observer, do nothing.
	ended, observed atomic.Bool
}

// Begin admits the call.
func (p *Permit) Begin(ctx context.Context, h *Handle, t Traits) error {
	if h.Env.Observed.Load() {
		ctx, p.observer = h.Env.Observe(ctx, h)
	}
	p.handle, p.traits, p.ctx = h, t, ctx
	if g := h.Gate(); g.Direct && t&(InParts|MayStream|Blocks) == 0 && p.call.admitDirect(ctx, h, g) {
		return nil
	}
	waited, err := p.call.admit(ctx, h, t, p.notes())
	if err != nil {
		p.ended.Store(true)
		p.observe(p.call.refused(err, p.notes()))
		return err
	}
	if t&Blocks != 0 && !p.IsProbe() {
		p.block()
		return nil
	}
	if o := p.call.prepare(h, t, waited); p.call.needsWatch(o, t) {
		p.ctx = p.call.watch(h, o)
	} else {
		p.ctx = p.call.caller
	}
	if t&ByHand != 0 && p.call.makesAttempts() {
		p.ctx, p.attempt = p.call.newAttempt(p.ctx, h, t)
	}
	return nil
}

// block takes an admitted call out of the limits, the calls in flight and the latencies.
func (p *Permit) block() {
	if c := &p.call; c.stripe != nil {
		c.leave()
		c.stripe.Count(metrics.Withdrawn)
		c.start, c.weight, p.blocked = 0, 0, true
	}
}

// unblock puts the call back in flight, for its outcome to end it.
func (p *Permit) unblock() {
	p.blocked = false
	p.call.stripe.Count(metrics.Started)
}

// Context is the context for the work.
func (p *Permit) Context() context.Context { return p.ctx }

// Untimed is Context without the call's timeouts.
func (p *Permit) Untimed() context.Context {
	if p.call.ctx != nil && p.call.gate.Mode != gate.Disabled && p.call.gate.Cancels&deadline.EndsWithCaller == 0 {
		return context.WithoutCancel(p.call.caller)
	}
	return p.call.caller
}

// IsProbe reports whether the call is a probe.
func (p *Permit) IsProbe() bool { return p.call.probe != 0 }

// MayRetry reports whether Try could make a second attempt.
func (p *Permit) MayRetry() bool { return p.call.makesAttempts() && p.call.gate.Policy.MaxAttempts > 1 }

// Timeout is the call's own, or 0.
func (p *Permit) Timeout() time.Duration {
	if p.call.ctx == nil {
		return 0
	}
	return p.call.ctx.Timeout()
}

// Try makes the call's attempts.
func (p *Permit) Try(try func(context.Context) Attempt) (err error) {
	returned := false
	defer p.failUnless(&returned)
	unfinished := false
	if p.call.makesAttempts() {
		endContext(p.attempt, false)
		p.attempt, err = p.call.attempts(p.ctx, p.notes(), func() (*deadline.Context, Attempt) {
			ctx, own := p.call.newAttempt(p.ctx, p.handle, p.traits)
			a := try(ctx)
			unfinished = a.Unfinished
			return own, a
		})
	} else {
		a := try(p.ctx)
		err, unfinished = a.Err, a.Unfinished
	}
	if returned = true; !unfinished && p.traits&InParts != 0 {
		p.answered()
	}
	return err
}

// Once is Try for work that is never repeated.
func (p *Permit) Once(work func(context.Context) error) error {
	if p.traits&InParts != 0 || p.call.makesAttempts() {
		return p.Try(func(ctx context.Context) Attempt { return Attempt{Err: work(ctx)} })
	}
	returned := false
	defer p.failUnless(&returned)
	err := work(p.ctx)
	returned = true
	return err
}

// MayHedge reports whether Hedge could run two attempts at once.
func (p *Permit) MayHedge() bool { return p.call.makesAttempts() && p.call.hedgeDelay() != 0 }

// Hedge is Try for work that may be hedged. A retry discards the result before it.
func Hedge[T any](p *Permit, work Hedgeable[T]) (value T, err error) {
	returned, retrying, delay := false, false, time.Duration(math.MaxInt64)
	defer p.failUnless(&returned)
	if p.MayHedge() {
		delay = cmp.Or(p.call.hedgeDelay(), delay)
	}
	p.attempt, err = p.call.attempts(p.ctx, p.notes(), func() (own *deadline.Context, a Attempt) {
		if retrying {
			work.Discard(value, *new(T))
		}
		retrying = true
		value, own, a = hedged(p.ctx, &p.call, p.handle, p.traits, delay, p.notes(), work)
		return own, a
	})
	if returned = true; p.traits&InParts != 0 {
		p.answered()
	}
	return value, err
}

// answered begins the wait for the parts of an answer.
func (p *Permit) answered() {
	if ctx := p.call.ctx; ctx != nil {
		if ctx.Answered(); ctx.Renewable() && p.call.gate.Policy.IdleTimeout == 0 {
			ctx.Lift()
		}
	}
}

// Done is End for a user's work.
func (p *Permit) Done(err error) {
	if p.ended.Swap(true) {
		return
	}
	if err == nil && p.observer == nil && p.call.succeed(p.traits&Adapted == 0) {
		p.endContexts()
		return
	}
	returned := false
	defer p.failUnless(&returned) // The classifier is users' code.
	r := p.call.finishWork(err)
	returned = true
	p.endContexts()
	p.observe(r)
}

// End counts the call unless that is done, and ends it.
func (p *Permit) End(o outcome.Outcome, err error) error {
	if p.blocked {
		p.unblock()
	}
	if o == outcome.Success && err == nil {
		p.Done(nil)
		return nil
	}
	if p.ended.Swap(true) {
		return p.Err(err)
	}
	defer p.endContexts()
	return p.count(o, err, true)
}

// Report counts the call ahead of End.
func (p *Permit) Report(o outcome.Outcome, err error) {
	if !p.ended.Load() {
		_ = p.count(o, err, false)
	}
}

// Withdraw takes the call back uncounted, unless it has been counted, and gives
// back its slots and its turn as a probe.
func (p *Permit) Withdraw() { p.observe(p.call.takeBack()) }

func (p *Permit) count(o outcome.Outcome, err error, leave bool) error {
	returned := false
	defer p.failUnless(&returned)
	o = classify(p.call.gate, o, err)
	returned = true
	r := p.call.finish(o, err, leave)
	p.observe(r)
	return r.Err
}

func (p *Permit) failUnless(returned *bool) {
	if !*returned {
		p.ended.Store(true)
		p.observe(p.call.finish(outcome.Failure, outcome.ErrPanicked, true))
		p.endContexts()
	}
}

func (p *Permit) endContexts() {
	if p.attempt != nil {
		p.attempt.End()
	}
	if p.call.ctx != nil {
		p.call.ctx.End()
	}
}

func (p *Permit) notes() *Notes {
	if p.observer == nil {
		return nil
	}
	return p.observer.Notes()
}

func (p *Permit) observe(r Result) {
	if p.observer != nil && !p.observed.Swap(true) {
		p.observer.End(r)
	}
}

// Err returns the work's error as its caller should see it.
func (p *Permit) Err(err error) error {
	if p.call.ctx != nil && p.call.ctx.Reason() != deadline.None {
		p.call.watched().Alarm() // The real one may still be on its way.
	}
	c := p.call.lock()
	defer c.unlock()
	return c.explain(err)
}

// MayBeCut reports whether the call's own timeout may have stopped the work early.
func (p *Permit) MayBeCut() bool {
	ctx := p.call.ctx
	if ctx == nil || !ctx.Heeded() {
		return false
	}
	if p.traits&(MayStream|InParts) != 0 { // The deadline is hidden, so the work cannot be ahead of the alarm.
		return ctx.Reason() == deadline.TimedOut
	}
	return ctx.Timed() && ctx.Check(p.call.gate.Ref.Clock.Now()) == deadline.TimedOut
}

// Pause says that nobody is waiting for the dependency. It runs for each row and
// each Read, so it takes no lock unless the call has been interrupted.
func (p *Permit) Pause() {
	ctx := p.call.ctx
	if ctx == nil {
		return
	}
	if ctx.Reason() != deadline.None {
		p.call.watched().Alarm() // The interruption came first, so it is counted as one during a wait.
	}
	if ctx.Pause(); ctx.Reason() != deadline.None {
		p.call.watched().Alarm()
	}
}

// Resume ends a pause, and returns the context's error if that has ended.
func (p *Permit) Resume() error {
	ctx := p.call.ctx
	if ctx == nil {
		return p.call.caller.Err()
	}
	if ctx.Reason() == deadline.None {
		ctx.Resume()
		return nil
	}
	p.call.watched().Alarm()
	return ctx.Err()
}

// NeedsProgress reports whether progress renews the call's timeout.
func (p *Permit) NeedsProgress() bool { return p.call.ctx != nil && p.call.ctx.Renewable() }

// Progress starts the wait for progress again.
func (p *Permit) Progress() { p.call.progress() }

// IdleTimeout is the written one, or 0.
func (p *Permit) IdleTimeout() time.Duration { return max(p.call.gate.Policy.IdleTimeout, 0) }

// Lift takes away call-timeout.
func (p *Permit) Lift() {
	if p.call.ctx != nil {
		p.call.ctx.Lift()
	}
	if p.call.gate.Adaptive && p.call.gate.Limiters != nil { // A stream may last for days, and that limit is for calls.
		p.Release()
	}
}

// StreamBegan notes the time at which a stream's answer began.
func (p *Permit) StreamBegan() {
	c := p.call.lock()
	defer c.unlock()
	if c.stripe != nil {
		start, end := c.span()
		c.start, c.flags = end-start, c.flags|streaming
	}
}

// ProbeTimeLeft is the least time until a probe that has not reported is given up.
func (p *Permit) ProbeTimeLeft() time.Duration {
	if p.IsProbe() {
		policy := p.call.gate.Policy
		for _, lease := range []time.Duration{policy.ProbeTimeout, p.Timeout(), policy.ResetTimeout} {
			if lease > 0 {
				return lease - (p.call.gate.Ref.Clock.Now() - p.call.ctx.Started())
			}
		}
	}
	return math.MaxInt64
}

// Release gives back the call's slots.
func (p *Permit) Release() {
	c := p.call.lock()
	defer c.unlock()
	if c.flags&left == 0 && c.stripe != nil {
		c.leave()
	}
}
