package panel_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// waiters starts n calls of Wait, and returns once they have blocked.
func (r *rig) waiters(ctx context.Context, n int) <-chan error {
	done := make(chan error, n)
	for range n {
		go func() { done <- r.b.Wait(ctx) }()
	}
	synctest.Wait()
	return done
}

func (r *rig) wait() time.Duration {
	r.Helper()
	return took(func() { r.is(r.b.Wait(r.Context()), nil) })
}

// consume runs consumers that each make a call after each Wait, for the given time.
func (r *rig) consume(consumers int, length time.Duration, fn func(context.Context) error) panel.Totals {
	ctx := r.within(length)
	var all sync.WaitGroup
	for range consumers {
		all.Go(func() {
			for r.b.Wait(ctx) == nil {
				time.Sleep(ms) // to fetch a message
				_ = r.do(fn)
			}
		})
	}
	all.Wait()
	return r.b.Status().Totals
}

func TestWaitLastsUntilAProbeIsWanted(t *testing.T) {
	scenario(t, "", func(r *rig) {
		equal(r, r.wait(), 0)
		r.times(3, errDown)
		r.is(r.b.Wait(r.within(time.Second)), context.DeadlineExceeded)
		equal(r, r.wait(), 9*time.Second)
		r.start(r.Context(), sleeping(500*ms, nil))
		equal(r, r.wait(), 500*ms)
		r.totals(panel.Totals{Successes: 1, Failures: 3})
		r.is(r.b.Wait(r.within(0)), context.DeadlineExceeded)
	})
}

func TestConsumersProbeOneAtATimeAndResumeTogether(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		r.b.Trip()
		var probes atomic.Int64
		recovers := time.Now().Add(time.Minute)
		totals := r.consume(200, 64*time.Second, func(context.Context) error {
			if time.Now().Before(recovers) {
				probes.Add(1)
				return errDown
			}
			time.Sleep(time.Second)
			return nil
		})
		between(r, probes.Load(), 160, 190)
		equal(r, totals.Rejected, 0)
		between(r, totals.Successes, 400, 800)
	})
}

func TestWaitFindsTheProbeOfASleepingBreaker(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		r.b.Trip()
		r.pass(time.Hour)
		equal(r, r.wait(), 0)
		r.times(1, errDown)
		equal(r, r.wait(), 5*time.Second)
		r.is(r.do(returning(nil)), nil)
	})
}

func TestAWaiterThatMakesNoCallHoldsNobodyForLong(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.b.Trip()
		done := r.waiters(r.Context(), 1000)
		r.pass(10 * time.Second)
		equal(r, len(done), 1)
		r.pass(50 * ms)
		equal(r, len(done), 1000)
	})
}

func TestControlActsOnWaitersAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*rig)
		want error
	}{
		"a release":   {func(r *rig) { r.b.Force(panel.ForceNone) }, nil},
		"shadow mode": {func(r *rig) { r.b.Trip(); r.b.Force(panel.ForceClosed) }, nil},
		"a reload":    {func(r *rig) { r.reload("enabled = off") }, nil},
		"Close":       {func(r *rig) { r.p.Close() }, panel.ErrShutdown},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				r.b.Force(panel.ForceOpen)
				leaver, done := r.waiters(r.cancelledAfter(time.Minute), 1), r.waiters(r.Context(), 10)
				r.pass(time.Hour)
				r.is(<-leaver, context.Canceled)
				equal(r, len(done), 0)
				c.act(r)
				synctest.Wait()
				equal(r, len(done), 10)
				r.is(<-done, c.want)
			})
		})
	}
}

func TestWaitOutlastsAnEvictionAndAFullPanel(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 1, circuit-breaker.default.reset-timeout = 1h"), func(r *rig) {
		other := r.p.Breaker("other")
		other.Force(panel.ForceOpen)
		done := r.waiters(r.Context(), 2)
		r.pass(time.Minute)
		equal(r, len(done), 0)
		other.Force(panel.ForceNone)
		r.pass(100 * ms)
		equal(r, len(done), 2)

		r.b.Trip()
		done = r.waiters(r.Context(), 2)
		r.p.Breaker("other") // The breaker that comes back in b's place is closed.
		r.pass(100 * ms)
		equal(r, len(done), 2)
	})
}

func TestConsumersFillALimitAndAreSeldomShed(t *testing.T) {
	for settings, want := range map[string]uint64{
		"max-concurrent-calls = 5":                      500,
		"rate-limit = 200/s, rate-burst = 10":           210,
		"rate-limit = 500/s, rate-burst = 1":            333, // A full bucket gains nothing during a fetch.
		"rate-limit = 1000/s, max-concurrent-calls = 2": 200,
	} {
		t.Run(settings, func(t *testing.T) {
			scenario(t, settings, func(r *rig) {
				totals := r.consume(50, time.Second, sleeping(9*ms, nil))
				// Wait reserves nothing. A call that has started but has not yet reached its limit is in neither count.
				between(r, totals.Shed, 0, want/10)
				between(r, totals.Successes, want*95/100, want*105/100)
			})
		})
	}
}

func TestWaitGoesByItsPriority(t *testing.T) {
	scenario(t, "rate-limit = 8/s, rate-burst = 8", func(r *rig) {
		r.times(8, nil)
		low := panel.WithPriority(r.Context(), panel.Low)
		done := r.waiters(low, 1)
		equal(r, r.wait(), 125*ms)
		equal(r, took(func() { r.is(<-done, nil) }), 250*ms)
		r.is(r.b.Do(low, returning(nil)), nil)
	})
}

func TestWaitInsideACallDoesNotWaitForThatCallsSlot(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) { r.is(r.do(r.b.Wait), nil) })
}
