package panel

// These methods are for adapters, whose calls have bodies, streams and attempts.

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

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
