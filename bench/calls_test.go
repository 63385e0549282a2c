package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eapache/go-resiliency/breaker"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	inline    = "isolation = inline"
	noTimeout = "call-timeout = off"
)

func with(own contender, others []contender, more ...contender) []contender {
	return append(append([]contender{own}, others...), more...)
}

func walkAwayPeers() []contender {
	return append(peers(withGoroutine), contend("resiliency", each(newResiliency), throughResiliency(resiliencyDeadline)))
}

func deadlinePeers() []contender {
	return append(peers(withDeadline), contend("resiliency", each(newResiliency), throughResiliency(withDeadline)))
}

// BenchmarkDefault is a call that can walk away at its timeout. hystrix-go is in
// BenchmarkHystrixPreset: its goroutines never end, and would slow the others.
func BenchmarkDefault(b *testing.B) {
	scenes := variations(scene{cpus: 2, goroutines: 2, function: "deepStack"})
	compare(b, scenes, asIs, with(contend(ours, panelWith(""), call), walkAwayPeers())...)
	// go-resiliency's deadline gives the function no context that ends.
	compare(b, []scene{{cpus: 2, goroutines: 2, function: "readsDone"}}, asIs, with(contend(ours, panelWith(""), call), peers(withGoroutine),
		contend("resiliency", each(newResiliency), throughResiliency(withGoroutine)))...)
}

func BenchmarkDefaultDo(b *testing.B) {
	compare(b, basics("")[1:3], asIs, with(contend(ours, panelWith(""), do), walkAwayPeers())...)
}

func BenchmarkInline(b *testing.B) {
	scenes := variations(scene{breakers: 5000, random: true}, scene{cpus: 2, goroutines: 2, breakers: 5000, random: true})
	compare(b, scenes, asIs, with(contend(ours, panelWith(inline), call), deadlinePeers())...)
}

// BenchmarkInlineAdaptive gives the peer an adaptive limit too.
func BenchmarkInlineAdaptive(b *testing.B) {
	compare(b, basics(""), asIs, with(contend(ours, panelWith(inline), call), adaptivePeers())...)
}

// BenchmarkInlineLimited is BenchmarkInlineAdaptive while our limit is in force, as it is after a trip.
func BenchmarkInlineLimited(b *testing.B) {
	limited := func(b *testing.B) func(string) *panel.Breaker {
		p := newPanel(b, inline+", reset-timeout = auto")
		return func(id string) *panel.Breaker {
			cb := p.Breaker(id)
			if cb.Status().Limit != 0 {
				return cb
			}
			for range 20 { // The breaker learns a usual latency.
				_ = cb.Do(b.Context(), func(context.Context) error { time.Sleep(time.Millisecond); return nil })
			}
			for cb.Trip(); cb.Status().State != panel.Closed; time.Sleep(time.Millisecond) {
				_ = cb.Do(b.Context(), func(context.Context) error { return nil })
			}
			b.Cleanup(func() {
				if cb.Status().Limit == 0 {
					b.Skip("a limit that no call waits for is lifted after a second: use a shorter -benchtime")
				}
			})
			return cb
		}
	}
	compare(b, basics("")[1:3], asIs, with(contend(ours, limited, call), adaptivePeers())...)
}

func adaptivePeers() []contender {
	type policies struct {
		breaker failsafeBreaker
		limiter adaptivelimiter.AdaptiveLimiter[int]
	}
	build := each(func() policies { return policies{newFailsafe(), adaptivelimiter.NewWithDefaults[int]()} })
	return []contender{
		contend("failsafe", build, func(p policies, w work) guard {
			return throughPolicies(failsafe.With(p.limiter, p.breaker), withDeadline(w))
		}),
		contend("failsafe_permit", build, func(p policies, w work) guard {
			guarded := throughPermit(withDeadline)(p.breaker, w)
			return func(ctx context.Context) (int, error) {
				permit, ok := p.limiter.TryAcquirePermit()
				if !ok {
					return 0, adaptivelimiter.ErrExceeded
				}
				defer permit.Record()
				return guarded(ctx)
			}
		}),
	}
}

func BenchmarkInlineReadsDone(b *testing.B) {
	compare(b, basics("readsDone"), asIs, with(contend(ours, panelWith(inline), call), deadlinePeers())...)
}

// BenchmarkInlineTimed times every call, as happens at low rates and under a
// slow-call rule. The peers measure no latency.
func BenchmarkInlineTimed(b *testing.B) {
	compare(b, basics("")[1:3], asIs, with(contend(ours, panelWith(inline+", slow-call-duration = 1h"), call), deadlinePeers())...)
}

// BenchmarkInlineKeepsContext returns a value that may go on using the context, so no
// contender may cancel that on return. Each call is for a request of its own, whose
// context ends afterwards, or else under one parent that lasts.
func BenchmarkInlineKeepsContext(b *testing.B) {
	keeps := func(cb *panel.Breaker, w work) guard {
		fn := func(ctx context.Context) (io.Reader, error) { _, err := w(ctx); return http.NoBody, err }
		return func(ctx context.Context) (int, error) { _, err := panel.Call(ctx, cb, fn); return 0, err }
	}
	withKeptDeadline := func(w work) work {
		return func(ctx context.Context) (int, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			_ = cancel // The end of the request does that.
			return w(ctx)
		}
	}
	contenders := with(contend(ours, panelWith(inline), keeps), peers(withKeptDeadline),
		contend("resiliency", each(newResiliency), throughResiliency(withKeptDeadline)))
	b.Run("oneParent", func(b *testing.B) { compare(b, basics("readsDone")[1:2], asIs, contenders...) })
	for i, c := range contenders {
		contenders[i] = perRequest(c)
	}
	b.Run("perRequest", func(b *testing.B) { compare(b, basics("readsDone")[:1], asIs, contenders...) })
}

