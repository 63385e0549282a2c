// Package panelotel shows a panel's breakers in OpenTelemetry: in traces through
// [WithTracing], and in metrics through [NewProducer]. Each point has the attribute breaker:
//
//	breakerpanel.state {state}        1 for the state that it is in, otherwise 0
//	breakerpanel.forced {force}       1, and there only while it is forced
//	breakerpanel.calls {outcome}      calls by outcome
//	breakerpanel.transitions {to}     transitions, so that a short trip shows
//	breakerpanel.calls.in_flight      calls running, abandoned ones included
//	breakerpanel.concurrency.limit    the fixed or adaptive limit, and there only while there is one
//	breakerpanel.call.duration        a histogram of the calls that ran, in seconds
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

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

const scope = "github.com/breakerpanel/breakerpanel/panel/panelotel"

type producer struct {
	panel *panel.Panel

	mu      sync.Mutex
	last    time.Time // when the last collection began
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
	now, statuses := time.Now(), p.panel.Statuses()
	origins := make(map[string]origin, len(statuses))
	var all points
	for i := range statuses {
		s := &statuses[i]
		o, known := p.origins[s.ID]
		if !known || o.firstUse != 0 && o.firstUse != s.FirstUse {
			o.start = p.last
		}
		origins[s.ID] = origin{o.start, s.FirstUse}
		if s.Settings.Enabled {
			all.add(s, o.start)
		}
	}
	p.last, p.origins = now, origins
	if all.state == nil {
		return nil, nil
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: scope}, Metrics: all.metrics()}}, nil
}

type points struct {
	state, forced, calls, transitions, inFlight, limit []metricdata.DataPoint[int64]
	duration                                           []metricdata.HistogramDataPoint[float64]
}

func (ps *points) add(s *panel.Status, start time.Time) {
	id := attribute.String("breaker", idtext.Encode(s.ID))
	point := func(value uint64, attributes ...attribute.KeyValue) metricdata.DataPoint[int64] {
		return metricdata.DataPoint[int64]{Attributes: attribute.NewSet(attributes...), StartTime: start, Time: s.Time, Value: int64(value)}
	}
	for _, state := range []panel.State{panel.Closed, panel.Open, panel.HalfOpen} {
		var isIn uint64
		if s.State == state {
			isIn = 1
		}
		ps.state = append(ps.state, point(isIn, id, attribute.String("state", state.String())))
		ps.transitions = append(ps.transitions, point(s.Transitions[state], id, attribute.String("to", state.String())))
	}
	if s.Force != panel.ForceNone {
		ps.forced = append(ps.forced, point(1, id, attribute.String("force", string(s.Force))))
	}
	for _, o := range panel.Outcomes() {
		ps.calls = append(ps.calls, point(s.Totals.Of(o), id, attribute.String("outcome", o.String())))
	}
	inFlight := point(uint64(s.InFlight), id)
	ps.inFlight = append(ps.inFlight, inFlight)
	if s.Limit > 0 {
		ps.limit = append(ps.limit, point(uint64(s.Limit), id))
	}
	if s.Settings.Latency {
		ps.duration = append(ps.duration, histogram(s, inFlight.Attributes, start))
	}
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

func (ps *points) metrics() []metricdata.Metrics {
	var all []metricdata.Metrics
	add := func(name, unit, description string, size int, data metricdata.Aggregation) {
		if size > 0 { // Some backends refuse a metric without points.
			all = append(all, metricdata.Metrics{Name: "breakerpanel." + name, Unit: unit, Description: description, Data: data})
		}
	}
	gauge := func(name, unit, description string, points []metricdata.DataPoint[int64]) {
		add(name, unit, description, len(points), metricdata.Gauge[int64]{DataPoints: points})
	}
	counter := func(name, unit, description string, points []metricdata.DataPoint[int64]) {
		add(name, unit, description, len(points),
			metricdata.Sum[int64]{DataPoints: points, Temporality: metricdata.CumulativeTemporality, IsMonotonic: true})
	}
	gauge("state", "", "1 for the state that the circuit is in, otherwise 0.", ps.state)
	gauge("forced", "", "1 while the circuit is forced open or closed; otherwise absent.", ps.forced)
	counter("calls", "{call}", "Calls that have ended, by outcome.", ps.calls)
	counter("transitions", "{transition}", "Transitions of the circuit, by the state that they led to.", ps.transitions)
	gauge("calls.in_flight", "{call}", "Calls that are running, abandoned ones included.", ps.inFlight)
	gauge("concurrency.limit", "{call}", "The fixed or adaptive limit on concurrent calls; absent while there is none.", ps.limit)
	add("call.duration", "s", "How long successes, failures and timeouts took.", len(ps.duration),
		metricdata.Histogram[float64]{DataPoints: ps.duration, Temporality: metricdata.CumulativeTemporality})
	return all
}
