package panel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestCancelsAreIgnored(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		for range 100 {
			r.is(r.b.Do(r.cancelledAfter(5*ms), heeding), context.Canceled)
		}
		r.totals(panel.Totals{Ignored: 100})
		r.state(panel.Closed)
	})
}

func TestADoneContextRunsNothing(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		ctx := r.within(0)
		equal(r, r.b.Do(ctx, func(context.Context) error { panic("ran") }), context.DeadlineExceeded)
		permit, err := r.b.Acquire(ctx)
		equal(r, err, context.DeadlineExceeded)
		permit.Done(errDown)
		r.totals(panel.Totals{})
	})
}

func TestWhitelistThroughEachEntryPoint(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		wrapped := fmt.Errorf("a: %w", fmt.Errorf("b: %w", errNotFound))
		find := func(context.Context) (int, error) { return 7, wrapped }
		equal(r, r.do(returning(wrapped)), wrapped)
		_, err := panel.Call(r.Context(), r.b, find)
		equal(r, err, wrapped)
		value, err := panel.CallWithFallback(r.Context(), r.b, find, func(context.Context, error) (int, error) { return 0, nil })
		equal(r, value, 7)
		equal(r, err, wrapped)
		_, err = panel.Cached(r.p.WithRequestScope(r.Context()), r.b, 1, find)
		equal(r, err, wrapped)
		permit := r.acquire(r.Context())
		permit.Done(wrapped)
		permit.Done(errDown)
		r.totals(panel.Totals{Successes: 5})
	})
}

type quotaError struct{}

func (*quotaError) Error() string { return "quota" }

func TestErrorNames(t *testing.T) {
	const names = `exception-whitelist = ["com.example.Errors$Quota", com.example.NotFound, sql.ErrNoRows, http.404,
		com.lightbend.lagom.javadsl.api.transport.Forbidden]`
	scenario(t, names, func(r *rig) {
		for _, err := range []error{&quotaError{}, errNotFound, sql.ErrNoRows, panel.HTTPStatus(404), panel.HTTPStatus(403), panel.HTTPStatus(500)} {
			r.times(1, fmt.Errorf("wrapped: %w", err))
		}
		r.totals(panel.Totals{Successes: 5, Failures: 1})
	}, panel.WithErrorType[*quotaError]("Quota"))
}

func TestUnknownErrorNamesAreRefused(t *testing.T) {
	cfg := parse(t, "circuit-breaker.a {\nexception-whitelist = [sql.ErrNoRow]\nignored-errors = [ErrNoRows, x.NotFund] }")
	_, err := panel.New(cfg, panel.WithError("NotFound", errNotFound))
	contains(t, fmt.Sprint(err), ":2:", `did you mean "sql.ErrNoRows"`, ":3:", `"ErrNoRows"`, `did you mean "NotFound"`)

	scenario(t, "", func(r *rig) {
		contains(r, fmt.Sprint(r.p.Reload(cfg)), "unknown error name")
		equal(r, r.b.Status().Settings.MaxFailures, 3)
	})
}

func TestClassifier(t *testing.T) {
	errMine, errOdd := errors.New("the caller's fault"), errors.New("odd")
	scenario(t, "", func(r *rig) {
		r.times(5, errMine)
		r.times(1, errNotFound)
		r.times(1, errDown)
		contains(r, fmt.Sprint(recovered(func() { r.times(1, errOdd) })), "classifier")
		contains(r, fmt.Sprint(recovered(func() { r.acquire(r.Context()).Done(errOdd) })), "classifier")
		r.totals(panel.Totals{Ignored: 5, Successes: 1, Failures: 3})
		equal(r, r.b.Status().InFlight, 0)
	}, panel.WithClassifier(func(id string, err error) panel.Outcome {
		if errors.Is(err, errOdd) {
			panic("classifier")
		}
		if id == "b" && !errors.Is(err, errDown) {
			return panel.Ignored
		}
		return panel.NoOpinion
	}))
}

func TestCountAsFailure(t *testing.T) {
	everyRoute(t, "max-attempts = 3", func(r *rig) {
		for range 3 {
			value, err := panel.CallWithFallback(r.Context(), r.b,
				func(context.Context) (string, error) { return "stale", panel.CountAsFailure },
				func(context.Context, error) (string, error) { return "fallback", nil })
			r.is(err, nil)
			equal(r, value, "stale")
		}
		r.state(panel.Open)
		equal(r, r.b.Status().Activity.Retries, 0)
	})
}

func TestImpatientCallersCannotTripIt(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		for range 20 {
			r.is(r.do(sleeping(20*ms, nil)), nil)
		}
		for range 100 {
			equal(r, r.b.Do(r.within(ms), heeding), context.DeadlineExceeded)
		}
		r.state(panel.Closed)
		for range 3 {
			r.is(r.b.Do(r.within(500*ms), heeding), panel.ErrTimeout, context.DeadlineExceeded)
		}
		r.state(panel.Open)
		r.totals(panel.Totals{Successes: 20, Ignored: 100, Timeouts: 3})
	})
}

func TestCallerDeadline(t *testing.T) {
	everyRoute(t, "latency = off", func(r *rig) {
		_ = r.b.Do(r.within(100*ms), heeding)
		_ = r.b.Do(r.within(101*ms), heeding)
		r.totals(panel.Totals{Ignored: 1, Timeouts: 1})
		r.times(10_000, nil) // so that the next ones are not sampled
		for range 3 {
			_ = r.b.Do(r.within(50*ms), heeding)
		}
		r.state(panel.Open)
	})
	everyRoute(t, "caller-deadline = ignore", func(r *rig) {
		_ = r.b.Do(r.within(900*ms), heeding)
		r.totals(panel.Totals{Ignored: 1})
	})
}

