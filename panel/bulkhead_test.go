package panel_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestAbandonedWorkKeepsItsSlot(t *testing.T) {
	scenario(t, "max-concurrent-calls = 2", func(r *rig) {
		r.is(r.do(sleeping(time.Minute, nil)), panel.ErrTimeout)
		r.is(r.do(sleeping(time.Hour, nil)), panel.ErrTimeout)
		equal(r, r.b.Status().PeakInFlight, 2)
		for range 5 {
			r.is(r.do(returning(nil)), panel.ErrBulkheadFull)
		}
		r.pass(time.Minute)
		r.is(r.do(returning(nil)), nil)
		r.totals(panel.Totals{Timeouts: 2, Shed: 5, Successes: 1})
	})
}

func TestShedIsFailure(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1, shed-is-failure = on", func(r *rig) {
		defer r.acquire(r.Context()).Done(nil)
		r.times(3, nil)
		r.state(panel.Open)
		r.totals(panel.Totals{Shed: 3})
	})
}

func TestTheQueueIsFirstInFirstOut(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 1, max-queued-calls = 4", func(r *rig) {
		holder := r.acquire(r.Context())
		var (
			order []int
			calls []<-chan error
		)
		for i := range 4 {
			ctx := r.Context()
			if i == 1 {
				ctx = r.cancelledAfter(10 * ms)
			}
			calls = append(calls, r.start(ctx, func(context.Context) error { order = append(order, i); return nil }))
		}
		r.is(r.do(returning(nil)), panel.ErrBulkheadFull)
		status := r.b.Status()
		equal(r, [2]int{status.InFlight, status.Queued}, [2]int{1, 4})
		r.is(<-calls[1], context.Canceled)
		holder.Done(nil)
		r.is(<-calls[3], nil)
		equal(r, slices.Equal(order, []int{0, 2, 3}), true)
	})
}

func TestQueueingCountsTowardsTheTimeout(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1, max-queued-calls = 1", func(r *rig) {
		r.start(r.Context(), sleeping(600*ms, nil))
		equal(r, took(func() { r.is(r.do(heeding), panel.ErrTimeout) }), time.Second)
		r.start(r.Context(), sleeping(time.Minute, nil))
		equal(r, took(func() { r.is(r.do(explode), panel.ErrTimeout) }), time.Second)
	})
}

func TestQueuedCallsDoNotPassATrip(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1, max-queued-calls = 1, max-failures = 1", func(r *rig) {
		r.start(r.Context(), sleeping(10*ms, errDown))
		r.is(r.do(explode), panel.ErrOpen)
		r.totals(panel.Totals{Failures: 1, Rejected: 1})
		r.pass(0) // The call that tripped the circuit gives its slot back last.
		status := r.b.Status()
		equal(r, status.InFlight+status.PoolRunning, 0)
	})
}

func TestACallNestedInASlotRuns(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 1", func(r *rig) {
		var kept context.Context
		r.is(r.do(func(ctx context.Context) error {
			kept = context.WithoutCancel(ctx)
			return r.p.Breaker("other").Do(ctx, func(ctx context.Context) error { return r.b.Do(ctx, returning(nil)) })
		}), nil)
		r.totals(panel.Totals{Successes: 1})

		defer r.acquire(r.Context()).Done(nil)
		r.is(r.b.Do(kept, explode), panel.ErrBulkheadFull) // The outer call has ended.
	})
}

func TestPoolsAreShared(t *testing.T) {
	scenarioWith(t, parse(t, `
		breaker-panel.pools.db.max-concurrent-calls = 1
		circuit-breaker { b.pool = db, c.pool = db, d.max-concurrent-calls = 1 }`), func(r *rig) {
		holder := r.acquire(r.Context())
		r.is(r.p.Breaker("c").Do(r.Context(), explode), panel.ErrBulkheadFull)
		r.is(r.p.Breaker("d").Do(r.Context(), returning(nil)), nil)
		holder.Done(nil)
		r.is(r.p.Breaker("c").Do(r.Context(), returning(nil)), nil)
	})
}

func TestReloadResizesTheBulkhead(t *testing.T) {
	scenario(t, "max-concurrent-calls = 2", func(r *rig) {
		permits := []*panel.Permit{r.acquire(r.Context()), r.acquire(r.Context())}
		r.reload("max-concurrent-calls = 4")
		permits = append(permits, r.acquire(r.Context()), r.acquire(r.Context()))
		r.reload("max-concurrent-calls = 1")
		for _, permit := range permits {
			r.is(r.do(explode), panel.ErrBulkheadFull)
			permit.Done(nil)
		}

		r.reload("max-concurrent-calls = 1, max-queued-calls = 1")
		defer r.acquire(r.Context()).Done(nil)
		queued := r.start(r.Context(), returning(nil))
		r.reload("")
		r.is(<-queued, nil)
	})
}

func TestANestedCallKeepsItsTimeout(t *testing.T) {
	for _, limit := range []string{"off", "10"} {
		t.Run("background/"+limit, func(t *testing.T) {
			scenario(t, "max-concurrent-calls = "+limit, func(r *rig) {
				done := make(chan time.Duration, 1)
				_ = r.do(func(ctx context.Context) error {
					go func() { done <- took(func() { _, _ = panel.Call(context.WithoutCancel(ctx), r.b, hangs) }) }()
					time.Sleep(ms)
					return nil
				})
				between(r, <-done, 0, 1100*ms)
			})
		})
		t.Run("WithTimeout/"+limit, func(t *testing.T) {
			scenario(t, "max-concurrent-calls = "+limit, func(r *rig) {
				between(r, took(func() {
					_ = r.do(func(ctx context.Context) error { return r.b.Do(r.b.WithTimeout(ctx, 10*ms), heeding) })
				}), 0, 20*ms)
			})
		})
	}
}

func TestOpeningRejectsQueuedCallsAtOnce(t *testing.T) {
	scenario(t, "call-timeout = off, max-concurrent-calls = 1, max-queued-calls = 1", func(r *rig) {
		r.start(r.Context(), sleeping(time.Hour, nil))
		queued := r.start(r.Context(), returning(nil))
		r.b.Force(panel.ForceOpen)
		between(r, took(func() { r.is(<-queued, panel.ErrOpen) }), 0, time.Second)
	})
}
