package main

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkFloor times, in the same harness, steps that a job cannot do without.
// Where their sum is over half of a peer's time, no breaker that takes them is twice as fast.
func BenchmarkFloor(b *testing.B) {
	type counters struct{ started, ended atomic.Uint64 }
	origin := time.Now()
	for _, step := range []struct {
		name string
		take func(*counters, work) guard
	}{
		{"harness", func(_ *counters, w work) guard { return w }},
		{"countOnce", func(c *counters, _ work) guard {
			return func(ctx context.Context) (int, error) { c.ended.Add(1); return 0, ctx.Err() }
		}},
		{"countStartAndEnd", func(c *counters, w work) guard {
			return func(ctx context.Context) (int, error) {
				if err := ctx.Err(); err != nil {
					return 0, err
				}
				c.started.Add(1)
				defer c.ended.Add(1)
				return w(ctx)
			}
		}},
		{"readClockTwice", func(_ *counters, w work) guard {
			return func(ctx context.Context) (int, error) {
				start := time.Since(origin)
				_, err := w(ctx)
				return int(time.Since(origin) - start), err
			}
		}},
		{"handOver", func(_ *counters, w work) guard {
			calls, results := make(chan context.Context), make(chan error)
			b.Cleanup(func() { close(calls) })
			go func() {
				for ctx := range calls {
					_, err := w(ctx)
					results <- err
				}
			}()
			return func(ctx context.Context) (int, error) { calls <- ctx; return 0, <-results }
		}},
		{"standardContext", func(_ *counters, w work) guard {
			return func(ctx context.Context) (int, error) {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				_ = ctx.Done()
				return w(ctx)
			}
		}},
		{"markASlot", func(c *counters, w work) guard {
			return func(ctx context.Context) (int, error) {
				c.started.Add(1)
				defer c.ended.Add(1)
				return w(context.WithValue(ctx, c, true))
			}
		}},
		{"runForSeveralCallers", func(_ *counters, w work) guard {
			return func(ctx context.Context) (int, error) {
				shared, cancel := context.WithCancel(context.WithoutCancel(ctx))
				defer cancel()
				done := make(chan error, 1)
				go func() {
					_, err := w(shared)
					done <- err
				}()
				select {
				case err := <-done:
					return 0, err
				case <-ctx.Done():
					return 0, ctx.Err()
				}
			}
		}},
	} {
		b.Run(step.name, func(b *testing.B) {
			compare(b, []scene{{cancellable: true}}, asIs, contend(ours, each(func() *counters { return new(counters) }), step.take))
		})
	}
	// This is BenchmarkQueued with nothing but the slots: no timeout, no cancel and no count.
	b.Run("waitForASlot", func(b *testing.B) {
		newSlots := each(func() chan struct{} { return make(chan struct{}, 10) })
		compare(b, []scene{{goroutines: 100}}, asIs, contend(ours, newSlots, func(slots chan struct{}, w work) guard {
			return func(ctx context.Context) (int, error) {
				slots <- struct{}{}
				defer func() { <-slots }()
				runtime.Gosched()
				return w(ctx)
			}
		}))
	})
}
