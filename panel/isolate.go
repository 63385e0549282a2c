package panel

import (
	"context"
	"runtime/pprof"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// isolatedCall is a call whose work runs on a worker, so that the caller can
// walk away.
type isolatedCall[T any] struct {
	trackedCall
	loan workers.Loan
	work work[T]

	// Written by the worker, and read by the caller only if it waited.
	err   error // a crash if the work panicked
	value T
}

type crash struct{ *PanicError }

func isolate[T any](ctx context.Context, t *ticket, a admission, w work[T]) (value T, outcome Outcome, err error) {
	pool := t.handle.panel.workers
	worker := pool.Get()
	c, ok := worker.Spare.(*isolatedCall[T])
	if !ok {
		c = new(isolatedCall[T])
		worker.Spare = c
	}
	c.work = w
	c.begin(ctx, new(deadline.Context), t, a, c)
	if !worker.Do(&c.loan, c) {
		if c.outcome == Timeout {
			return value, Timeout, ErrTimeout
		}
		return value, c.outcome, ctx.Err()
	}
	value, c.value = c.value, value // The context may be kept; the value need not be.
	outcome, err, c.err = c.outcome, c.err, nil
	// Only the context must be new each time. The rest serves the worker's next
	// call, unless the context or an alarm can still reach it.
	if c.Gate.Plain && c.Disowned() {
		c.outcome, c.left, c.loan = 0, false, workers.Loan{}
	} else {
		worker.Spare = nil
	}
	pool.Put(worker)
	if crashed, ok := err.(crash); ok { //nolint:errorlint // It is never wrapped.
		crashed.raise()
	}
	return value, outcome, err
}

// Run is the worker's side.
func (c *isolatedCall[T]) Run() {
	pprof.SetGoroutineLabels(c.Parent()) // or profiles would credit the worker's first caller
	returned := false
	defer func() {
		if !returned {
			c.err = crash{newPanicError(recover())}
		}
	}()
	w := c.work
	c.work = work[T]{} // The context may be kept; what the function holds need not be.
	c.value, _, c.err = perform(c.forWork(), &c.ticket, &c.trackedCall, w)
	returned = true
}

// Abandoned disposes of a result that came after the caller had left.
func (c *isolatedCall[T]) Abandoned() {
	if crashed, ok := c.err.(crash); ok { //nolint:errorlint // It is never wrapped.
		c.handle.panel.logPanic("a call whose caller had left", c.handle.id, crashed.PanicError)
	}
	discard(c.handle, c.value)
}

// Interrupted gives the work a moment to heed its context, so that it is not
// left racing with its caller, and then lets the caller go.
func (c *isolatedCall[T]) Interrupted() {
	if c.trackedCall.Interrupted(); !c.running() {
		return
	}
	given := min(c.handle.panel.clock.Now(), c.Due()) - c.Started()
	time.AfterFunc(max(given/100, time.Millisecond), func() {
		if c.running() {
			c.loan.Abandon()
		}
	})
}
