package panel_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// admitted makes calls until one is refused, and returns how many ran.
func (r *rig) admitted(b *panel.Breaker) (calls int) {
	for b.Do(r.Context(), returning(nil)) == nil {
		calls++
	}
	return calls
}

func TestACallOverTheRateIsRefusedAtOnceWithTheTimeToWait(t *testing.T) {
	everyRoute(t, "rate-limit = 10/s, rate-burst = 3, shed-is-failure = on", func(r *rig) {
		equal(r, r.admitted(r.b), 3)
		r.pass(30 * ms)
		for range 20 {
			var err error
			equal(r, took(func() { err = r.do(explode) }), 0)
			r.is(err, panel.ErrRateLimited)
			equal(r, panel.Refused(err), true)
			equal(r, panel.RetryAfter(err).Round(time.Microsecond), 70*ms)
			contains(r, err.Error(), "rate limit of 10/s")
		}
		r.pass(panel.RetryAfter(r.do(explode)))
		equal(r, r.admitted(r.b), 1)
		r.state(panel.Closed)
		r.totals(panel.Totals{Successes: 4, Shed: 23})
		equal(r, r.b.Status().ShedBy["rate-limit"], 23)
	})
}

func TestTheBurstFollowsFromTheRate(t *testing.T) {
	for limit, burst := range map[string]int{"100/s": 100, "6000/m": 100, "600/m": 10, "60/h": 10, "2/s": 2, "5/200ms": 5, "0.5/s": 1} {
		byDefault(t, "circuit-breaker.b.rate-limit = "+limit, func(r *rig) { equal(r, r.admitted(r.b), burst) })
	}
}

func TestACallWaitsOnlyIfItsTurnComesInTime(t *testing.T) {
	everyRoute(t, "rate-limit = 10/s, rate-burst = 1, max-wait = 300ms", func(r *rig) {
		start := time.Now()
		starts := make(chan time.Duration, 4)
		note := func(context.Context) error { starts <- time.Since(start).Round(ms); return nil }
		r.is(r.do(note), nil)
		leaves, leave := context.WithCancel(r.Context())
		first, gone, second := r.start(r.Context(), note), r.start(leaves, explode), r.start(r.Context(), note)
		equal(r, r.b.Status().Queued, 3)
		r.is(r.do(explode), panel.ErrRateLimited)
		leave()
		r.is(<-gone, context.Canceled)
		r.is(r.b.Do(r.within(250*ms), explode), panel.ErrRateLimited)
		equal(r, time.Since(start), 0)
		r.is(r.do(note), nil)
		r.is(<-first, nil)
		r.is(<-second, nil)
		equal(r, fmt.Sprint(<-starts, <-starts, <-starts, <-starts), "0s 100ms 200ms 300ms")
	})
}

// In any stretch of time, at most the burst and that time's share of the rate may start.
func TestTheRateIsKeptAndReached(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		limit, burst, wait := 20+random.IntN(2000), 1+random.IntN(200), random.IntN(3)*50
		length := 1000 * time.Second / time.Duration(limit)
		byDefault(t, fmt.Sprintf("circuit-breaker.b { rate-limit = %d/s, rate-burst = %d, max-wait = %d }", limit, burst, wait), func(r *rig) {
			var (
				mu      sync.Mutex
				callers sync.WaitGroup
				ran     int
			)
			start, debt, last := time.Now(), 0.0, time.Now()
			arrivals(random, 3*float64(limit), length, func() {
				ctx := panel.WithPriority(r.Context(), panel.Background+panel.Priority(random.IntN(4)))
				callers.Go(func() {
					_ = r.b.Do(ctx, func(context.Context) error {
						mu.Lock()
						defer mu.Unlock()
						ran, debt, last = ran+1, max(debt-time.Since(last).Seconds()*float64(limit), 0)+1, time.Now()
						if debt > 1.01*float64(burst) {
							r.Errorf("seed %d: %.1f calls are over the rate, with a burst of %d", seed, debt, burst)
						}
						return nil
					})
				})
			})
			callers.Wait()
			if least := .95 * length.Seconds() * float64(limit); float64(ran) < least && burst > 3 {
				r.Errorf("seed %d: %d calls ran in %v at %d/s", seed, ran, time.Since(start), limit)
			}
		})
	}
}

func TestAPoolSharesItsRateLimit(t *testing.T) {
	byDefault(t, `
		breaker-panel.pools.api { rate-limit = 5/s }
		circuit-breaker { api.pool = api, "api/own".rate-limit = 2/s }`, func(r *rig) {
		r.is(r.p.Breaker("api/a").Do(r.Context(), returning(nil)), nil)
		equal(r, r.admitted(r.p.Breaker("api/b")), 4)
		equal(r, r.admitted(r.p.Breaker("api/own")), 2)
	})
}

func TestAReloadChangesTheRateAndKeepsWhatWasUsed(t *testing.T) {
	scenario(t, "rate-limit = 1/m, max-wait = 1h, call-timeout = off", func(r *rig) {
		r.times(1, nil)
		first := r.start(r.Context(), returning(nil))
		r.reload("rate-limit = 1/s, max-wait = 1h, call-timeout = off")
		equal(r, took(func() { r.is(<-first, nil) }).Round(ms), time.Second)
		second := r.start(r.Context(), returning(nil))
		r.reload("")
		equal(r, took(func() { r.is(<-second, nil) }), 0)
	})
}

func TestEachAttemptTakesATokenAndARefusedCallNone(t *testing.T) {
	scenario(t, "rate-limit = 2/h, max-attempts = 5", func(r *rig) {
		attempts := 0
		r.is(r.do(func(context.Context) error { attempts++; return errDown }), errDown)
		equal(r, attempts, 2)
	})
	scenario(t, "rate-limit = 3/h, max-concurrent-calls = 1", func(r *rig) {
		permit := r.acquire(r.Context())
		for range 5 {
			r.is(r.do(explode), panel.ErrBulkheadFull)
		}
		permit.Done(nil)
		equal(r, r.admitted(r.b), 2)
	})
}

func TestALongTransactionIsNotRefusedAndLeavesLittleDebt(t *testing.T) {
	scenario(t, "rate-limit = 10/s", func(r *rig) {
		for range 1000 {
			step, err := adapter.Begin(r.Context(), r.b, adapter.Continues)
			r.is(err, nil)
			r.is(step.End(adapter.Success, nil), nil)
		}
		between(r, panel.RetryAfter(r.do(explode)), time.Second, 1200*ms)
	})
}

func TestMaxWaitBoundsTheWaitForASlot(t *testing.T) {
	for _, queue := range []string{"max-queued-calls = 0", "max-queued-calls = 5"} {
		scenario(t, "max-concurrent-calls = 1, max-wait = 100ms, "+queue, func(r *rig) {
			r.start(r.Context(), sleeping(150*ms, nil))
			equal(r, took(func() { r.is(r.do(explode), panel.ErrBulkheadFull) }), 100*ms)
			equal(r, took(func() { r.is(r.do(returning(nil)), nil) }), 50*ms)
		})
	}
	scenario(t, "max-concurrent-calls = 1, max-queued-calls = 5, max-wait = off", func(r *rig) {
		r.start(r.Context(), sleeping(ms, nil))
		r.is(r.do(explode), panel.ErrBulkheadFull)
	})
}
