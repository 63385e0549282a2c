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

func TestTheFallbackAnswersAtTheCallersDeadline(t *testing.T) {
	fallback := func(context.Context, error) (int, error) { return 7, nil }
	for _, how := range []string{"Call", "Cached", "Collapser"} {
		t.Run(how, func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				ctx := r.p.WithRequestScope(r.within(500 * ms))
				var v int
				var err error
				switch how {
				case "Call":
					v, err = panel.CallWithFallback(ctx, r.b, hangs, fallback)
				case "Cached":
					v, err = panel.CachedWithFallback(ctx, r.b, 1, hangs, fallback)
				default:
					v, err = panel.NewCollapser(r.b, func(ctx context.Context, _ []int) (map[int]int, error) { return nil, heeding(ctx) }).
						WithFallback(func(context.Context, []int, error) (map[int]int, error) { return map[int]int{1: 7}, nil }).Get(ctx, 1)
				}
				r.pass(time.Second)
				if s := r.b.Status(); v != 7 {
					r.Fatalf("got %v, %v; timeouts %d, fallback successes %d", v, err, s.Totals.Timeouts, s.Activity.FallbackSuccesses)
				}
			})
		})
	}
}

func TestASlowFallbackIsInTheRollingCounts(t *testing.T) {
	scenario(t, "", func(r *rig) {
		_, _ = panel.CallWithFallback(r.Context(), r.b, func(context.Context) (int, error) { return 0, errDown },
			func(context.Context, error) (int, error) { time.Sleep(15 * time.Second); return 1, nil })
		equal(r, r.b.Status().RollingActivity.FallbackSuccesses, 1)
	})
}
