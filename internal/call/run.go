package call

import (
	"context"
	"errors"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Work is one of two kinds of function. Wrapping one in the other would allocate.
type Work[T any] struct {
	WithValue func(context.Context) (T, error)
	ErrorOnly func(context.Context) error
}

func (w Work[T]) run(ctx context.Context) (value T, err error) {
	if w.WithValue != nil {
		return w.WithValue(ctx)
	}
	return value, w.ErrorOnly(ctx)
}

// Run takes a function through the breaker. If the function panicked on another
// goroutine, the result's error is a *Panic, for the caller to raise.
func Run[T any](ctx context.Context, h *Handle, w Work[T]) (value T, r Result) {
	var (
		c Call
		t Traits
	)
	if w.WithValue != nil {
		t = traitsOf[T](h)
	}
	o, err := c.admit(ctx, h, t)
	switch {
	case err != nil:
		return value, c.result(err)
	case c.flags&walksAway != 0:
		return isolate(&c, h, o, t, w)
	}
	return perform(c.watch(h, o, t), &c, h, t, w)
}

// perform runs the work of an admitted call on this goroutine, and ends the call.
func perform[T any](ctx context.Context, c *Call, h *Handle, t Traits, w Work[T]) (value T, r Result) {
	returned := false
	defer c.failUnless(&returned)
	var (
		err  error
		last *deadline.Context
	)
	if c.makesAttempts() {
		last, err = c.attempts(ctx, h, t, func(ctx context.Context) (a Attempt) {
			Discard(h, value) // of the attempt before
			value, a.Err = w.run(ctx)
			return a.retryable()
		})
	} else {
		value, err = w.run(ctx)
	}
	outlive := t&outlives != 0 && mayHoldContext(h, value, err)
	endAttempt(last, outlive)
	if err == nil && c.succeed() {
		r = Result{Outcome: outcome.Success, Counted: true, Gate: c.gate}
	} else {
		r = c.finishWork(err)
	}
	returned = true
	c.endContext(outlive)
	return value, r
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
	case c.gate.Adaptive && errors.Is(err, outcome.ErrOverloaded):
		return c.finish(c.classify(outcome.Overloaded, err), err, true)
	}
	return c.finish(c.classify(outcome.Failure, err), err, true)
}

// failUnless is deferred around users' code. It counts a panic or
// runtime.Goexit, which goes on its way up with its stack.
func (c *Call) failUnless(returned *bool) {
	if !*returned {
		c.finish(outcome.Failure, outcome.ErrPanicked, true)
		c.endContext(false)
	}
}
