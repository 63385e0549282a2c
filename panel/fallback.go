package panel

import (
	"context"
	"errors"
	"fmt"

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
	return run(ctx, b, work[T]{call: fn}, fallback)
}

func wantsFallback(o Outcome) bool { return o != 0 && o != Success && o != Ignored }

func fallBack[T any](ctx context.Context, t *ticket, seen *observation, fallback fallbackFunc[T],
	value T, outcome Outcome, cause error,
) (T, error) {
	switch {
	case outcome == 0 && errors.Is(cause, ErrTooManyBreakers):
		return secondAnswer(ctx, fallback, cause) // There is no breaker to count it.
	case !wantsFallback(outcome) || !t.Gate.Policy.Fallback:
		return value, cause
	}
	result := metrics.FallbackFailures // unless it returns well
	defer func() {
		if t.Gate.Policy.Enabled {
			t.Gate.Breaker.Awake() // It may have lasted, and its bucket must be the current one.
			t.Gate.Breaker.Count(result)
		}
		seen.fellBack(result)
	}()
	if limit := t.Gate.Policy.MaxConcurrentFallbacks; limit > 0 {
		if !t.enterFallback(limit) {
			result = metrics.FallbackRejections
			return value, fmt.Errorf("%w (%w)", cause, ErrFallbackRejected)
		}
		defer t.Gate.Breaker.Fallbacks.Add(-1)
	}
	if outcome == Failure || outcome == Timeout {
		discard(t.handle, value)
	}
	value, err := secondAnswer(ctx, fallback, cause)
	if err == nil {
		result = metrics.FallbackSuccesses
	}
	return value, err
}

func (t *ticket) enterFallback(limit int) bool {
	for {
		n := t.Gate.Breaker.Fallbacks.Load()
		if int(n) >= limit {
			return false
		}
		if t.Gate.Breaker.Fallbacks.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func secondAnswer[T any](ctx context.Context, fallback fallbackFunc[T], cause error) (T, error) {
	value, err := fallback(ctx, cause)
	if err != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w; the fallback failed too: %w", cause, err)
	}
	return value, err
}
