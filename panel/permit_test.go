package panel_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

func TestAPermitKeepsItsSlotUntilDone(t *testing.T) {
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

func TestAPermitHasTheAttemptTimeout(t *testing.T) {
	everyRoute(t, "attempt-timeout = 100ms", func(r *rig) {
		permit := r.acquire(r.Context())
		equal(r, took(func() { permit.Done(heeding(permit.Context())) }), 100*ms)
		r.totals(panel.Totals{Failures: 1})
	})
}

// begin starts an adapter's call whose answer has begun to come.
func (r *rig) begin(ctx context.Context, o adapter.Options) (call *adapter.Call, work context.Context) {
	r.Helper()
	call, err := adapter.Begin(ctx, r.b, o)
	r.is(err, nil)
	r.is(call.Try(func(ctx context.Context) adapter.Attempt { work = ctx; return adapter.Attempt{} }), nil)
	return call, work
}

func TestAnAdapterReportsAheadOfTheEnd(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		call, ctx := r.begin(r.Context(), 0)
		call.Report(adapter.Failure, panel.HTTPStatus(500))
		call.Report(adapter.Success, nil)
		r.totals(panel.Totals{Failures: 1})
		equal(r, r.b.Status().InFlight, 1)
		r.is(ctx.Err(), nil)
		r.is(call.End(adapter.Success, nil), nil)

		call, _ = r.begin(r.Context(), 0)
		call.Report(adapter.Success, errSkipped) // The configuration overrules the adapter.
		equal(r, call.End(adapter.Failure, errDown), errDown)
		r.totals(panel.Totals{Failures: 1, Ignored: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
}

func TestPause(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		forgotten, _ := r.begin(r.Context(), adapter.InParts)
		forgotten.Pause()
		r.pass(time.Second)
		r.is(forgotten.Resume(), context.DeadlineExceeded)
		r.is(forgotten.Err(context.DeadlineExceeded), panel.ErrTimeout)
		r.totals(panel.Totals{Ignored: 1})

		waiting, ctx := r.begin(r.Context(), adapter.InParts)
		waiting.Pause()
		r.is(waiting.Resume(), nil)
		<-ctx.Done()
		waiting.Pause()
		r.totals(panel.Totals{Ignored: 1, Timeouts: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
	scenario(t, "call-timeout = off", func(r *rig) {
		call, _ := r.begin(r.within(time.Second), adapter.InParts)
		call.Pause()
		r.pass(time.Second)
		equal(r, r.b.Status().InFlight, 0)
		r.is(call.Resume(), context.DeadlineExceeded)
		_ = call.End(adapter.Failure, context.DeadlineExceeded)
		r.totals(panel.Totals{Ignored: 1})
	})
}

func TestAStreamCanGiveBackItsSlot(t *testing.T) {
	for _, settings := range []string{"max-concurrent-calls = 1", "attempt-timeout = 100ms", "call-timeout = off", "call-timeout = off, attempt-timeout = 100ms"} {
		scenario(t, settings, func(r *rig) {
			stream, ctx := r.begin(r.cancelledAfter(time.Hour), adapter.InParts)
			stream.Lift()
			stream.Release()
			r.is(r.do(returning(nil)), nil)
			stream.Report(adapter.Success, nil)
			equal(r, r.b.Status().InFlight, 0)
			equal(r, took(func() { <-ctx.Done() }), time.Hour)
			_ = stream.End(adapter.Failure, errDown)
			r.totals(panel.Totals{Successes: 2})
			status := r.b.Status()
			equal(r, status.InFlight+status.PoolRunning, 0)
		})
	}
}

func TestAnAdaptersAttempts(t *testing.T) {
	scenario(t, "max-attempts = 3, attempt-timeout = 100ms", func(r *rig) {
		call, _ := adapter.Begin(r.Context(), r.b, adapter.MayStream)
		equal(r, call.MayRetry(), true)
		var contexts []context.Context
		equal(r, took(func() {
			r.is(call.Try(func(ctx context.Context) adapter.Attempt {
				contexts = append(contexts, ctx)
				return adapter.Attempt{Err: errDown, Retryable: true, RetryAfter: time.Duration(len(contexts)) * 400 * ms}
			}), errDown)
		}), 400*ms) // The second wait would not fit.
		r.is(contexts[0].Err(), context.Canceled)
		equal(r, took(func() { <-contexts[1].Done() }), 600*ms)
		_ = call.End(adapter.Failure, errDown)
	})
}

func TestALiftedCallKeepsItsSlot(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		stream, ctx := r.begin(r.Context(), adapter.MayStream)
		stream.Lift()
		r.pass(time.Hour)
		r.is(ctx.Err(), nil)
		r.is(r.do(explode), panel.ErrBulkheadFull)
		_ = stream.End(adapter.Failure, errDown)
		r.totals(panel.Totals{Failures: 1, Shed: 1})
	})
}

func TestLiftingChangesNoDeadline(t *testing.T) {
	scenario(t, "", func(r *rig) {
		stream, ctx := r.begin(r.Context(), adapter.MayStream)
		child, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		stream.Lift()
		equal(r, took(func() { <-child.Done() }), 30*time.Second)
		_ = stream.End(adapter.Success, nil)
	})
}

func TestAdmittedWorkIsNeverRefused(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1", func(r *rig) {
		holder := r.acquire(r.Context())
		const halfOpen = 2
		for i, obstacle := range []func(){func() {}, r.b.Trip, r.halfOpen, func() { r.b.Force(panel.ForceOpen) }, r.p.Close} {
			obstacle()
			call, ctx := r.begin(r.Context(), adapter.Continues)
			r.is(ctx.Err(), nil)
			equal(r, call.IsProbe(), i == halfOpen)
			r.is(call.End(adapter.Success, nil), nil)
		}
		holder.Done(nil)
		status := r.b.Status()
		equal(r, status.InFlight+status.PoolRunning, 0)
		equal(r, status.Totals.Successes, 4)
	})
}

func TestAPartialFailureShowsButOpensNothing(t *testing.T) {
	everyRoute(t, "failure-rate = 50%", func(r *rig) {
		fail := func() {
			call, _ := r.begin(r.Context(), 0)
			_ = call.End(adapter.PartialFailure, errDown)
		}
		for range 100 {
			fail()
		}
		r.state(panel.Closed)
		r.totals(panel.Totals{Failures: 100})
		r.halfOpen()
		fail()
		r.state(panel.Closed)
	})
}

func TestAPanicInAnAttemptEndsTheCall(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 1", func(r *rig) {
		call, _ := adapter.Begin(r.Context(), r.b, 0)
		equal[any](r, recovered(func() { _ = call.Try(func(context.Context) adapter.Attempt { panic(errDown) }) }), errDown)
		r.is(r.do(returning(nil)), nil)
		r.totals(panel.Totals{Failures: 1, Successes: 1})
	})
}

