package panel_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestAPermitKeepsItsPlaceUntilDone(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		permit := r.acquire(r.Context())
		r.pass(time.Hour)
		r.is(r.do(explode), panel.ErrBulkheadFull)
		permit.Done(nil)
		permit.Done(nil)
		next := r.acquire(r.Context())
		r.is(r.do(explode), panel.ErrBulkheadFull)
		next.Done(nil)
		r.is(next.Context().Err(), context.Canceled)
		r.totals(panel.Totals{Timeouts: 1, Successes: 1, Shed: 2})
	})
}

func TestJudge(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		permit := r.acquire(r.Context())
		permit.Judge(panel.Failure, panel.HTTPStatus(500))
		permit.Judge(panel.Success, nil)
		r.totals(panel.Totals{Failures: 1})
		equal(r, r.b.Status().InFlight, 1)
		r.is(permit.Context().Err(), nil)
		permit.Done(nil)

		permit = r.acquire(r.Context())
		permit.Judge(panel.Success, errSkipped) // The configuration overrules the adapter.
		permit.Done(errDown)
		r.totals(panel.Totals{Failures: 1, Ignored: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
}

func TestPause(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		forgotten := r.acquire(r.Context())
		forgotten.Pause()
		r.pass(time.Second)
		r.is(forgotten.Resume(), context.DeadlineExceeded)
		r.is(forgotten.Err(context.DeadlineExceeded), panel.ErrTimeout)
		r.totals(panel.Totals{Ignored: 1})

		waiting := r.acquire(r.Context())
		waiting.Pause()
		r.is(waiting.Resume(), nil)
		<-waiting.Context().Done()
		waiting.Pause()
		r.totals(panel.Totals{Ignored: 1, Timeouts: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
	scenario(t, "call-timeout = off", func(r *rig) {
		permit := r.acquire(r.within(time.Second))
		permit.Pause()
		r.pass(time.Second)
		r.is(permit.Resume(), context.DeadlineExceeded)
		permit.Done(context.DeadlineExceeded)
		r.totals(panel.Totals{Ignored: 1})
	})
}

func TestDetach(t *testing.T) {
	for _, settings := range []string{"max-concurrent-calls = 1", "attempt-timeout = 100ms", "call-timeout = off", "call-timeout = off, attempt-timeout = 100ms"} {
		scenario(t, settings, func(r *rig) {
			stream := r.acquire(r.cancelledAfter(time.Hour))
			stream.Detach()
			equal(r, r.b.Status().InFlight, 0)
			r.is(r.do(returning(nil)), nil)
			equal(r, took(func() { <-stream.Context().Done() }), time.Hour)
			stream.Done(errDown)
			r.totals(panel.Totals{Successes: 2})
			equal(r, r.b.Status().InFlight, 0)
		})
	}
}

func TestPermitRetry(t *testing.T) {
	scenario(t, "max-attempts = 3, attempt-timeout = 100ms", func(r *rig) {
		permit := r.acquire(r.Context())
		first := permit.Context()
		equal(r, permit.MayRetry(), true)
		equal(r, took(func() { equal(r, permit.Retry(errDown, 300*ms), true) }), 300*ms)
		r.is(first.Err(), context.Canceled)
		equal(r, permit.Retry(errDown, time.Minute), false)
		equal(r, took(func() { <-permit.Context().Done() }), 700*ms)
		permit.Done(nil)
	})
}

func TestALiftedPermitKeepsItsPlace(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		stream := r.acquire(r.Context())
		stream.Lift()
		r.pass(time.Hour)
		r.is(stream.Context().Err(), nil)
		r.is(r.do(explode), panel.ErrBulkheadFull)
		stream.Done(errDown)
		r.totals(panel.Totals{Failures: 1, Shed: 1})
	})
}

func TestBoundEndsAtTheTimeoutAndCountsNothing(t *testing.T) {
	for settings, want := range map[string]time.Duration{"force = open": time.Second, "enabled = off": time.Hour, "call-timeout = off": time.Hour} {
		scenario(t, settings, func(r *rig) {
			ctx, cancel := r.b.Bound(r.cancelledAfter(time.Hour))
			defer cancel()
			equal(r, took(func() { <-ctx.Done() }).Truncate(time.Second), want)
			r.totals(panel.Totals{})
		})
	}
}

func TestALiftedProbeStillReopensTheCircuit(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.halfOpen()
		permit := r.acquire(context.Background())
		defer permit.Done(nil)
		permit.Lift()
		r.pass(time.Hour)
		r.is(r.do(returning(nil)), nil)
	})
}

func TestDoneCannotOvertakeAJudge(t *testing.T) {
	scenario(t, "", func(r *rig) {
		permit := r.acquire(r.Context())
		go permit.Judge(panel.Failure, errDown)
		synctest.Wait()
		permit.Done(errDown)
		r.pass(10 * ms)
		r.totals(panel.Totals{Failures: 1})
	}, panel.WithClassifier(func(string, error) panel.Outcome { time.Sleep(time.Microsecond); return 0 }))
}
