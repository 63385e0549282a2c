package panel_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/panel"
)

func TestOpensProbesAndCloses(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		r.times(2, errDown)
		r.times(1, nil)
		r.times(2, errDown)
		r.state(panel.Closed)
		equal(r, r.do(returning(errDown)), errDown)
		r.state(panel.Open)
		e := r.lastEvent()
		equal(r, e, panel.Event{
			ID: "b", From: panel.Closed, To: panel.Open, Time: time.Now(), Cause: panel.CauseMaxFailures, Err: errDown,
			Streak: 3, Window: e.Window, Totals: panel.Totals{Successes: 1, Failures: 5},
		})

		r.pass(3 * time.Second)
		equal(r, r.retryAfter(), 7*time.Second)
		open, _ := errors.AsType[*panel.OpenError](r.do(returning(nil)))
		equal(r, open.ID, "b")
		r.is(open, panel.ErrOpen)

		r.pass(7*time.Second - 1)
		r.state(panel.Open)
		r.pass(1)
		r.went(panel.Open, panel.HalfOpen) // before anything asks the actor
		r.pass(time.Hour)
		equal(r, open.RetryAfter(), 0)
		r.times(1, nil)
		r.went(panel.Open, panel.HalfOpen, panel.Closed)
		r.totals(panel.Totals{Successes: 2, Failures: 5, Rejected: 2})
	})
}

func TestTheCallAfterATripNeverRuns(t *testing.T) {
	r := newRig(t, config(t, "reset-timeout = 1h, call-timeout = 1h"))
	for range 10_000 {
		r.times(3, errDown)
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.b.Reset()
	}
}

func TestAProbeWithoutAVerdictGivesItsSlotBack(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		r.halfOpen()
		r.is(r.b.Do(r.cancelledAfter(5*ms), heeding), context.Canceled)
		r.is(r.do(returning(errSkipped)), errSkipped)
		r.state(panel.HalfOpen)
		r.is(r.do(returning(errNotFound)), errNotFound)
		r.state(panel.Closed)
	})
}

func TestAProbeThatNeverReportsReopens(t *testing.T) {
	for settings, after := range map[string]time.Duration{
		"call-timeout = off, probe-timeout = 2s": 2 * time.Second,
		"call-timeout = off":                     10 * time.Second,
		"":                                       time.Second,
	} {
		scenario(t, settings, func(r *rig) {
			r.halfOpen()
			permit := r.acquire(r.Context())
			r.pass(after - ms)
			r.state(panel.HalfOpen)
			r.pass(ms)
			r.state(panel.Open)
			permit.Done(nil)
			r.went(panel.Open, panel.HalfOpen, panel.Open)
		})
	}
}

func TestAProbeGetsItsOwnTimeout(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.halfOpen()
		r.is(r.b.Do(r.b.WithTimeout(r.Context(), time.Minute), sleeping(30*time.Second, nil)), nil)
		r.state(panel.Closed)
	})
}

func TestAShedProbeGivesItsSlotBack(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1, call-timeout = off, shed-is-failure = on", func(r *rig) {
		holder := r.acquire(r.Context())
		r.halfOpen()
		r.is(r.do(returning(nil)), panel.ErrBulkheadFull)
		holder.Done(nil)
		r.state(panel.HalfOpen)
		r.is(r.do(returning(nil)), nil)
		r.state(panel.Closed)
	})
}

func TestACallNestedInAProbeRuns(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		r.halfOpen()
		r.is(r.do(func(ctx context.Context) error { return r.b.Do(ctx, returning(nil)) }), nil)
		r.state(panel.Closed)
		r.totals(panel.Totals{Successes: 1})
	})
}

func TestOnlyTheProbesRun(t *testing.T) {
	for settings, want := range map[string]int32{"": 1, "half-open-probes = 3": 3} {
		scenario(t, settings, func(r *rig) {
			r.halfOpen()
			var (
				ran     atomic.Int32
				callers sync.WaitGroup
			)
			for range 100 {
				callers.Go(func() {
					_ = r.do(func(context.Context) error { ran.Add(1); time.Sleep(ms); return nil })
				})
			}
			callers.Wait()
			equal(r, ran.Load(), want)
		})
	}
}

func TestSuccessThreshold(t *testing.T) {
	scenario(t, "success-threshold = 3", func(r *rig) {
		r.halfOpen()
		r.times(2, nil)
		r.times(1, errDown)
		r.pass(10 * time.Second)
		r.times(2, nil)
		r.state(panel.HalfOpen)
		r.times(1, nil)
		r.state(panel.Closed)
	})
}

func TestLateResultsOnlyCount(t *testing.T) {
	scenario(t, "call-timeout = off, max-failures = 1", func(r *rig) {
		var permits []*panel.Permit
		for range 5 {
			permits = append(permits, r.acquire(r.Context()))
		}
		r.times(1, errDown)
		r.pass(5 * time.Second)
		permits[0].Done(errDown)
		permits[1].Done(nil)
		equal(r, r.retryAfter(), 5*time.Second)
		r.pass(5 * time.Second)
		permits[2].Done(errDown)
		permits[3].Done(nil)
		r.state(panel.HalfOpen)
		r.times(1, nil)
		permits[4].Done(errDown)
		r.went(panel.Open, panel.HalfOpen, panel.Closed)
		r.totals(panel.Totals{Successes: 3, Failures: 4, Rejected: 1})
	})
}

