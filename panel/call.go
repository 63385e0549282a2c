package panel

import (
	"context"
	"database/sql"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

// Call runs fn through the breaker and returns what it returns, or one of the
// panel's errors if it did not run or its time was up.
//
// fn's context ends with the caller's. If there is a timeout, it also ends
// then, and when fn returns, unless fn returns a *http.Response, a *sql.Row, a
// *sql.Tx or an io.Closer: those stay usable until the timeout. fn may outlive
// Call, so it must not write to the caller's variables.
//
// A panic in fn counts as a failure and is raised again in the caller, as a
// [*PanicError] if it crossed goroutines.
func Call[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (T, error) {
	if gate := b.bareGate(); gate != nil {
		return runBare(ctx, b, gate, work[T]{call: fn})
	}
	return run(ctx, b, work[T]{call: fn}, nil)
}

// Do is [Call] for a function with no result.
func (b *Breaker) Do(ctx context.Context, fn func(context.Context) error) (err error) {
	if gate := b.bareGate(); gate != nil {
		_, err = runBare(ctx, b, gate, work[struct{}]{do: fn})
	} else {
		_, err = run(ctx, b, work[struct{}]{do: fn}, nil)
	}
	return err
}

// work is one of two kinds of function. Wrapping one in the other would allocate.
type work[T any] struct {
	call func(context.Context) (T, error)
	do   func(context.Context) error
}

func (w work[T]) run(ctx context.Context) (value T, err error) {
	if w.call != nil {
		return w.call(ctx)
	}
	return value, w.do(ctx)
}

// run is the path of a call: admit it, run it, count it, and fall back.
func run[T any](ctx context.Context, b *Breaker, w work[T], fallback fallbackFunc[T]) (value T, err error) {
	var (
		t       ticket
		seen    *observation
		outcome Outcome
	)
	if b.panel.observed.Load() {
		seen = b.observe(ctx)
		defer seen.end()
	}
	a := b.admit(ctx, &t)
	seen.admitted(&t)
	switch {
	case t.route == refused:
		outcome, err = t.refusal, a.err
	case t.route != tracked:
		value, outcome, err = perform(ctx, &t, nil, w)
	// Walking away from a nested call would let it run on without the outer one's place.
	case a.timeout > 0 && !t.Gate.Inline && !t.nested:
		value, outcome, err = isolate(ctx, &t, a, w)
	default:
		c := track(ctx, &t, a)
		value, outcome, err = perform(c.forWork(), &t, c, w)
	}
	seen.returned(&t, outcome, err)
	if fallback != nil && err != nil {
		return fallBack(ctx, &t, seen, fallback, value, outcome, err)
	}
	return value, err
}

// perform runs the work on this goroutine and counts it. c is nil unless the
// route is tracked.
func perform[T any](ctx context.Context, t *ticket, c *trackedCall, w work[T]) (value T, outcome Outcome, err error) {
	returned := false
	defer func() {
		if !returned {
			t.panicked(ctx, c)
		}
	}()
	if _, begins := any(value).(*sql.Tx); begins && c != nil {
		var end func(outlive bool)
		ctx, end = c.forTransaction()
		defer func() { end(needsContext(value)) }()
	}
	if t.retries() {
		value, err = attempt(ctx, t, c, w)
	} else {
		value, err = w.run(ctx)
	}
	outlive := c != nil && needsContext(value)
	if err == nil && !outlive && t.succeedPlainly(ctx, c) {
		returned = true
		return value, Success, nil
	}
	r, err := t.verdict(err, presume(err))
	returned = true
	outcome = t.finish(ctx, c, r, outlive)
	return value, outcome, asSeen(err, outcome)
}

// panicked counts a panic or runtime.Goexit, which goes on its way up with its stack.
func (t *ticket) panicked(ctx context.Context, c *trackedCall) {
	t.finish(ctx, c, result{Outcome: Failure, Err: errPanicked}, false)
}

// succeedPlainly is a short cut past finish for a success about which there is
// nothing to decide. It reports whether it has counted the call.
func (t *ticket) succeedPlainly(ctx context.Context, c *trackedCall) bool {
	if t.Start != 0 || !t.Gate.Plain {
		return false
	}
	if c == nil {
		return ctx.Err() == nil && t.Succeed()
	}
	c.mu.Lock()
	ok := c.outcome == 0 && !c.Timed() && c.Reason() == deadline.None && c.Parent().Err() == nil && t.Succeed()
	if ok {
		c.outcome, c.left = Success, true
	}
	c.mu.Unlock()
	if ok {
		c.End()
	}
	return ok
}

// finish counts a call whose work has ended, and returns the outcome that stands.
func (t *ticket) finish(ctx context.Context, c *trackedCall, r result, outlive bool) Outcome {
	switch t.route {
	case direct:
		t.judgeDirect(ctx, &r)
		t.Report(r)
	case tracked:
		r.Outcome = c.settle(r, true)
		c.close(outlive)
	default:
		if ctx.Err() != nil {
			r.Outcome = Ignored
		}
	}
	return r.Outcome
}
