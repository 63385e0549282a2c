package main

import (
	"context"
	"testing"
	"time"

	"github.com/afex/hystrix-go/hystrix"
	"github.com/eapache/go-resiliency/breaker"
	"github.com/eapache/go-resiliency/deadline"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/breakerpanel/breakerpanel/panel"
)

// contend makes a contender from what builds a breaker and what calls through one.
func contend[B any](name string, build func(*testing.B) func(id string) B, through func(B, work) guard) contender {
	return contender{name, func(b *testing.B) func(string, work) guard {
		newBreaker, breakers := build(b), map[string]B{}
		return func(id string, w work) guard {
			if _, ok := breakers[id]; !ok {
				breakers[id] = newBreaker(id)
			}
			return through(breakers[id], w)
		}
	}}
}

func each[B any](newBreaker func() B) func(*testing.B) func(string) B {
	return func(*testing.B) func(string) B { return func(string) B { return newBreaker() } }
}

func panelWith(settings string) func(*testing.B) func(string) *panel.Breaker {
	return func(b *testing.B) func(string) *panel.Breaker { return newPanel(b, settings).Breaker }
}

func call(b *panel.Breaker, w work) guard {
	return func(ctx context.Context) (int, error) { return panel.Call(ctx, b, w) }
}

func do(b *panel.Breaker, w work) guard {
	fn := func(ctx context.Context) error { _, err := w(ctx); return err }
	return func(ctx context.Context) (int, error) { return 0, b.Do(ctx, fn) }
}

func acquire(b *panel.Breaker, w work) guard {
	return func(ctx context.Context) (int, error) {
		permit, err := b.Acquire(ctx)
		if err != nil {
			return 0, err
		}
		value, err := w(permit.Context())
		permit.Done(err)
		return value, err
	}
}

// A limit adds to a peer what its users would write to get a timeout.
type limit = func(work) work

func noLimit(w work) work { return w }

func withDeadline(w work) work {
	return func(ctx context.Context) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return w(ctx)
	}
}

func withGoroutine(w work) work {
	type result struct {
		value int
		err   error
	}
	return withDeadline(func(ctx context.Context) (int, error) {
		done := make(chan result, 1)
		go func() {
			value, err := w(ctx)
			done <- result{value, err}
		}()
		select {
		case r := <-done:
			return r.value, r.err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
}

func newGobreaker() *gobreaker.CircuitBreaker[int] {
	return gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= manyFailures },
	})
}

func throughGobreaker(l limit) func(*gobreaker.CircuitBreaker[int], work) guard {
	return func(cb *gobreaker.CircuitBreaker[int], w work) guard {
		w = l(w)
		return func(ctx context.Context) (int, error) { return cb.Execute(func() (int, error) { return w(ctx) }) }
	}
}

type failsafeBreaker = circuitbreaker.CircuitBreaker[int]

// newFailsafe counts failures in a row in a ring of that many bits, so its
// threshold cannot be out of reach. It closes again at once instead.
func newFailsafe() failsafeBreaker {
	return circuitbreaker.NewBuilder[int]().WithFailureThreshold(1<<10).WithDelay(0).
		WithSuccessThresholdRatio(1, 1<<10).Build()
}

func throughPermit(l limit) func(failsafeBreaker, work) guard {
	return func(cb failsafeBreaker, w work) guard {
		w = l(w)
		return func(ctx context.Context) (int, error) {
			if !cb.TryAcquirePermit() {
				return 0, circuitbreaker.ErrOpen
			}
			value, err := w(ctx)
			if err != nil {
				cb.RecordFailure()
			} else {
				cb.RecordSuccess()
			}
			return value, err
		}
	}
}

func throughExecutor(l limit) func(failsafeBreaker, work) guard {
	return func(cb failsafeBreaker, w work) guard {
		executor, w := failsafe.With(cb), l(w)
		return func(ctx context.Context) (int, error) { return executor.Get(func() (int, error) { return w(ctx) }) }
	}
}

func newResiliency() *breaker.Breaker { return breaker.New(manyFailures, 1, time.Hour) }

func throughResiliency(l limit) func(*breaker.Breaker, work) guard {
	return func(cb *breaker.Breaker, w work) guard {
		w = l(w)
		return func(ctx context.Context) (value int, err error) {
			err = cb.Run(func() error { value, err = w(ctx); return err })
			return value, err
		}
	}
}

// resiliencyDeadline is go-resiliency's own way to walk away. It does less than
// the others: it returns no value, and the function's context does not end.
func resiliencyDeadline(w work) work {
	d := deadline.New(timeout)
	return func(ctx context.Context) (int, error) {
		return 0, d.Run(func(<-chan struct{}) error { _, err := w(ctx); return err })
	}
}

// newHystrix takes a limit because hystrix-go fills a channel with that many tickets.
func newHystrix(limit int) func(*testing.B) func(string) string {
	return func(b *testing.B) func(string) string {
		b.Cleanup(hystrix.Flush)
		return func(id string) string {
			hystrix.ConfigureCommand(id, hystrix.CommandConfig{
				Timeout: int(timeout.Milliseconds()), MaxConcurrentRequests: limit, ErrorPercentThreshold: 101,
			})
			return id
		}
	}
}

func throughHystrix(id string, w work) guard {
	run := func(ctx context.Context) error { _, err := w(ctx); return err }
	return func(ctx context.Context) (int, error) { return 0, hystrix.DoC(ctx, id, run, nil) }
}

// peers are those that can be given any limit.
func peers(l limit) []contender {
	return []contender{
		contend("gobreaker", each(newGobreaker), throughGobreaker(l)),
		contend("failsafe_permit", each(newFailsafe), throughPermit(l)),
		contend("failsafe", each(newFailsafe), throughExecutor(l)),
	}
}
