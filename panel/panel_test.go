package panel_test

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

func (r *rig) ids() string {
	var ids []string
	for _, status := range r.p.Statuses() {
		ids = append(ids, status.ID)
	}
	return strings.Join(ids, " ")
}

func (r *rig) use(ids ...string) {
	r.Helper()
	for _, id := range ids {
		r.is(r.p.Breaker(id).Do(r.Context(), returning(nil)), nil)
		r.pass(ms)
	}
}

func TestRacingCallersGetOneBreaker(t *testing.T) {
	r := newRig(t, config(t, "call-timeout = 1h"))
	handles := make([]*panel.Breaker, 100)
	var callers sync.WaitGroup
	for i := range handles {
		callers.Go(func() {
			handles[i] = r.p.Breaker("new")
			_ = handles[i].Do(t.Context(), returning(nil))
		})
	}
	callers.Wait()
	for _, handle := range handles {
		equal(t, handle, handles[0])
	}
	equal(t, handles[0].Status().Totals.Successes, 100)
}

func TestStatusesAreInOrderOfFirstUse(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.p.Breaker("a")
		r.use("z", "m", "z")
		equal(r, r.ids(), "z m a b")
		_, found := r.p.Lookup("unknown")
		equal(r, found, false)
	})
}

func TestTheLongestIdleIsEvicted(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 3"), func(r *rig) {
		r.use("b", "c", "d", "b", "e")
		equal(r, r.ids(), "b d e")
		r.b.Trip()
		r.use("f", "g", "h")
		equal(r, r.ids(), "b g h")
		r.b.Reset()
		r.pass(ms)
		r.use("g", "h", "i")
		equal(r, r.ids(), "g h i")

		r.times(2, errDown) // through the old handle
		equal(r, r.p.Breaker("b").Status().Totals, panel.Totals{Failures: 2})
		equal(r, took(func() { _ = r.b.Do(r.p.Breaker("b").WithTimeout(r.Context(), time.Second), heeding) }), time.Second)

		r.is(r.p.Reload(parse(r, "breaker-panel.max-breakers = 1")), nil)
		equal(r, r.ids(), "b")
	})
}

func TestWhatIsNeverEvicted(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 3, circuit-breaker.named.max-failures = 1"), func(r *rig) {
		r.use("named")
		r.p.Breaker("forced").Force(panel.ForceClosed)
		r.is(r.do(sleeping(time.Minute, nil)), panel.ErrTimeout)

		homeless := r.p.Breaker("homeless")
		r.is(homeless.Do(r.Context(), explode), panel.ErrTooManyBreakers)
		homeless.Trip()
		equal(r, homeless.Status().ID, "homeless")
		value, _ := panel.CallWithFallback(r.Context(), homeless, nil, func(context.Context, error) (int, error) { return 7, nil })
		equal(r, value, 7)

		r.pass(time.Minute)
		r.is(homeless.Do(r.Context(), returning(nil)), nil)
		equal(r, r.ids(), "named forced homeless")
	})
}

func TestReload(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.times(2, errDown)
		r.reload("max-failures = 2, reset-timeout = 1h")
		r.times(1, errDown)
		r.reload("reset-timeout = 20s, call-timeout = 5s, exception-whitelist = []")
		equal(r, r.retryAfter(), 20*time.Second)
		r.totals(panel.Totals{Failures: 3, Rejected: 1})
		r.pass(20 * time.Second)
		r.went(panel.Open, panel.HalfOpen)
		r.is(r.do(sleeping(4*time.Second, errNotFound)), errNotFound)
		r.totals(panel.Totals{Failures: 4, Rejected: 1})
	})
	scenario(t, "max-failures = off", func(r *rig) {
		r.times(9, errDown)
		r.reload(rate + ", window = 1m, window-buckets = 3")
		r.pass(30 * time.Second)
		r.times(1, errDown)
		r.state(panel.Open)
	})
}

