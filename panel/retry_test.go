package panel_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// attempts makes one call, and returns how often its function ran.
func (r *rig) attempts(fn func(context.Context) error) (n int, err error) {
	err = r.do(func(ctx context.Context) error { n++; return fn(ctx) })
	return n, err
}

func TestRetriesAreOneCall(t *testing.T) {
	everyRoute(t, "max-attempts = 4, retry-backoff = 100ms", func(r *rig) {
		var starts []time.Time
		r.is(r.do(func(context.Context) error {
			if starts = append(starts, time.Now()); len(starts) < 4 {
				return errDown
			}
			return nil
		}), nil)
		for i := range 3 {
			between(r, starts[i+1].Sub(starts[i]), 50*ms<<i, 100*ms<<i)
		}
		r.totals(panel.Totals{Successes: 1})
		equal(r, r.b.Status().Activity.Retries, 3)
	})
}

func TestWhatIsNotRetried(t *testing.T) {
	scenario(t, "max-attempts = 3, max-failures = off", func(r *rig) {
		for _, err := range []error{errNotFound, errSkipped, fmt.Errorf("inner: %w", panel.ErrOpen), panel.ErrBulkheadFull} {
			n, _ := r.attempts(returning(err))
			equal(r, n, 1)
		}
		n, err := r.attempts(sleeping(990*ms, errDown)) // The backoff would pass the timeout.
		equal(r, n, 1)
		equal(r, err, errDown)
		n, _ = r.attempts(func(context.Context) error { r.b.Trip(); return errDown })
		equal(r, n, 1)
		r.pass(10 * time.Second)
		n, _ = r.attempts(returning(errDown)) // a probe
		equal(r, n, 1)
	})
}

func TestAttemptTimeout(t *testing.T) {
	everyRoute(t, "max-attempts = 3, attempt-timeout = 100ms, retry-backoff = 1ms", func(r *rig) {
		between(r, took(func() {
			n, err := r.attempts(heeding)
			equal(r, n, 3)
			r.is(err, context.DeadlineExceeded)
		}), 300*ms, 303*ms)
	})
}

func TestTheRetryBudgetIsAShareOfRecentCalls(t *testing.T) {
	scenario(t, "max-attempts = 2, max-failures = off, retry-backoff = 1ms", func(r *rig) {
		r.times(10_000, nil)
		r.times(50, errDown)
		equal(r, r.b.Status().Activity, panel.Activity{Retries: 50})

		r.pass(10 * time.Second) // Good times that are over pay for no storm.
		r.times(1000, errDown)
		activity := r.b.Status().Activity
		between(r, activity.Retries-50, 100, 110)
		equal(r, activity.Retries+activity.RetriesDenied, 1050)
	})
}

func TestShadowModeKeepsRetries(t *testing.T) {
	scenario(t, "force = closed, max-attempts = 2", func(r *rig) {
		r.b.Trip()
		n := 0
		r.is(r.do(func(context.Context) error {
			if n++; n == 1 {
				return errDown
			}
			return nil
		}), nil)
	})
}