// perRequest gives each call a context of its own, as a server does.
func perRequest(c contender) contender {
	return contender{c.name, func(b *testing.B) func(string, work) guard {
		newGuard := c.setup(b)
		return func(id string, w work) guard {
			guarded := newGuard(id, w)
			return func(ctx context.Context) (int, error) {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				return guarded(ctx)
			}
		}
	}}
}

func BenchmarkAcquire(b *testing.B) {
	scenes := slices.Concat(basics("")[1:3], basics("readsDone")[1:2])
	compare(b, scenes, asIs, with(contend(ours, panelWith(""), acquire), deadlinePeers())...)
}

// BenchmarkNoTimeout leaves out go-resiliency, which keeps no count of successes.
func BenchmarkNoTimeout(b *testing.B) {
	compare(b, variations(), asIs, with(contend(ours, panelWith(noTimeout), call), peers(noLimit))...)
}

func BenchmarkNoTimeoutAcquire(b *testing.B) {
	compare(b, basics("")[1:3], asIs, with(contend(ours, panelWith(noTimeout), acquire), peers(noLimit))...)
}

// BenchmarkBulkhead is a fixed limit and no timeout. Two calls fill half of the
// small limit, and from there each call marks its context.
func BenchmarkBulkhead(b *testing.B) {
	for _, size := range []int{100, 2} {
		b.Run(fmt.Sprint(size, "slots"), func(b *testing.B) {
			compare(b, basics(""), asIs,
				contend(ours, panelWith(fmt.Sprint(noTimeout, ", max-concurrent-calls = ", size)), call),
				contend("failsafe_permit", newBreakerAndBulkhead(uint(size)), throughBulkhead),
			)
		})
	}
}

// BenchmarkBesideAScope is BenchmarkNoTimeout in a panel where some other request has a scope.
func BenchmarkBesideAScope(b *testing.B) {
	build := func(b *testing.B) func(string) *panel.Breaker {
		p := newPanel(b, noTimeout)
		_ = p.WithRequestScope(b.Context())
		return p.Breaker
	}
	compare(b, basics("")[1:3], asIs, with(contend(ours, build, call), peers(noLimit))...)
}

// BenchmarkRejected has every circuit open. No peer counts its rejections.
func BenchmarkRejected(b *testing.B) {
	fail := func() (int, error) { return 0, errDown }
	compare(b, basics(""), func(bool) bool { return true },
		contend(ours, panelWith(""), func(cb *panel.Breaker, w work) guard { cb.Trip(); return call(cb, w) }),
		contend("gobreaker", each(func() *gobreaker.CircuitBreaker[int] {
			cb := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{Timeout: time.Hour})
			for cb.State() != gobreaker.StateOpen {
				_, _ = cb.Execute(fail)
			}
			return cb
		}), throughGobreaker(noLimit)),
		contend("failsafe_permit", each(func() failsafeBreaker {
			cb := circuitbreaker.NewBuilder[int]().WithDelay(time.Hour).Build()
			cb.Open()
			return cb
		}), throughPermit(noLimit)),
		contend("resiliency", each(func() *breaker.Breaker {
			cb := breaker.New(1, 1, time.Hour)
			_ = cb.Run(func() error { return errDown })
			return cb
		}), throughResiliency(noLimit)),
	)
}

// BenchmarkLookup finds a breaker by id. The peers have no registry, so theirs
// is the one that their users write.
func BenchmarkLookup(b *testing.B) {
	find := func(name string, setup func(*testing.B) func(id string) bool) contender {
		return contender{name, func(b *testing.B) func(string, work) guard {
			lookup := setup(b)
			return func(id string, _ work) guard {
				return func(context.Context) (int, error) {
					if !lookup(id) {
						return 0, fmt.Errorf("no breaker %s", id)
					}
					return 0, nil
				}
			}
		}}
	}
	compare(b, []scene{{}, {cpus: 2, goroutines: 2}, {cpus: 2, goroutines: 2, breakers: 10_000}}, asIs,
		find(ours, func(b *testing.B) func(string) bool {
			p := newPanel(b, "")
			return func(id string) bool { return p.Breaker(id) != nil }
		}),
		find("syncMap", func(*testing.B) func(string) bool {
			var breakers sync.Map
			return func(id string) bool {
				cb, ok := breakers.Load(id)
				if !ok {
					cb, _ = breakers.LoadOrStore(id, newGobreaker())
				}
				return cb.(*gobreaker.CircuitBreaker[int]) != nil
			}
		}),
	)
}

// BenchmarkLateness reports how long after its timeout a call's context ends.
// After a run of quick calls the start is not read from the clock, which is the worse case.
func BenchmarkLateness(b *testing.B) {
	notInTheTable(b)
	const timeout = 25 * time.Millisecond
	for _, quickCalls := range []int{0, 5000} {
		b.Run(fmt.Sprintf("after%dquick", quickCalls), func(b *testing.B) {
			cb := newPanel(b, "call-timeout = 25ms").Breaker("b")
			var late []time.Duration
			for b.Loop() {
				for range quickCalls {
					_ = cb.Do(b.Context(), func(context.Context) error { return nil })
				}
				start := time.Now()
				ended, _ := panel.Call(b.Context(), cb, func(ctx context.Context) (time.Time, error) {
					<-ctx.Done()
					return time.Now(), nil
				})
				late = append(late, cmp.Or(ended, time.Now()).Sub(start)-timeout)
			}
			slices.Sort(late)
			for name, d := range map[string]time.Duration{"least": late[0], "median": late[len(late)/2], "p99": late[len(late)*99/100]} {
				b.ReportMetric(d.Seconds()*1e3, name+"-ms")
			}
		})
	}
}
