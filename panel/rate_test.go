package panel_test

import (
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestRateWeighsEveryCallAlike(t *testing.T) {
	scenario(t, rate, func(r *rig) {
		for range 10 {
			r.times(1000, nil)
			r.pass(time.Second)
		}
		r.times(900, errDown)
		r.state(panel.Closed)
		window := r.b.Status().Window
		equal(r, [2]uint64{window.Failures, window.Calls}, [2]uint64{900, 9900})
	})
}

func TestRateIsJudgedAtMinimumCalls(t *testing.T) {
	for _, tenth := range []error{errDown, nil} {
		everyRoute(t, rate, func(r *rig) {
			r.times(9, errDown)
			r.times(5, errSkipped)
			equal(r, r.b.State(), panel.Closed)
			r.times(1, tenth)
			equal(r, r.b.State(), panel.Open)
			equal(r, r.lastEvent().Cause, panel.CauseFailureRate)
		})
	}
}

func TestRateHasNoRounding(t *testing.T) {
	for settings, failures := range map[string]int{"57%": 57, "29%": 29, "100%": 100, "1%": 1} {
		scenario(t, rate+", minimum-calls = 100, failure-rate = "+settings, func(r *rig) {
			r.times(100-failures, nil)
			r.times(failures-1, errDown)
			equal(r, r.b.State(), panel.Closed)
			r.times(1, errDown)
			equal(r, r.b.State(), panel.Open)
		})
	}
}

func TestTheWindowStartsAfreshOnClosing(t *testing.T) {
	scenario(t, rate+", window = 1m", func(r *rig) {
		r.times(10, errDown)
		r.times(1000, nil)
		r.pass(10 * time.Second)
		r.times(10, nil)
		r.times(1, errDown)
		r.state(panel.Closed)
		equal(r, r.b.Status().Window.Calls, 10)
	})
}

func TestABurstAfterAnIdleGapIsCounted(t *testing.T) {
	scenario(t, rate, func(r *rig) {
		r.times(5000, nil)
		r.pass(time.Hour)
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { r.times(1, errDown) })
		}
		callers.Wait()
		equal(r, r.b.State(), panel.Open)
		equal(r, r.b.Status().Rolling, panel.Totals{Failures: 10})
	})
}

func TestOldSuccessesStopProtecting(t *testing.T) {
	scenario(t, rate, func(r *rig) {
		r.times(100, nil)
		r.pass(8 * time.Second)
		r.times(20, errDown)
		r.pass(3 * time.Second)
		equal(r, r.b.State(), panel.Closed) // Time alone trips nothing.
		r.times(1, nil)
		equal(r, r.b.State(), panel.Open)
	})
}

func TestSlowCalls(t *testing.T) {
	const slow = "max-failures = off, slow-call-duration = 100ms, minimum-calls = 4"
	everyRoute(t, slow, func(r *rig) {
		r.times(1, nil)
		r.is(r.do(sleeping(100*ms, nil)), nil)
		r.is(r.do(sleeping(101*ms, nil)), nil)
		_ = r.do(sleeping(101*ms, errSkipped))
		_ = r.b.Do(r.cancelledAfter(50*ms), heeding)
		equal(r, r.b.State(), panel.Closed)
		_ = r.b.Do(r.cancelledAfter(200*ms), heeding)
		equal(r, r.b.State(), panel.Open)
		equal(r, r.lastEvent().Cause, panel.CauseSlowCallRate)
	})
}
