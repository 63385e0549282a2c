package panel_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func (r *rig) withFallback(ctx context.Context, fn func(context.Context) error, fallback func(context.Context, error) error) error {
	_, err := panel.CallWithFallback(ctx, r.b,
		func(ctx context.Context) (int, error) { return 0, fn(ctx) },
		func(ctx context.Context, cause error) (int, error) { return 0, fallback(ctx, cause) })
	return err
}

func TestAFallbackIsToldTheCause(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		check := func(fn func(context.Context) error, want error) {
			r.Helper()
			r.is(r.withFallback(r.Context(), fn, func(ctx context.Context, cause error) error {
				r.is(cause, want)
				return ctx.Err()
			}), nil)
		}
		check(returning(errDown), errDown)
		check(sleeping(time.Minute, nil), panel.ErrTimeout)
		check(explode, panel.ErrBulkheadFull)
		r.b.Trip()
		check(explode, panel.ErrOpen)
		equal(r, r.b.Status().Activity, panel.Activity{FallbackSuccesses: 4})
	})
}

func TestWhenNoFallbackRuns(t *testing.T) {
	never := func(context.Context, error) error { panic("fell back") }
	everyRoute(t, "", func(r *rig) {
		r.is(r.withFallback(r.Context(), returning(errSkipped), never), errSkipped)
		r.is(r.withFallback(r.cancelledAfter(5*ms), heeding, never), context.Canceled)
		r.is(r.withFallback(r.within(0), heeding, never), context.DeadlineExceeded)
		r.reload("fallback = off")
		equal(r, r.withFallback(r.Context(), returning(errDown), never), errDown)
	})
}

func TestAFailedFallbackKeepsBothErrors(t *testing.T) {
	scenario(t, "max-concurrent-fallbacks = 1", func(r *rig) {
		errCold := errors.New("cold cache")
		r.is(r.withFallback(r.Context(), returning(errDown), func(context.Context, error) error {
			r.is(r.withFallback(r.Context(), returning(errDown), nil), errDown, panel.ErrFallbackRejected)
			return errCold
		}), errDown, errCold)
		recovered(func() {
			_ = r.withFallback(r.Context(), returning(errDown), func(context.Context, error) error { panic(1) })
		})
		r.is(r.withFallback(r.Context(), returning(errDown), func(context.Context, error) error { return nil }), nil)
		equal(r, r.b.Status().Activity, panel.Activity{FallbackSuccesses: 1, FallbackFailures: 2, FallbackRejections: 1})
	})
}
