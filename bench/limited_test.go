package main

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"

	"github.com/breakerpanel/breakerpanel/panel"
)

type breakerAndBulkhead struct {
	breaker  failsafeBreaker
	bulkhead bulkhead.Bulkhead[int]
}

func newBreakerAndBulkhead(slots uint) func(*testing.B) func(string) breakerAndBulkhead {
	return each(func() breakerAndBulkhead { return breakerAndBulkhead{newFailsafe(), bulkhead.New[int](slots)} })
}

// throughBulkhead sheds a call that finds no free slot.
func throughBulkhead(p breakerAndBulkhead, w work) guard {
	guarded := throughPermit(noLimit)(p.breaker, w)
	return func(ctx context.Context) (int, error) {
		if !p.bulkhead.TryAcquirePermit() {
			return 0, bulkhead.ErrFull
		}
		value, err := guarded(ctx)
		p.bulkhead.ReleasePermit()
		return value, err
	}
}

// BenchmarkShed has a bulkhead whose one slot is taken. The peer does not count what it sheds.
func BenchmarkShed(b *testing.B) {
	scenes := []scene{{cancellable: true}, {cpus: 2, goroutines: 2}, {cpus: 2, goroutines: 1000}}
	compare(b, scenes, func(bool) bool { return true },
		contend(ours, panelWith(noTimeout+", max-concurrent-calls = 1"), func(cb *panel.Breaker, w work) guard {
			_, _ = cb.Acquire(context.Background()) // Only the first succeeds.
			return call(cb, w)
		}),
		contend("failsafe_permit", newBreakerAndBulkhead(1), func(p breakerAndBulkhead, w work) guard {
			p.bulkhead.TryAcquirePermit()
			return throughBulkhead(p, w)
		}),
	)
}

// BenchmarkQueued has more callers than slots, so that calls wait for their turn, for at most the timeout.
func BenchmarkQueued(b *testing.B) {
	yielding := func(w work) work {
		return func(ctx context.Context) (int, error) { runtime.Gosched(); return w(ctx) }
	}
	scenes := []scene{{goroutines: 100}, {cpus: 2, goroutines: 100}, {cpus: 2, goroutines: 1000, cancellable: true}}
	compare(b, scenes, asIs,
		contend(ours, panelWith(noTimeout+", max-concurrent-calls = 10, max-queued-calls = 1000, max-wait = 10s"), func(cb *panel.Breaker, w work) guard {
			return call(cb, yielding(w))
		}),
		contend("failsafe_permit", newBreakerAndBulkhead(10), func(p breakerAndBulkhead, w work) guard {
			guarded := throughPermit(noLimit)(p.breaker, yielding(w))
			return func(ctx context.Context) (int, error) {
				if err := p.bulkhead.AcquirePermitWithMaxWait(ctx, 10*time.Second); err != nil {
					return 0, err
				}
				defer p.bulkhead.ReleasePermit()
				return guarded(ctx)
			}
		}),
	)
}
