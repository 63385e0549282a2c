package panelotel_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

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
}