func TestDisabled(t *testing.T) {
	scenario(t, "enabled = off, max-concurrent-calls = 1", func(r *rig) {
		r.times(10, errDown)
		r.is(r.do(sleeping(time.Minute, nil)), nil)
		r.acquire(r.Context()).Done(errDown)
		r.totals(panel.Totals{})
		r.reload("")
		r.times(3, errDown)
		r.state(panel.Open)
	})
}

func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func explode(context.Context) error { panic(errDown) }

func TestAPanicIsAFailureAndReachesTheCaller(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 1", func(r *rig) {
		value := recovered(func() { _ = r.do(explode) })
		r.is(value.(error), errDown)
		if crossed, ok := value.(*panel.PanicError); ok {
			contains(r, crossed.Error(), "panel_test.explode")
		}
		equal[any](r, recovered(func() {
			_ = r.do(func(context.Context) error { panic(http.ErrAbortHandler) })
		}), http.ErrAbortHandler)

		returned := make(chan bool, 2)
		go func() {
			defer close(returned)
			_ = r.do(func(context.Context) error { runtime.Goexit(); return nil })
			returned <- true
		}()
		equal(r, <-returned, false)
		r.totals(panel.Totals{Failures: 3})
		r.b.Reset()
		r.is(r.do(returning(nil)), nil)
	})
}

func TestAPanicAfterTheCallerLeftIsLogged(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.is(r.do(func(ctx context.Context) error { time.Sleep(time.Minute); return explode(ctx) }), panel.ErrTimeout)
		r.pass(time.Minute)
		contains(r, r.logged(), "caller had left", "panel_test.explode")
		r.totals(panel.Totals{Timeouts: 1})
	})
}

func TestCallHook(t *testing.T) {
	var got []panel.CallInfo
	scenario(t, "max-failures = 2", func(r *rig) {
		_ = r.do(sleeping(5*ms, nil))
		_ = r.b.Do(r.within(0), heeding)
		r.acquire(r.Context()).Done(errDown)
		timeout := r.do(sleeping(time.Hour, nil))
		rejection := r.do(heeding)
		for i, want := range []panel.CallInfo{
			{ID: "b", Outcome: panel.Success, Duration: 5 * ms, Attempts: 1},
			{ID: "b", Outcome: panel.Failure, Err: errDown, Attempts: 1},
			{ID: "b", Outcome: panel.Timeout, Duration: 1010 * ms, Err: timeout, Attempts: 1},
			{ID: "b", Outcome: panel.Rejected, Err: rejection},
		} {
			equal(r, got[i], want)
		}
		contains(r, r.logged(), "panic in a call hook")
	},
		panel.WithCallHook(func(context.Context, panel.CallInfo) { panic("hook") }),
		panel.WithCallHook(func(_ context.Context, call panel.CallInfo) { got = append(got, call) }))
}

func TestASlowTurnIsSeenWhileSampling(t *testing.T) {
	wrong, tripped := 0, 0
	for i := range 20 {
		scenario(t, "", func(r *rig) {
			r.times(5000+37*i, nil)
			for range 150 { // Over 2.5% of the calls, so p99 is 5 ms.
				_ = r.do(sleeping(5*ms, nil))
			}
			if r.b.Status().Latency.P99 < 4*ms {
				wrong++
			}
			for range 3 {
				_ = r.b.Do(r.within(3*ms), heeding)
			}
			if r.b.State() == panel.Open {
				tripped++
			}
		})
	}
	if wrong+tripped > 0 {
		t.Fatalf("of 20 runs, p99 was wrong in %d and impatient callers opened it in %d", wrong, tripped)
	}
}

func TestAStartHookCanWrapEveryCall(t *testing.T) {
	var ended []panel.Outcome
	scenario(t, "", func(r *rig) {
		inSpan := func(ctx context.Context) error { equal[any](r, ctx.Value(key{}), "b"); return nil }
		r.is(r.do(inSpan), nil)
		permit := r.acquire(r.Context())
		permit.Done(errors.Join(inSpan(permit.Context()), errDown))
		_ = r.b.Do(r.within(0), explode)
		recovered(func() { _ = r.do(explode) })
		r.b.Trip()
		_ = r.do(explode)
		equal(r, [5]panel.Outcome(ended), [5]panel.Outcome{panel.Success, panel.Failure, panel.NoOpinion, panel.Failure, panel.Rejected})
		contains(r, r.logged(), "panic in a call hook")
	},
		panel.WithStartHook(func(context.Context, string) (context.Context, func(panel.CallInfo)) { panic("hook") }),
		panel.WithStartHook(func(ctx context.Context, id string) (context.Context, func(panel.CallInfo)) {
			return context.WithValue(ctx, key{}, id), func(call panel.CallInfo) { ended = append(ended, call.Outcome) }
		}))
}

func TestTestsCanMakeAnOpenError(t *testing.T) {
	scenario(t, "", func(r *rig) {
		err := panel.NewOpenError("users", time.Minute)
		r.is(err, panel.ErrOpen)
		equal(r, panel.Refused(err), true)
		equal(r, err.RetryAfter(), time.Minute)
	})
}
