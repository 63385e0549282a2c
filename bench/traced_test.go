package main

import (
	"context"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelotel"
)

// BenchmarkTraced is BenchmarkDefault with tracing on, under a span. The peers do not trace.
func BenchmarkTraced(b *testing.B) {
	for _, c := range []struct {
		name    string
		sampler sdktrace.Sampler
	}{{"unsampled", sdktrace.NeverSample()}, {"sampled", sdktrace.AlwaysSample()}} {
		b.Run(c.name, func(b *testing.B) {
			provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(c.sampler))
			ctx, span := provider.Tracer("bench").Start(context.Background(), "request")
			defer span.End()
			traced := func(b *testing.B) func(string) *panel.Breaker {
				return newPanel(b, "", panelotel.WithTracing(provider)).Breaker
			}
			underSpan := func(cb *panel.Breaker, w work) guard {
				return func(context.Context) (int, error) { return panel.Call(ctx, cb, w) }
			}
			scenes := []scene{{}, {cpus: 2, goroutines: 1000}}
			compare(b, scenes, asIs, with(contend(ours, traced, underSpan), walkAwayPeers())...)
		})
	}
}
