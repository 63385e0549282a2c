package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/eapache/go-resiliency/batcher"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/cachepolicy"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/fallback"
	"github.com/sony/gobreaker/v2"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

const rateRule = "max-failures = off, failure-rate = 90%, minimum-calls = 1000, window = 10s, call-timeout = off"

func never(bool) bool { return false }

func newFailsafeRate() failsafeBreaker {
	return circuitbreaker.NewBuilder[int]().WithFailureRateThreshold(0.9, 1000, 10*time.Second).Build()
}

func withFallback(b *panel.Breaker, w work) guard {
	second := func(context.Context, error) (int, error) { return 2, nil }
	return func(ctx context.Context) (int, error) { return panel.CallWithFallback(ctx, b, w, second) }
}

func throughPolicies(executor failsafe.Executor[int], w work) guard {
	return func(ctx context.Context) (int, error) { return executor.Get(func() (int, error) { return w(ctx) }) }
}

// BenchmarkWindow is a rate rule over a rolling window, with 30% of calls failing.
func BenchmarkWindow(b *testing.B) {
	compare(b, []scene{{failing: 30}, {cpus: 2, goroutines: 2, failing: 30}}, asIs,
		contend(ours, panelWith(rateRule), call),
		contend("failsafe_permit", each(newFailsafeRate), throughPermit(noLimit)),
		contend("gobreaker", each(func() *gobreaker.CircuitBreaker[int] {
			return gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
				Interval: 10 * time.Second, BucketPeriod: time.Second,
				ReadyToTrip: func(c gobreaker.Counts) bool { return c.Requests >= 1000 && c.TotalFailures >= c.Requests/10*9 },
			})
		}), throughGobreaker(noLimit)),
	)
}

// BenchmarkPolicies is a rate rule, a bulkhead and a fallback together.
func BenchmarkPolicies(b *testing.B) {
	compare(b, append(basics("")[1:3], scene{failing: 30}, scene{cpus: 2, goroutines: 2, failing: 30}), never,
		contend(ours, panelWith(rateRule+", max-concurrent-calls = 100"), withFallback),
		contend("failsafe", each(func() failsafe.Executor[int] {
			return failsafe.With(fallback.NewWithResult(2), newFailsafeRate(), bulkhead.New[int](100))
		}), throughPolicies),
	)
}

// BenchmarkFallback answers every call from its fallback.
func BenchmarkFallback(b *testing.B) {
	compare(b, []scene{{failing: 100}, {cpus: 2, goroutines: 2, failing: 100}}, never,
		contend(ours, panelWith(noTimeout), withFallback),
		contend("failsafe", each(func() failsafe.Executor[int] {
			return failsafe.With(fallback.NewWithResult(2), newFailsafe())
		}), throughPolicies),
	)
}

type mapCache struct{ values sync.Map }

func (c *mapCache) Set(key string, value int) { c.values.Store(key, value) }

func (c *mapCache) Get(key string) (int, bool) {
	value, ok := c.values.Load(key)
	if !ok {
		return 0, false
	}
	return value.(int), true
}

// BenchmarkCache is one request that asks for one key four times.
func BenchmarkCache(b *testing.B) {
	fourTimes := func(ctx context.Context, get guard) (value int, err error) {
		for range 4 {
			value, err = get(ctx)
		}
		return value, err
	}
	compare(b, basics(""), asIs,
		contender{ours, func(b *testing.B) func(string, work) guard {
			p := newPanel(b, noTimeout)
			return func(id string, w work) guard {
				cb := p.Breaker(id)
				get := func(ctx context.Context) (int, error) { return panel.Cached(ctx, cb, "key", w) }
				return func(ctx context.Context) (int, error) { return fourTimes(p.WithRequestScope(ctx), get) }
			}
		}},
		contend("failsafe", each(newFailsafe), func(cb failsafeBreaker, w work) guard {
			return func(ctx context.Context) (int, error) {
				cache := cachepolicy.NewBuilder[int](new(mapCache)).WithKey("key").Build()
				return fourTimes(ctx, throughPolicies(failsafe.With(cache, cb), w))
			}
		}),
	)
}

// BenchmarkCollapser has 1,000 callers ask for 10 keys. go-resiliency's batcher
// has no size limit, so both wait out the same delay; it returns no values.
func BenchmarkCollapser(b *testing.B) {
	compare(b, []scene{{cpus: 2, goroutines: 1000}}, asIs,
		contend(ours, func(b *testing.B) func(string) *panel.Collapser[int, int] {
			p := newPanel(b, noTimeout+", batch-delay = 100us")
			return func(id string) *panel.Collapser[int, int] {
				return panel.NewCollapser(p.Breaker(id), func(_ context.Context, keys []int) (map[int]int, error) {
					answers := make(map[int]int, len(keys))
					for _, key := range keys {
						answers[key] = key
					}
					return answers, nil
				})
			}
		}, func(c *panel.Collapser[int, int], _ work) guard {
			key := int(runs.Add(1))
			return func(ctx context.Context) (int, error) { return c.Get(ctx, key) }
		}),
		contend("resiliency", each(func() *batcher.Batcher {
			cb := newResiliency()
			return batcher.New(100*time.Microsecond, func([]any) error { return cb.Run(func() error { return nil }) })
		}), func(bt *batcher.Batcher, _ work) guard {
			var key any = int(runs.Add(1))
			return func(context.Context) (int, error) { return 0, bt.Run(key) }
		}),
	)
}

func BenchmarkStatus(b *testing.B) {
	for _, breakers := range []int{1, 10_000} {
		b.Run(fmt.Sprint(breakers, "breakers/impl=", ours), func(b *testing.B) {
			p := newPanel(b, "")
			for i := range breakers * 10 {
				_ = p.Breaker(strconv.Itoa(i%breakers)).Do(b.Context(), func(context.Context) error { return nil })
			}
			for b.Loop() {
				if len(p.Statuses()) != breakers {
					b.Fatal("a breaker is missing")
				}
			}
		})
	}
}

// BenchmarkNewID is a call with a new id, for which another breaker must go.
func BenchmarkNewID(b *testing.B) {
	b.Run("10000breakers/impl="+ours, func(b *testing.B) {
		p, id := newPanel(b, ""), 0
		use := func() {
			id++
			if err := p.Breaker(strconv.Itoa(id)).Do(b.Context(), func(context.Context) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
		for range 10_000 {
			use()
		}
		for b.Loop() {
			use()
		}
	})
}

func BenchmarkLoadConfiguration(b *testing.B) {
	for _, breakers := range []int{10, 1000, 10_000} {
		var text []byte
		for i := range breakers {
			text = fmt.Appendf(text, "circuit-breaker.service-%d { max-failures = %d, call-timeout = %dms, reset-timeout = 20s }\n", i, 1+i%9, 100+i)
		}
		b.Run(fmt.Sprint(breakers, "breakers/impl=", ours), func(b *testing.B) {
			for b.Loop() {
				if _, err := conf.Parse(string(text)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