func TestSettingsFromCode(t *testing.T) {
	cfg := parse(t, `circuit-breaker { default.max-failures = 5, "pay/refund".max-failures = 7 }`)
	scenarioWith(t, cfg, func(r *rig) {
		r.is(r.p.Reload(cfg), nil)
		for id, want := range map[string]int{"b": 5, "pay": 6, "pay/charge": 6, "pay/refund": 7} {
			equal(r, r.p.Breaker(id).Status().Settings.MaxFailures, want)
		}
	}, panel.WithDefaults("pay", func(s *conf.Settings) { s.MaxFailures = 6 }))

	_, err := panel.New(nil, panel.WithDefaults("pay", func(s *conf.Settings) { s.FailureRate = 120 }))
	contains(t, fmt.Sprint(err), "pay", "failure-rate")
}

func TestServerBreaker(t *testing.T) {
	scenario(t, "", func(r *rig) {
		equal(r, r.p.ServerBreaker("b"), r.b)
		r.reload("")
		r.times(100, errDown)
		r.is(r.do(sleeping(time.Hour, nil)), nil)
		r.state(panel.Closed)
	})
}

func TestClose(t *testing.T) {
	scenario(t, "max-concurrent-calls = 1, max-queued-calls = 1", func(r *rig) {
		for i := range 1000 {
			r.use(strconv.Itoa(i))
			if i%2 == 0 {
				r.p.Breaker(strconv.Itoa(i)).Trip()
			}
		}
		running, queued := r.start(r.Context(), heeding), r.start(r.Context(), explode)
		equal(r, took(func() {
			r.p.Close()
			r.p.Close()
			r.is(<-queued, panel.ErrShutdown)
			r.is(r.do(explode), panel.ErrShutdown)
			r.is(r.p.Breaker("new").Do(r.Context(), explode), panel.ErrShutdown)
			r.is(r.p.Reload(config(r, "")), panel.ErrShutdown)
			r.b.Trip()
		}), 0)
		r.is(<-running, panel.ErrTimeout)
		r.totals(panel.Totals{Timeouts: 1, Ignored: 1})
		r.pass(time.Hour)
		equal(r, r.lastEvent().To, panel.Open) // No timer has made any half-open.
	})
}

func TestAnIdleBreakerIsSmallAndHasNoGoroutine(t *testing.T) {
	scenario(t, "preset = adaptive, call-timeout = auto", func(r *rig) {
		const breakers = 2000
		r.pass(time.Second)
		bytes, goroutines := liveHeap(), goleak.IgnoreCurrent()
		for i := range breakers {
			b := r.p.Breaker("breaker-" + strconv.Itoa(i))
			for _, err := range []error{nil, errDown, nil} {
				_ = b.Do(r.Context(), sleeping(ms+time.Duration(i), err))
			}
		}
		r.pass(3 * time.Second)
		r.p.Statuses()
		r.pass(time.Second)
		goleak.VerifyNone(r, goroutines)
		each := (liveHeap() - bytes) / breakers
		r.Log(each, "bytes for each breaker")
		between(r, each, 0, 4096)
	})
}

func TestPlainCallsBarelyAllocate(t *testing.T) {
	done := func(ctx context.Context) error { ctx.Done(); return nil }
	for settings, want := range map[string][2]float64{
		"": {1, 2}, "isolation = inline": {1, 2}, "call-timeout = off": {0, 0}, "force = open": {0, 0},
	} {
		scenario(t, settings, func(r *rig) {
			for i, fn := range []func(context.Context) error{returning(nil), done} {
				equal(r, testing.AllocsPerRun(1000, func() { _ = r.do(fn) }), want[i])
			}
		})
	}
}

