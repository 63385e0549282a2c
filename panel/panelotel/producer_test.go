package panelotel_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelotel"
)

func TestAReaderGetsTheBreakers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := panel.New(nil, panel.WithLogger(slog.New(slog.DiscardHandler)), panel.WithDefaults("db", func(s *conf.Settings) {
			s.MaxConcurrentCalls, s.HedgeBudget, s.HedgeDelay = 3, 5, time.Second/2
		}))
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		start := time.Now()
		reader := metric.NewManualReader(metric.WithProducer(panelotel.NewProducer(p)))
		metric.NewMeterProvider(metric.WithReader(reader))
		for range 12 {
			_ = p.Breaker("db").Do(t.Context(), func(context.Context) error { time.Sleep(20 * time.Millisecond); return io.EOF })
		}
		var collected metricdata.ResourceMetrics
		for range 2 { // The start must not move.
			if err := reader.Collect(t.Context(), &collected); err != nil {
				t.Fatal(err)
			}
		}
		got := map[string]string{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			case metricdata.Gauge[float64]:
				got[m.Name] = fmt.Sprint(data.DataPoints[0].Value, m.Unit)
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				h := data.DataPoints[0]
				got[m.Name] = fmt.Sprint(h.Count, h.Bounds[1], h.BucketCounts[:3], len(h.BucketCounts)-len(h.Bounds), h.StartTime.Sub(start))
			}
			for _, point := range points {
				got[m.Name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = fmt.Sprint(point.Value)
			}
		}
		for name, want := range map[string]string{
			"state breaker=db,state=open": "1", "state breaker=db,state=closed": "0", "transitions breaker=db,to=open": "1",
			"calls breaker=db,outcome=failure": "10", "calls breaker=db,outcome=rejected": "2", "calls.in_flight breaker=db": "0",
			"concurrency.limit breaker=db": "3", "call.duration": "10 0.025 [0 10 0] 1 0s",
			"hedges breaker=db": "0", "hedge.delay": "0.5s", "sheds breaker=db,reason=bulkhead-full": "0", "retries breaker=db": "",
		} {
			if got["breakerpanel."+name] != want {
				t.Errorf("%s: want %s in %v", name, want, got)
			}
		}
	})
}
