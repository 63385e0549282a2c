package main

import (
	"context"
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
	} {
		b.Run(step.name, func(b *testing.B) {
			compare(b, []scene{{cancellable: true}}, asIs, contend(ours, each(func() *counters { return new(counters) }), step.take))
		})
	}
}
