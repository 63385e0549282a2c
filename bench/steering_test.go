package main

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/priority"
	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/breakerpanel/breakerpanel/panel"
)

// BenchmarkRateLimit has a limit that is never reached, and then one that refuses every call.
func BenchmarkRateLimit(b *testing.B) {
	type policies struct {
		breaker failsafeBreaker
		limiter ratelimiter.RateLimiter[int]
	}
	for _, c := range []struct {
		name, limit string
		calls       uint
		per         time.Duration
		want        func(bool) bool
	}{
		{"under", "1000000000/s", 1e9, time.Second, asIs},
		{"over", "1/h", 1, time.Hour, func(bool) bool { return true }},
	} {
		b.Run(c.name, func(b *testing.B) {
			build := each(func() policies { return policies{newFailsafe(), ratelimiter.NewBursty[int](c.calls, c.per)} })
			compare(b, basics("")[1:3], c.want,
				contend(ours, panelWith(noTimeout+", rate-limit = "+c.limit), call),
				contend("failsafe", build, func(p policies, w work) guard { return throughPolicies(failsafe.With(p.limiter, p.breaker), w) }),
				contend("failsafe_permit", build, func(p policies, w work) guard {
					guarded := throughPermit(noLimit)(p.breaker, w)
					return func(ctx context.Context) (int, error) {
						if !p.limiter.TryAcquirePermit() {
							return 0, ratelimiter.ErrExceeded
						}
						return guarded(ctx)
					}
				}),
			)
		})
	}
}

// BenchmarkHedging is a call that could be hedged, and answers in time. Both run it
// on another goroutine, so that a hedge could win over work that ignores its context.
func BenchmarkHedging(b *testing.B) {
	for name, c := range map[string]struct {
		settings string
		limit    limit
	}{"timeout": {"", withDeadline}, "noTimeout": {noTimeout, noLimit}} {
		b.Run(name, func(b *testing.B) {
			compare(b, basics("")[1:3], asIs,
				contend(ours, panelWith("hedge-budget = 5%, hedge-delay = 1s\n"+c.settings), call),
				contend("failsafe", each(func() failsafe.Executor[int] {
					return failsafe.With(newFailsafe(), hedgepolicy.NewWithDelay[int](time.Second))
				}), func(executor failsafe.Executor[int], w work) guard {
					attempt := func(e failsafe.Execution[int]) (int, error) { return w(e.Context()) }
					return c.limit(func(ctx context.Context) (int, error) { return executor.WithContext(ctx).GetWithExecution(attempt) })
				}),
			)
		})
	}
}

// BenchmarkPriority marks each call as critical. Only the peer's adaptive limiter knows priorities.
func BenchmarkPriority(b *testing.B) {
	type policies struct {
		breaker failsafeBreaker
		limiter adaptivelimiter.PriorityLimiter[int]
	}
	critical := func(b *panel.Breaker, w work) guard {
		return func(ctx context.Context) (int, error) {
			return panel.Call(panel.WithPriority(ctx, panel.Critical), b, w)
		}
	}
	peer := contend("failsafe_permit", each(func() policies {
		return policies{newFailsafe(), adaptivelimiter.NewBuilder[int]().BuildPrioritized(adaptivelimiter.NewPrioritizer())}
	}), func(p policies, w work) guard {
		guarded := throughPermit(noLimit)(p.breaker, w)
		return func(ctx context.Context) (int, error) {
			ctx = priority.ContextWithPriority(ctx, priority.High)
			permit, err := p.limiter.AcquirePermit(ctx)
			if err != nil {
				return 0, err
			}
			defer permit.Record()
			return guarded(ctx)
		}
	})
	for name, limit := range map[string]string{"adaptive": "auto", "bulkhead": "100"} {
		b.Run(name, func(b *testing.B) {
			compare(b, basics("")[1:3], asIs, contend(ours, panelWith(noTimeout+", max-concurrent-calls = "+limit), critical), peer)
		})
	}
}
