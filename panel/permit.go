package panel

import (
	"context"
	"sync/atomic"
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
		p.seen.returned(&p.ticket, p.ticket.refusal, a.err)
		p.seen.end()
		return a.err
	case tracked:
		p.call = track(ctx, &p.ticket, a)
		p.ctx = p.call.forWork()
	}
	p.seen.admitted(&p.ticket)
	if p.ticket.retries() {
		p.ctx = p.attempts.next(p.ctx, &p.ticket)
	}
	return nil
}

// Context is the context for the work. It ends with the caller's and, if there
// is a timeout, then or at Done. After [Permit.Retry], ask for it again.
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
