package panel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestAWindowOfCallsNeverAges(t *testing.T) {
	everyRoute(t, rate+", window = 10 calls", func(r *rig) {
		r.times(4, errDown)
		r.times(1000, nil)
		r.times(4, errDown)
		r.pass(24 * time.Hour)
		r.times(5, nil)
		equal(r, r.b.Status().Window, panel.Window{Calls: 10, Failures: 4})
		r.state(panel.Closed)
		r.times(1, errDown)
		r.state(panel.Open)
		equal(r, r.lastEvent().Window, panel.Window{Calls: 10, Failures: 5})
	})
}

func TestSlowCancelledCallsLeaveAWindowOfCalls(t *testing.T) {
	scenario(t, rate+", window = 10 calls, slow-call-duration = 100ms, slow-call-rate = 50%", func(r *rig) {
		for range 4 {
			r.is(r.b.Do(r.cancelledAfter(200*ms), heeding), context.Canceled)
		}
		equal(r, r.b.Status().Window.Slow, 4)
		r.times(10, nil)
		equal(r, r.b.Status().Window, panel.Window{Calls: 10})
	})
}

func TestAWindowOfCallsLosesNoneOfManyCallers(t *testing.T) {
	r := newRig(t, config(t, rate+", window = 100000 calls, call-timeout = off"))
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 500 {
				r.times(3, nil)
				r.times(1, errDown)
			}
		})
	}
	callers.Wait()
	equal(r, r.b.Status().Window, panel.Window{Calls: 8000, Failures: 2000})
}

func TestHalfOpenByRate(t *testing.T) {
	for failures, want := range map[int]panel.State{4: panel.Closed, 5: panel.Open} {
		scenario(t, rate+", half-open-rule = rate, half-open-probes = 10", func(r *rig) {
			r.halfOpen()
			r.times(failures, errDown)
			r.times(9-failures, nil)
			last := r.acquire(r.Context())
			r.is(r.do(returning(nil)), panel.ErrOpen)
			r.state(panel.HalfOpen)
			last.Done(nil)
			r.state(want)
		})
	}
}

func TestOnlyCountedErrorsAreFailures(t *testing.T) {
	scenario(t, "counted-errors = [io.EOF, Skipped], max-failures = off", func(r *rig) {
		r.is(r.do(returning(errDown)), errDown)
		r.times(1, errSkipped)
		r.totals(panel.Totals{Successes: 1, Ignored: 1})
		r.times(1, fmt.Errorf("reading: %w", io.EOF))
		r.times(1, panel.CountAsFailure)
		r.times(1, errors.ErrUnsupported)
		r.is(r.do(heeding), panel.ErrTimeout)
		r.totals(panel.Totals{Successes: 2, Ignored: 1, Failures: 2, Timeouts: 1})
	})
}

func TestEachWarningIsLoggedOnce(t *testing.T) {
	scenario(t, "batch-delay = 5", func(r *rig) {
		r.reload("batch-delay = 5")
		r.reload("batch-delay = 5, force = open")
		equal(r, strings.Count(r.logged(), "batch-delay: has no unit"), 1)
		equal(r, strings.Count(r.logged(), "is forced open, and rejects"), 1)
	})
}