func TestLatencyAndThroughput(t *testing.T) {
	scenario(t, "call-timeout = 1m", func(r *rig) {
		var callers sync.WaitGroup
		for i := range 1000 {
			callers.Go(func() { _ = r.do(sleeping(time.Duration(i+1)*ms, nil)) })
		}
		callers.Wait()
		status := r.b.Status()
		latency := status.Latency
		equal(r, [3]time.Duration{latency.Min, latency.Mean, latency.Max}, [3]time.Duration{ms, 500500 * time.Microsecond, time.Second})
		for got, want := range map[time.Duration]time.Duration{latency.P25: 250 * ms, latency.P50: 500 * ms, latency.P90: 900 * ms, latency.P99: 990 * ms} {
			between(r, got, want*98/100, want*102/100)
		}
		equal(r, status.PeakInFlight, 1000)
		for bound, upTo := range status.LatencyTotal.Buckets() {
			equal(r, upTo, uint64(min(bound/ms, 1000)))
		}

		r.pass(time.Minute)
		equal(r, r.b.Status().Latency.Count, 0)
		for range 600 {
			r.times(9, nil)
			r.times(1, errDown)
			r.pass(time.Second)
		}
		between(r, r.b.Status().Throughput, 9.8, 10.2)
		between(r, r.b.Status().FailedThroughput, 0.98, 1.02)
	})
}

func TestSampledLatencyIsFair(t *testing.T) {
	scenario(t, "call-timeout = off", func(r *rig) {
		for i := range 200_000 {
			_ = r.do(sleeping(time.Duration(1+i%4)*time.Microsecond, nil))
		}
		latency := r.b.Status().Latency
		between(r, latency.Count, 196_000, 204_000)
		between(r, latency.Mean, 2450, 2550)
	})
}

func TestPanelLinksNoFramework(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").CombinedOutput()
	if err != nil {
		t.Fatal(err, string(out))
	}
	for _, heavy := range []string{"gin-gonic", "google.golang.org/grpc", "nats-io", "sqlite", "pgx"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("package panel links %s", heavy)
		}
	}
}

func TestIdleHalfOpenBreakersGoBeforeLiveOnes(t *testing.T) {
	cfg := parse(t, "breaker-panel.max-breakers = 3, circuit-breaker.default.max-failures = 3")
	scenarioWith(t, cfg, func(r *rig) {
		r.p.Breaker("gone1").Trip()
		r.p.Breaker("gone2").Trip()
		r.pass(24 * time.Hour)
		ran := 0
		for range 100 {
			for _, id := range []string{"x", "y"} {
				_ = r.p.Breaker(id).Do(r.Context(), func(context.Context) error { ran++; return errDown })
			}
		}
		if ran != 6 {
			r.Fatalf("%d failing calls ran, want 6", ran)
		}
	})
}

func TestAForceHoldsEvenWithoutRoom(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 1"), func(r *rig) {
		permit := r.acquire(r.Context())
		other := r.p.Breaker("other")
		other.Force(panel.ForceOpen)
		permit.Done(nil)
		r.is(other.Do(r.Context(), returning(nil)), panel.ErrOpen)
	})
}

func TestOneFamilyOfIDsCannotTakeAnothersBreakers(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 100"), func(r *rig) {
		r.use("payments", "api/users", "api/orders")
		refused := 0
		for i := range 300 {
			permit, err := r.p.Breaker("hooks/" + strconv.Itoa(i)).Acquire(r.Context())
			defer permit.Done(nil)
			if err != nil {
				refused++
			}
		}
		equal(r, refused, 300-96)
		r.use("payments", "api/users", "api/orders", "new", "api/new")
		equal(r, r.p.Breaker("payments").Status().Totals.Successes, 2)
	})
}

func TestAFullPanelNeverRefusesAFixedID(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 2, circuit-breaker.named.max-failures = 1"), func(r *rig) {
		pinned := adapter.Pin(r.p.Breaker("pinned"))
		pinned.Fail()
		defer r.acquire(r.Context()).Done(nil)
		r.is(r.p.Breaker("other").Do(r.Context(), explode), panel.ErrTooManyBreakers)
		adapter.Pin(r.p.Breaker("late"))
		r.use("pinned", "late", "named")
		equal(r, pinned.Status().Totals.Failures, 1)
	})
}
