package panel

import (
	"context"

	"github.com/breakerpanel/breakerpanel/conf"
)

// Call runs fn through the breaker and returns what it returns, or one of the
// panel's errors if it did not run or its time was up.
//
// fn's context ends at the timeout, with the caller's, and when fn returns,
// unless fn returns a *http.Response, a *sql.Row, a *sql.Tx or an io.Closer:
// those stay usable until the timeout. fn may outlive Call, so it must not
// write to the caller's variables. A panic in fn counts as a failure and is
// raised again in the caller, as a [*PanicError] if it crossed goroutines.
func Call[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (T, error) {
	value, _, err := run(ctx, b, work[T]{call: fn}, nil)
	return value, err
}

// Do is [Call] for a function with no result.
func (b *Breaker) Do(ctx context.Context, fn func(context.Context) error) error {
	_, _, err := run(ctx, b, work[struct{}]{do: fn}, nil)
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

// run is the path of every call.
func run[T any](ctx context.Context, b *Breaker, w work[T], fallback fallbackFunc[T]) (value T, outcome Outcome, err error) {
	var (
		t    ticket
		seen *observation
	)
	if b.panel.observed.Load() {
		seen = b.observe(ctx)
		defer seen.end()
	}
	switch a := b.admit(ctx, &t); {
	case a.route == refused:
		outcome, err = a.outcome, a.err
	case a.route != tracked:
		seen.admitted(&t, a.route)
		value, outcome, err = perform(ctx, &t, a.route, nil, w)
	case a.timeout > 0 && t.Gate.Policy.Isolation == conf.IsolationGoroutine:
		seen.admitted(&t, a.route)
		value, outcome, err = isolate(ctx, &t, a, w)
	default:
		seen.admitted(&t, a.route)
		c := new(trackedCall)
		c.begin(ctx, &t, a, c)
		value, outcome, err = perform(c, &t, tracked, c, w)
	}
	seen.returned(&t, outcome, err)
	if fallback != nil && err != nil {
		value, err = fallBack(ctx, &t, seen, fallback, value, outcome, err)
	}
	return value, outcome, err
}

// perform runs the work on this goroutine and counts it. c is nil unless the
// route is tracked.
func perform[T any](ctx context.Context, t *ticket, route route, c *trackedCall, w work[T]) (value T, outcome Outcome, err error) {
	returned := false
	defer func() {
		if !returned { // A panic or runtime.Goexit is on its way up, with its stack.
			t.finish(ctx, route, c, result{Outcome: Failure, Err: errPanicked}, false)
		}
	}()
	if t.retries() && route != uncounted {
		value, err = attempt(ctx, t, c, w)
	} else {
		value, err = w.run(ctx)
	}
	r := result{Outcome: Success}
	if err != nil {
		r, err = t.verdict(err, Failure)
	}
	returned = true
	outcome = t.finish(ctx, route, c, r, c != nil && needsContext(value))
	return value, outcome, asSeen(err, outcome)
}

// finish counts a call whose work has ended, and returns the outcome that stands.
func (t *ticket) finish(ctx context.Context, route route, c *trackedCall, r result, outlive bool) Outcome {
	switch route {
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