func TestBackoff(t *testing.T) {
	scenario(t, "exponential-backoff = 2, max-reset-timeout = 60s", func(r *rig) {
		r.times(3, errDown)
		for i := range 2000 {
			want := 60 * time.Second
			if i < 3 {
				want = 10 * time.Second << i
			}
			equal(r, r.retryAfter(), want)
			r.pass(want)
			r.times(1, errDown)
		}
		history := r.b.Status().History
		equal(r, len(history), 16)
		equal(r, history[0].Cause, panel.CauseMaxFailures) // how the outage began

		r.pass(time.Minute)
		r.times(1, nil)
		r.times(3, errDown)
		equal(r, r.retryAfter(), 10*time.Second)
	})
}

func TestJitterSparesTheFirstPeriod(t *testing.T) {
	scenario(t, "random-factor = 0.5", func(r *rig) {
		r.times(3, errDown)
		equal(r, r.retryAfter(), 10*time.Second)
		periods := map[time.Duration]bool{}
		for range 50 {
			r.pass(15 * time.Second)
			r.times(1, errDown)
			between(r, r.retryAfter(), 10*time.Second, 15*time.Second)
			periods[r.retryAfter()] = true
		}
		between(r, len(periods), 45, 50)
	})
}

// A time.Time that has lost its monotonic reading follows the wall clock.
func TestPeriodsAreMonotonic(t *testing.T) {
	r := newRig(t, config(t, ""))
	permit := r.acquire(t.Context())
	defer permit.Done(nil)
	deadline, _ := permit.Context().Deadline()
	if deadline == deadline.Round(0) { //nolint:staticcheck // Only == sees the monotonic reading.
		t.Fatal("the deadline has no monotonic reading")
	}
}

func TestControlByHand(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.times(2, errDown)
		r.b.Reset()
		r.b.Fail()
		r.b.Fail()
		r.b.Succeed()
		r.b.Fail()
		r.b.Fail()
		r.went()
		r.b.Fail()
		r.pass(4 * time.Second)
		r.b.Trip()
		r.b.Fail()
		r.b.Succeed()
		equal(r, r.retryAfter(), 6*time.Second)
		r.pass(6 * time.Second)
		r.b.Fail()
		r.pass(10 * time.Second)
		r.b.Succeed()
		r.went(panel.Open, panel.HalfOpen, panel.Open, panel.HalfOpen, panel.Closed)

		r.is(r.do(func(context.Context) error { r.b.Trip(); return nil }), nil)
		equal(r, r.lastEvent().Cause, panel.CauseTrip)
		r.b.Reset()
		r.state(panel.Closed)
	})
}

func TestForceOpen(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.times(3, errDown)
		r.b.Force(panel.ForceOpen)
		r.pass(time.Hour)
		r.reload("force = closed")
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.went(panel.Open)
		r.b.Force(panel.ForceNone)
		r.went(panel.Open, panel.HalfOpen)
		equal(r, r.b.Status().Force, panel.ForceClosed)

		r.b.Force(panel.ForceOpen)
		r.b.Reset()
		r.state(panel.Open)
		r.b.Force(panel.ForceNone)
		r.state(panel.Closed)
	})
	scenario(t, "force = open", func(r *rig) {
		r.state(panel.Open)
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.b.Force(panel.ForceClosed)
		r.is(r.do(returning(nil)), nil)
		r.b.Force(panel.ForceNone)
		r.state(panel.Open)
		r.reload("")
		r.state(panel.Closed)
	})
}

func TestShadowMode(t *testing.T) {
	scenario(t, "force = closed", func(r *rig) {
		r.times(3, errDown)
		r.is(r.do(returning(nil)), nil)
		r.is(r.do(heeding), panel.ErrTimeout)
		r.state(panel.Open)
		equal(r, r.b.Status().Activity.WouldReject, 2)
		r.pass(10 * time.Second)
		r.times(1, nil)
		r.went(panel.Open, panel.HalfOpen, panel.Closed)
		r.totals(panel.Totals{Successes: 2, Failures: 3, Timeouts: 1})
	})
}

func TestBorrowOpensOnlyAClosedCircuit(t *testing.T) {
	scenario(t, "", func(r *rig) {
		call.HandleOf(r.b).Command(gate.Borrow{})
		equal(r, r.lastEvent().Cause, panel.CauseFleet)
		between(r, r.retryAfter(), 10*time.Second, 15*time.Second)
		r.pass(15 * time.Second)
		call.HandleOf(r.b).Command(gate.Borrow{})
		r.state(panel.HalfOpen)
	})
}

func TestSubscribersCannotHarmEachOther(t *testing.T) {
	scenario(t, "", func(r *rig) {
		stuck := make(chan struct{})
		defer close(stuck)
		var read, afterStop atomic.Int32
		r.p.Subscribe(func(panel.Event) { <-stuck })
		r.p.Subscribe(func(panel.Event) { panic("subscriber") })
		r.p.Subscribe(func(e panel.Event) { r.p.Breaker(e.ID).Status(); read.Add(1) })
		stop := r.p.Subscribe(func(panel.Event) { afterStop.Add(1) })
		stop()
		stop()
		r.halfOpen()
		r.times(1, nil)
		r.went(panel.Open, panel.HalfOpen, panel.Closed)
		equal(r, read.Load(), 3)
		equal(r, afterStop.Load(), 0)
		contains(r, r.logged(), "panic in a subscriber")
		r.p.Close() // must not wait for the stuck one
	})
}

func TestAStuckSubscriberHasABoundedBacklog(t *testing.T) {
	scenario(t, "", func(r *rig) {
		stuck := make(chan struct{})
		var got atomic.Int32
		r.p.Subscribe(func(panel.Event) { <-stuck; got.Add(1) })
		for range 33_000 {
			r.b.Trip()
			r.b.Reset()
		}
		synctest.Wait()
		close(stuck)
		contains(r, r.logged(), "missed=463")
		equal(r, got.Load(), 1+1<<16)
	})
}
