package panel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

type fallbackFunc[T any] = func(ctx context.Context, cause error) (T, error)

// CallWithFallback is [Call] with a second answer for a call that fails, times
// out, is rejected or is shed. The fallback runs on the caller's goroutine with
// the caller's context, and has no timeout. If it fails too, errors.Is finds
// both errors. Whitelisted and ignored errors get no fallback.
func CallWithFallback[T any](ctx context.Context, b *Breaker,
	fn func(context.Context) (T, error), fallback func(ctx context.Context, cause error) (T, error),
) (T, error) {
	return run(ctx, b, call.Work[T]{WithValue: fn}, fallback)
}

func wantsFallback(r call.Result) bool {
	return r.Err != nil && r.Outcome.WantsFallback() && r.Gate.Policy.Fallback
}

func fallBack[T any](ctx context.Context, b *Breaker, o *observer, fallback fallbackFunc[T], value T, r call.Result) (T, error) {
	switch {
	case r.Err == ErrTooManyBreakers && !r.Counted: //nolint:errorlint // Only this call's own refusal has no breaker to count it.
		return secondAnswer(ctx, o, fallback, r.Err)
	case !wantsFallback(r):
		return value, r.Err
	}
	ref, policy := r.Gate.Ref, r.Gate.Policy
	counter := metrics.FallbackFailures // unless it returns well
	defer func() {
		if policy.Enabled {
			ref.Awake() // It may have lasted, and its bucket must be the current one.
			ref.Count(counter)
		}
		if o != nil {
			o.events.fallback, o.events.noFallback = counter, false
		}
	}()
	if limit := policy.MaxConcurrentFallbacks; limit > 0 {
		if !addBelow(&ref.Fallbacks, limit) {
			counter = metrics.FallbackRejections
			o.noteFallback(Rejected)
			return value, fmt.Errorf("%w (%w)", r.Err, ErrFallbackRejected)
		}
		defer ref.Fallbacks.Add(-1)
	}
	call.Discard(&b.handle, value)
	value, err := secondAnswer(ctx, o, fallback, r.Err)
	if err == nil {
		counter = metrics.FallbackSuccesses
	}
	return value, err
}

func addBelow(count *atomic.Int32, limit int) bool {
	for n := count.Load(); int(n) < limit; n = count.Load() {
		if count.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func secondAnswer[T any](ctx context.Context, o *observer, fallback fallbackFunc[T], cause error) (T, error) {
	o.noteFallback(Failure) // unless it returns well
	value, err := fallback(ctx, cause)
	if err == nil {
		o.noteFallback(Success)
	} else if !errors.Is(err, cause) {
		err = fmt.Errorf("%w; the fallback failed too: %w", cause, err)
	}
	return value, err
}
