package call

import (
	"context"
	"errors"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Work is one of two kinds of function. Wrapping one in the other would allocate.
type Work[T any] struct {
	WithValue func(context.Context) (T, error)
	ErrorOnly func(context.Context) error
}

// Run takes a function through the breaker.
func Run[T any](ctx context.Context, h *Handle, w Work[T]) (value T, r Result) {
	var (
		c Call
		t Traits
	)
	if g := h.Gate(); g.Direct && c.admitDirect(ctx, h, g) {
		return perform(ctx, &c, h, t, w)
	}
	if w.WithValue != nil {
		t = traitsOf[T](h)
	}
	waited, err := c.admit(ctx, h, t)
	if err != nil {
		return value, c.result(err)
	}
	o := c.prepare(h, t, waited)
	if c.flags&walksAway != 0 {
		return isolate(&c, h, o, t, w)
	}
	if ctx = c.caller; c.needsWatch(o, t) {
		ctx = c.watch(h, o)
	}
	return perform(ctx, &c, h, t, w)
}

// perform runs the work of an admitted call on this goroutine, and ends the call.
func perform[T any](ctx context.Context, c *Call, h *Handle, t Traits, w Work[T]) (value T, r Result) {
	returned := false
	defer func() {
		if !returned {
			c.panicked()
		}
	}()
	var err error
	switch {
	case c.makesAttempts():
		value, err = runInAttempts(ctx, c, h, t, w)
	case w.WithValue != nil:
		value, err = w.WithValue(ctx)
	default:
		err = w.ErrorOnly(ctx)
	}
	if err == nil && c.succeed() {
		r = Result{Outcome: outcome.Success, Counted: true, Gate: c.gate}
	} else {
		r = c.finishWork(err)
	}
	returned = true
	if c.ctx != nil {
		endContext(c.ctx, t&outlives != 0 && mayHoldContext(h, value, err))
	}
	return value, r
}

func runInAttempts[T any](ctx context.Context, c *Call, h *Handle, t Traits, w Work[T]) (value T, err error) {
	last, err := c.attempts(ctx, h, t, func(ctx context.Context) (a Attempt) {
		Discard(h, value) // of the attempt before
		if w.WithValue != nil {
			value, a.Err = w.WithValue(ctx)
		} else {
			a.Err = w.ErrorOnly(ctx)
		}
		a.Retryable = c.isWorthRetrying(a.Err)
		return a
	})
	endContext(last, t&outlives != 0 && mayHoldContext(h, value, err))
	return value, err
}

// finishWork ends a call by the error of a user's function.
func (c *Call) finishWork(err error) Result {
	switch {
	case err == nil:
		return c.finish(outcome.Success, nil, true)
	case errors.Is(err, outcome.ErrCountAsFailure):
		r := c.finish(outcome.Failure, err, true)
		r.Err = nil
		return r
	}
	return c.finish(c.classify(c.kindOf(err).Outcome(), err), err, true)
}

// panicked counts a panic or runtime.Goexit, which goes on its way up with its stack.
func (c *Call) panicked() {
	c.finish(outcome.Failure, outcome.ErrPanicked, true)
	endContext(c.ctx, false)
}
