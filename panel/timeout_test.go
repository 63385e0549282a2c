package panel_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestTheCallerWalksAway(t *testing.T) {
	scenario(t, "", func(r *rig) {
		equal(r, took(func() { r.is(r.do(sleeping(time.Minute, nil)), panel.ErrTimeout, context.DeadlineExceeded) }), 1010*ms)
		equal(r, took(func() { r.is(r.b.Do(r.cancelledAfter(20*ms), sleeping(time.Minute, nil)), context.Canceled) }), 21*ms)
		equal(r, r.b.Status().InFlight, 2)
		r.pass(time.Minute)
		r.totals(panel.Totals{Timeouts: 1, Ignored: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
}

func TestLateAnswersThatFindTheirCaller(t *testing.T) {
	for _, isolation := range []string{"goroutine", "inline"} {
		scenario(t, "max-failures = off, isolation = "+isolation, func(r *rig) {
			r.is(r.do(sleeping(1005*ms, nil)), nil)
			r.is(r.do(sleeping(1005*ms, errNotFound)), errNotFound, panel.ErrTimeout)
			equal(r, took(func() { r.is(r.do(heeding), panel.ErrTimeout) }), time.Second)
			r.totals(panel.Totals{Timeouts: 3})
		})
	}
}

func TestATimeoutIsCountedWhenItPasses(t *testing.T) {
	scenario(t, "isolation = inline, max-failures = 2", func(r *rig) {
		permit := r.acquire(r.Context())
		done := r.start(r.Context(), sleeping(time.Minute, nil))
		r.pass(time.Second)
		r.state(panel.Open)
		r.is(permit.Context().Err(), context.DeadlineExceeded)
		permit.Done(nil)
		r.is(<-done, nil)
		r.totals(panel.Totals{Timeouts: 2})
	})
}

func TestAContextIsNeverEarlyAndBarelyLate(t *testing.T) {
	for _, timeout := range []time.Duration{100 * time.Microsecond, 3 * ms, time.Second} {
		scenario(t, "max-failures = off", func(r *rig) {
			for _, quickCalls := range []int{0, 10_000} { // After many, the clock is not read.
				r.times(quickCalls, nil)
				r.pass(300 * time.Microsecond)
				between(r, took(func() { _ = r.b.Do(r.b.WithTimeout(r.Context(), timeout), heeding) }), timeout, timeout+ms)
			}
		})
	}
}

func TestWithTimeout(t *testing.T) {
	scenario(t, "", func(r *rig) {
		ctx := r.b.WithTimeout(r.Context(), time.Minute)
		equal(r, took(func() { _ = r.b.Do(ctx, heeding) }), time.Minute)
		equal(r, took(func() { _ = r.p.Breaker("other").Do(ctx, heeding) }), time.Second)
		r.is(r.b.Do(r.b.WithTimeout(ctx, 0), sleeping(time.Hour, nil)), nil)
		r.is(r.b.Do(r.b.WithTimeout(ctx, -time.Second), heeding), panel.ErrTimeout)
		r.is(r.b.Do(r.b.WithTimeout(ctx, 1<<63-1), sleeping(time.Hour, nil)), nil)
	})
}

type key struct{}

func TestTheFunctionsContextIsAProperOne(t *testing.T) {
	scenario(t, "", func(r *rig) {
		var kept, child context.Context
		r.is(r.b.Do(context.WithValue(r.Context(), key{}, 7), func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			before := runtime.NumGoroutine()
			derived, cancel := context.WithCancel(ctx)
			r.Cleanup(cancel)
			if kept, child = ctx, derived; ctx.Value(key{}) != 7 || time.Until(deadline) != time.Second || runtime.NumGoroutine() > before {
				return errDown
			}
			return nil
		}), nil)
		<-kept.Done()
		r.is(child.Err(), context.Canceled)

		_ = r.b.Do(r.within(300*ms), func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			equal(r, time.Until(deadline), 300*ms)
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			equal(r, heeding(derived), context.DeadlineExceeded)
			return nil
		})

		ctx, cancel := context.WithCancelCause(r.Context())
		permit := r.acquire(ctx)
		cancel(errDown)
		equal(r, context.Cause(permit.Context()), errDown) // at once, with no time passing
		permit.Done(nil)
	})
}

func TestAbandonedWorkCanKeepItsContext(t *testing.T) {
	lasts := func(ctx context.Context, r *rig) time.Duration {
		lasted := make(chan time.Duration)
		_ = r.b.Do(ctx, func(ctx context.Context) error {
			lasted <- took(func() {
				select {
				case <-ctx.Done():
				case <-time.After(time.Minute):
				}
			})
			return nil
		})
		return <-lasted
	}
	scenario(t, "cancel-on-timeout = off", func(r *rig) {
		equal(r, lasts(r.cancelledAfter(2*time.Second), r), time.Minute)
		equal(r, lasts(r.cancelledAfter(50*ms), r), 50*ms)
		r.totals(panel.Totals{Timeouts: 1, Ignored: 1})
	})
	scenario(t, "cancel-with-caller = off", func(r *rig) {
		equal(r, lasts(r.cancelledAfter(50*ms), r), time.Second)
		r.totals(panel.Totals{Ignored: 1})
	})
}

func TestCallsThatFailJustAsTheyTimeOut(t *testing.T) {
	scenario(t, "max-failures = off", func(r *rig) {
		var (
			fallbacks atomic.Uint64
			callers   sync.WaitGroup
		)
		for i := range 100 {
			callers.Go(func() {
				for range 100 {
					_, _ = panel.CallWithFallback(r.Context(), r.b,
						func(context.Context) (int, error) {
							time.Sleep(time.Second + time.Duration(i%2)*10*ms)
							return 0, errDown
						},
						func(context.Context, error) (int, error) { fallbacks.Add(1); return 0, nil })
				}
			})
		}
		callers.Wait()
		status := r.b.Status()
		equal(r, status.Totals.Failures+status.Totals.Timeouts, 10_000)
		equal(r, status.Totals.Calls(), 10_000)
		equal(r, fallbacks.Load(), 10_000)
		equal(r, status.Activity.FallbackSuccesses, 10_000)
	})
}

func TestTheCauseDoesNotChange(t *testing.T) {
	scenario(t, "isolation = inline", func(r *rig) {
		ctx, cancel := context.WithCancelCause(r.Context())
		var kept context.Context
		_ = r.b.Do(ctx, func(ctx context.Context) error { kept = ctx; return heeding(ctx) })
		first := context.Cause(kept)
		cancel(errSkipped)
		equal(r, context.Cause(kept), first)
	})
}

func TestBusyWorkCannotOverrunAShortTimeoutUnseen(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, warm := range []int{0, 5000} {
		t.Run(fmt.Sprint(warm), func(t *testing.T) {
			missed := 0
			for range 10 {
				r := newRig(t, config(t, "call-timeout = 3ms, max-failures = off"))
				r.times(warm, nil)
				before := r.b.Status().Totals.Timeouts
				_ = r.do(func(context.Context) error {
					for start := time.Now(); time.Since(start) < 8*ms; {
						runtime.KeepAlive(start)
					}
					return nil
				})
				if r.b.Status().Totals.Timeouts == before {
					missed++
				}
			}
			equal(t, missed, 0)
		})
	}
}
