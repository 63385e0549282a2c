package panel

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

// Permit is a call in progress, for work that does not fit in one function.
// The work runs on the caller's goroutines under [Permit.Context], and must end
// with [Permit.Done]: until then it keeps its bulkhead place.
//
// The other methods are for adapters. All may be called from any goroutine,
// except that Retry must not run beside another.
type Permit struct {
	ticket   ticket
	caller   context.Context
	ctx      context.Context
	call     *trackedCall // nil unless the route is tracked
	seen     *observation
	attempts attempts
	state    atomic.Uint32
}

const (
	permitJudged  = 1 << iota
	permitCounted // which follows permitJudged, if that came ahead of Done
	permitLeft
	permitPaused   // for a direct call; a tracked one keeps its own
	permitTimedOut // likewise
)

// Acquire asks to make a call. With an error, one of the panel's or the
// context's, the work must not run, and the permit's methods do nothing.
func (b *Breaker) Acquire(ctx context.Context) (p *Permit, err error) {
	p = new(Permit) // Acquire is inlined, so this can stay on the caller's stack.
	err = p.acquire(ctx, b)
	return p, err
}

func (p *Permit) acquire(ctx context.Context, b *Breaker) error {
	if b.panel.observed.Load() {
		p.seen = b.observe(ctx)
	}
	a := b.admit(ctx, &p.ticket)
	p.caller, p.ctx = ctx, ctx
	switch p.ticket.route {
	case refused:
		p.state.Store(permitJudged | permitLeft)
		p.seen.returned(&p.ticket, a.outcome, a.err)
		p.seen.end()
		return a.err
	case tracked:
		c := new(trackedCall)
		c.begin(ctx, &p.ticket, a, c)
		p.call, p.ctx = c, c
	}
	p.seen.admitted(&p.ticket)
	if p.ticket.retries() {
		p.ctx = p.attempts.next(p.ctx, &p.ticket)
	}
	return nil
}

// Context is the context for the work. It ends with the caller's and, if there
// is a timeout, then or at Done.
// After [Permit.Retry] it must be asked for again.
func (p *Permit) Context() context.Context { return p.ctx }

// Done ends the call with the work's error. A second Done does nothing.
func (p *Permit) Done(err error) {
	// Most permits are judged and leave in one step.
	state := p.state.Load()
	first := state&permitJudged == 0 && p.state.CompareAndSwap(state, state|permitJudged|permitLeft)
	if first && err == nil && p.seen == nil && p.ticket.succeedPlainly(p.caller, p.call) {
		return
	}
	defer p.endContexts()
	if first {
		p.judge(presume(err), err, true)
		return
	}
	p.Judge(presume(err), err)
	p.leaveAfter(permitLeft)
}

func (p *Permit) endContexts() {
	p.attempts.end()
	if p.call != nil {
		p.call.End()
	}
}

// Judge counts the call now, ahead of Done, which then only ends it. The
// outcome is Success, Failure, Timeout or Ignored; it is overruled if the time
// is up or the configuration names err, which may be nil. Only the first
// verdict counts.
func (p *Permit) Judge(outcome Outcome, err error) {
	if outcome != Success && outcome != Timeout && outcome != Ignored {
		outcome = Failure
	}
	if p.state.Or(permitJudged)&permitJudged == 0 {
		defer p.leaveAfter(permitCounted)
		p.judge(outcome, err, false)
	}
}

func (p *Permit) judge(presumed Outcome, err error, leaving bool) {
	if err == nil {
		p.count(result{Outcome: presumed}, leaving)
		return
	}
	r := result{Outcome: Failure, Err: err} // which stands if the classifier panics
	defer func() { p.count(r, leaving) }()
	r, _ = p.ticket.verdict(err, presumed)
}

func (p *Permit) count(r result, leaving bool) {
	t, err := &p.ticket, r.Err
	switch p.ticket.route {
	case tracked:
		r.Outcome = p.call.settle(r, leaving)
	case direct:
		t.judgeDirect(p.caller, &r)
		if r.Outcome == Timeout || r.Cancelled {
			if p.state.Load()&permitPaused != 0 {
				r.Outcome, r.Cancelled = Ignored, false
			} else if r.Outcome == Timeout {
				p.state.Or(permitTimedOut)
			}
		}
		if !leaving {
			t.Linger()
		}
		t.Report(r)
	}
	if p.seen != nil {
		p.seen.note(t, r.Outcome, asSeen(err, r.Outcome))
		p.seen.end()
	}
}