func TestBoundEndsAtTheTimeoutAndCountsNothing(t *testing.T) {
	for settings, want := range map[string]time.Duration{"force = open": time.Second, "enabled = off": time.Hour, "call-timeout = off": time.Hour} {
		scenario(t, settings, func(r *rig) {
			ctx, cancel := adapter.Bound(r.cancelledAfter(time.Hour), r.b)
			defer cancel()
			equal(r, took(func() { <-ctx.Done() }).Truncate(time.Second), want)
			r.totals(panel.Totals{})
		})
	}
}

func TestALiftedProbeStillReopensTheCircuit(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.halfOpen()
		probe, _ := r.begin(context.Background(), adapter.MayStream)
		probe.Lift()
		r.pass(time.Hour)
		r.is(r.do(returning(nil)), nil)
		_ = probe.End(adapter.Success, nil)
	})
}

func TestReportAndEndFromTwoGoroutinesCountOnce(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		call, _ := r.begin(r.Context(), adapter.InParts)
		go call.Report(adapter.Failure, errDown)
		_ = call.End(adapter.Failure, errDown)
		synctest.Wait()
		r.totals(panel.Totals{Failures: 1})
		equal(r, r.b.Status().InFlight, 0)
	})
}

// read waits for each gap as a reader of a slow source does, and then for each pause as a slow reader does.
func read(ctx context.Context, call *adapter.Call, parts int, gap, pause time.Duration) error {
	for range parts {
		if err := call.Resume(); err != nil {
			return call.End(adapter.Failure, err)
		}
		select {
		case <-time.After(gap):
		case <-ctx.Done():
			return call.End(adapter.Failure, ctx.Err())
		}
		call.Pause()
		time.Sleep(pause)
	}
	return call.End(adapter.Success, nil)
}

func TestTheWaitForProgress(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		settings         string
		deadline         time.Duration
		stream           bool
		gap, pause, ends time.Duration
		names            string
	}{
		{settings: "call-timeout = auto", gap: 9 * s},
		{settings: "call-timeout = auto", gap: 9 * s, pause: time.Hour},
		{settings: "call-timeout = auto", gap: 11 * s, ends: 10 * s, names: "call-timeout = auto"},
		{settings: "call-timeout = auto", gap: time.Hour, stream: true},
		{settings: "call-timeout = auto", gap: 20 * s, deadline: time.Hour},
		{settings: "call-timeout = auto, idle-timeout = off", gap: time.Hour},
		{settings: "call-timeout = auto, idle-timeout = 1m", gap: 50 * s},
		{settings: "call-timeout = auto, idle-timeout = 2s", gap: 3 * s, deadline: time.Hour, ends: 2 * s, names: "idle-timeout = 2s"},
		{settings: "call-timeout = off, idle-timeout = 2s", gap: 3 * s, stream: true, ends: 2 * s, names: "idle-timeout = 2s"},
		{settings: "call-timeout = 5s, idle-timeout = 2s", gap: 1100 * ms, ends: 5 * s, names: "call-timeout = 5s"},
		{settings: "call-timeout = 1m", gap: 11 * s},
	} {
		scenario(t, c.settings, func(r *rig) {
			ctx := r.Context()
			if c.deadline > 0 {
				ctx = r.within(c.deadline)
			}
			call, ctx := r.begin(ctx, adapter.InParts)
			if c.stream {
				call.Lift()
			}
			var err error
			lasted := took(func() { err = read(ctx, call, 5, c.gap, c.pause) })
			if errors.Is(err, panel.ErrTimeout) != (c.ends > 0) {
				r.Fatalf("%+v: got %v", c, err)
			}
			if c.ends == 0 {
				r.totals(panel.Totals{Successes: 1})
				return
			}
			between(r, lasted, c.ends, c.ends*104/100)
			contains(r, err.Error(), `"b"`, c.names)
			r.totals(panel.Totals{Timeouts: 1})
		})
	}
}

func TestAReaderThatStaysAwayFreesItsSlotAndCanComeBack(t *testing.T) {
	scenario(t, "call-timeout = auto, max-concurrent-calls = 1", func(r *rig) {
		call, ctx := r.begin(r.Context(), adapter.InParts)
		call.Pause()
		r.pass(11 * time.Second)
		r.is(r.do(returning(nil)), nil)
		equal(r, r.b.Status().InFlight, 0)
		between(r, took(func() { r.is(read(ctx, call, 1, time.Hour, 0), panel.ErrTimeout) }), 10*time.Second, 10400*ms)
	})
}
