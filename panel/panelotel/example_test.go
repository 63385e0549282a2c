package panelotel_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelotel"
)

func ExampleNewProducer() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	ctx := context.Background()

	// A service gives the same option to metric.NewPeriodicReader, with its exporter.
	reader := metric.NewManualReader(metric.WithProducer(panelotel.NewProducer(p)))
	provider := metric.NewMeterProvider(metric.WithReader(reader))
	defer func() { _ = provider.Shutdown(ctx) }()

	_ = p.Breaker("payments").Do(ctx, func(context.Context) error { return nil })
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Panic(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		fmt.Println(m.Name)
	}
	// Unordered output:
	// breakerpanel.state
	// breakerpanel.calls
	// breakerpanel.transitions
	// breakerpanel.calls.in_flight
	// breakerpanel.call.duration
	// breakerpanel.sheds
}

func ExampleWithTracing() {
	recorder := tracetest.NewSpanRecorder()
	tracerProvider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	cfg, err := conf.Parse("circuit-breaker.payments.rate-limit = 1/h")
	if err != nil {
		log.Panic(err)
	}
	p, err := panel.New(cfg, panelotel.WithTracing(tracerProvider))
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	ctx, checkout := tracerProvider.Tracer("shop").Start(context.Background(), "checkout")
	defer checkout.End()
	for range 2 {
		_ = p.Breaker("payments").Do(ctx, func(context.Context) error { return nil })
	}
	span := recorder.Ended()[0]
	fmt.Printf("%s: %s\n", span.Name(), span.Status().Description)
	// Output: breaker payments: circuit breaker is at its rate limit of 1/h
}
