package call

import (
	"context"
	"errors"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Work is one of two kinds of function. Wrapping one in the other would allocate.
type Work[T any] struct {
	WithValue func(context.Context) (T, error)
	ErrorOnly func(context.Context) error
	Notes     *Notes
}

// try makes one of several attempts.
func (w Work[T]) try(ctx context.Context, g *gate.Gate) (value T, _ Attempt) {
	var err error
	if w.WithValue != nil {
		value, err = w.WithValue(ctx)
	} else {
		err = w.ErrorOnly(ctx)
	}
	return value, attemptOf(g, err)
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
	waited, err := c.admit(ctx, h, t, w.Notes)
	if err != nil {
		return value, c.refused(err, w.Notes)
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
	if err == nil && c.succeed(t&outlives == 0) {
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
	last, err := c.attempts(ctx, w.Notes, func() (own *deadline.Context, a Attempt) {
		Discard(h, value) // of the attempt before
		if delay := c.hedgeDelay(); delay != 0 {
			g := c.gate
			value, own, a = hedged(ctx, c, h, t, delay, w.Notes, Hedgeable[T]{
				Try:     func(ctx context.Context) (T, Attempt) { return w.try(ctx, g) },
				Discard: func(loser, winner T) { discardLoser(h, loser, winner) },
			})
			return own, a
		}
		ctx, own := c.newAttempt(ctx, h, t)
		value, a = w.try(ctx, c.gate)
		return own, a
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
	return c.finish(classify(c.gate, kindOf(c.gate, err).Outcome(), err), err, true)
}

// panicked counts a panic or runtime.Goexit, which goes on its way up with its stack.
func (c *Call) panicked() {
	c.finish(outcome.Failure, outcome.ErrPanicked, true)
	endContext(c.ctx, false)
}