// leaveAfter ends a call that was judged ahead of Done, once it has been both
// counted and left. Those can come in either order, from two goroutines.
func (p *Permit) leaveAfter(step uint32) {
	const both = permitCounted | permitLeft
	if p.state.Or(step)&both != both&^step {
		return
	}
	switch p.ticket.route {
	case tracked:
		p.call.settle(result{Outcome: Ignored}, true)
	case direct:
		p.ticket.Leave()
	}
}

// Err returns the work's error as its caller should see it: if the time is up,
// it also matches [ErrTimeout].
func (p *Permit) Err(err error) error {
	if err != nil && (p.state.Load()&permitTimedOut != 0 || p.call != nil && p.call.timedOut()) {
		return asSeen(err, Timeout)
	}
	return err
}

// IsProbe reports whether the call is a probe of a half-open circuit. Other
// calls are rejected until it is judged, so that should be as early as can be.
func (p *Permit) IsProbe() bool { return p.ticket.IsProbe() }

// Pause says that nobody is waiting for the dependency, as between two reads of
// a body. If the time runs out or the caller cancels before [Permit.Resume],
// the call is ignored and its place freed, whether or not Done ever comes.
func (p *Permit) Pause() {
	if p.call == nil {
		p.state.Or(permitPaused)
		return
	}
	p.call.pause(true)
}

// Resume ends a pause, and returns the context's error if that has ended. So the
// timeout can hold even for a source that does not look at its context.
func (p *Permit) Resume() error {
	if p.call == nil {
		err := p.caller.Err()
		if err == nil { // Or else it ended during the pause.
			p.state.And(^uint32(permitPaused))
		}
		return err
	}
	if p.call.pause(false); p.call.Reason() == deadline.None {
		return nil
	}
	return p.call.Err()
}

// Lift is for work that turns out to be a stream: it takes away the timeout.
// The context still ends with the caller's, and at Done. A context derived from
// it earlier may have relied on that timeout in place of a longer one of its own.
func (p *Permit) Lift() {
	p.attempts.lift()
	if p.call != nil {
		p.call.Lift()
	}
}

// Detach is [Permit.Lift] that also gives back the bulkhead place. A call not
// yet judged is a success.
func (p *Permit) Detach() {
	p.Judge(Success, nil)
	p.Lift()
	p.leaveAfter(permitLeft)
}

// Answered takes away attempt-timeout from an attempt whose answer has begun to
// come. The rest of that answer is under call-timeout alone.
func (p *Permit) Answered() { p.attempts.lift() }

// Retry reports whether to try again after an attempt that ended in err. Before
// it says yes, it waits for the backoff, or for atLeast if that is longer, and
// ends the attempt's context.
func (p *Permit) Retry(err error, atLeast time.Duration) bool {
	if !p.ticket.retries() {
		return false
	}
	ctx := p.caller
	if p.call != nil {
		ctx = p.call
	}
	p.Answered() // before the wait, after which this attempt's result may yet be the one returned
	if p.state.Load()&permitJudged != 0 || !p.attempts.again(ctx, &p.ticket, p.call, err, atLeast) {
		return false
	}
	p.ctx = p.attempts.next(ctx, &p.ticket)
	return true
}

// MayRetry reports whether Retry could say yes, so that an adapter prepares to
// repeat a request only when it may have to.
func (p *Permit) MayRetry() bool { return p.ticket.retries() && p.ticket.Gate.Policy.MaxAttempts > 1 }

// Bound returns a context that ends at b's call-timeout. It is for an adapter's
// housekeeping, which must not hang but is no call: nothing is refused or counted.
func (b *Breaker) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if actor, _ := b.live(); actor != nil {
		gate := actor.Gate()
		if timeout := b.timeout(ctx, gate); timeout > 0 && gate.Policy.Enabled {
			c := new(deadline.Context)
			c.Begin(ctx, b.panel.watch, nil, deadline.Options{
				Timeout: timeout, EndOnTimeout: gate.Policy.CancelOnTimeout, EndWithCaller: true,
			})
			return c, c.End
		}
	}
	return ctx, func() {}
}
