// Package panelotel shows a panel's breakers in OpenTelemetry: in traces through
// [WithTracing], and in metrics through [NewProducer]. The metrics' names begin with
// breakerpanel., and each point has the attribute breaker. docs/operations.md lists them.
//
// The metrics come from a producer and not a set of instruments, because no instrument can
// report a histogram that was kept elsewhere. So calls pay nothing for it. Sums
// and histograms are cumulative, and the SDK's views do not apply.
package panelotel

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/breakerpanel/breakerpanel/internal/exported"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

const scope = "github.com/breakerpanel/breakerpanel/panel/panelotel"

type producer struct {
	panel *panel.Panel

	mu      sync.Mutex // protects the rest
	last    time.Time  // when the last collection began
	origins map[string]origin
}

// origin is when a breaker's counts began. One that was evicted and made again
// counts from 0, and has another firstUse.
type origin struct {
	start    time.Time
	firstUse uint64
}

// NewProducer returns a source of the panel's enabled breakers, to be given to a
// reader with [metric.WithProducer].
func NewProducer(p *panel.Panel) metric.Producer { return &producer{panel: p, last: time.Now()} }

func (p *producer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, origins := time.Now(), make(map[string]origin, len(p.origins))
	all := make([]points, len(exported.Metrics))
	for s := range p.panel.StatusesByID() {
		o, known := p.origins[s.ID]
		if !known || o.firstUse != 0 && o.firstUse != s.FirstUse {
			o.start = p.last
		}
		origins[s.ID] = origin{o.start, s.FirstUse}
		id := attribute.String(exported.BreakerLabel, idtext.Encode(s.ID))
		for m := range all {
			all[m].add(&exported.Metrics[m], s, id, o.start)
		}
	}
	p.last, p.origins = now, origins
	var metrics []metricdata.Metrics
	for i, m := range exported.Metrics {
		if data := all[i].aggregation(m.Kind); data != nil { // Some backends refuse a metric without points.
			metrics = append(metrics, metricdata.Metrics{Name: "breakerpanel." + m.OTel, Unit: m.Unit, Description: m.Help, Data: data})
		}
	}
	if metrics == nil {
		return nil, nil
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: scope}, Metrics: metrics}}, nil
}

// points are those of one metric, whose kind says which list is used.
type points struct {
	whole      []metricdata.DataPoint[int64]
	fractional []metricdata.DataPoint[float64]
	histograms []metricdata.HistogramDataPoint[float64]
}

func (ps *points) add(m *exported.Metric, s *panel.Status, id attribute.KeyValue, start time.Time) {
	for i, value := range m.Series(s) {
		labels := append(make([]attribute.KeyValue, 0, 2), id)
		if m.Label != "" {
			labels = append(labels, attribute.String(m.Label, m.Values[i]))
		}
		switch set := attribute.NewSet(labels...); m.Kind {
		case exported.Histogram:
			ps.histograms = append(ps.histograms, histogram(s, set, start))
		case exported.FractionalGauge:
			ps.fractional = append(ps.fractional, metricdata.DataPoint[float64]{Attributes: set, StartTime: start, Time: s.Time, Value: value})
		default:
			ps.whole = append(ps.whole, metricdata.DataPoint[int64]{Attributes: set, StartTime: start, Time: s.Time, Value: int64(value)})
		}
	}
}

// aggregation returns nil if there are no points.
func (ps *points) aggregation(kind exported.Kind) metricdata.Aggregation {
	switch {
	case ps.histograms != nil:
		return metricdata.Histogram[float64]{DataPoints: ps.histograms, Temporality: metricdata.CumulativeTemporality}
	case ps.fractional != nil:
		return metricdata.Gauge[float64]{DataPoints: ps.fractional}
	case ps.whole == nil:
		return nil
	case kind == exported.Counter:
		return metricdata.Sum[int64]{DataPoints: ps.whole, Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
	}
	return metricdata.Gauge[int64]{DataPoints: ps.whole}
}

func histogram(s *panel.Status, attributes attribute.Set, start time.Time) metricdata.HistogramDataPoint[float64] {
	const room = 16
	h := metricdata.HistogramDataPoint[float64]{
		Attributes: attributes, StartTime: start, Time: s.Time, Count: s.LatencyTotal.Count, Sum: s.LatencyTotal.Seconds,
		Bounds: make([]float64, 0, room), BucketCounts: make([]uint64, 0, room),
	}
	var below uint64
	for bound, upTo := range s.LatencyTotal.Buckets() {
		h.Bounds, h.BucketCounts = append(h.Bounds, bound.Seconds()), append(h.BucketCounts, upTo-below)
		below = upTo
	}
	h.BucketCounts = append(h.BucketCounts, h.Count-below)
	return h
}
