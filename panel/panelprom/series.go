package panelprom

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/breakerpanel/breakerpanel/internal/exported"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/panel"
)

// The metrics here stand in for prometheus.NewConstMetric, which builds every
// label anew for every series. These share their labels, and one message for the value 0, which most have.

// family is a metric with its labels made ready.
type family struct {
	*exported.Metric
	desc   *prometheus.Desc
	values []*dto.LabelPair
}

func newFamily(m *exported.Metric) *family {
	f, labels := &family{Metric: m}, []string{exported.BreakerLabel}
	if m.Label != "" {
		labels = append(labels, m.Label)
	}
	for _, value := range m.Values {
		f.values = append(f.values, &dto.LabelPair{Name: new(m.Label), Value: &value})
	}
	f.desc = prometheus.NewDesc(prefix+m.Prometheus, m.Help, labels, nil)
	return f
}

func (f *family) series(id *dto.LabelPair, value int) series {
	s := series{desc: f.desc, pairs: [2]*dto.LabelPair{id}}
	if f.values != nil {
		s.pairs[1] = f.values[value]
	}
	return s
}

type series struct {
	desc  *prometheus.Desc
	pairs [2]*dto.LabelPair
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) labels() []*dto.LabelPair {
	if s.pairs[1] == nil {
		return slices.Clip(s.pairs[:1])
	}
	return s.pairs[:]
}

type gauge struct {
	series
	message *dto.Gauge
}

var zeroGauge, zeroCounter = &dto.Gauge{Value: new(0.0)}, &dto.Counter{Value: new(0.0)}

func gaugeOf(value float64) *dto.Gauge {
	if value == 0 {
		return zeroGauge
	}
	return &dto.Gauge{Value: new(value)}
}

func (g *gauge) Write(m *dto.Metric) error {
	m.Label, m.Gauge = g.labels(), g.message
	return nil
}

type counter struct {
	series
	message *dto.Counter
}

func counterOf(value float64) *dto.Counter {
	if value == 0 {
		return zeroCounter
	}
	return &dto.Counter{Value: new(value)}
}

func (c *counter) Write(m *dto.Metric) error {
	m.Label, m.Counter = c.labels(), c.message
	return nil
}

type histogram struct {
	series
	durations panel.Histogram
}

func (h *histogram) Write(m *dto.Metric) error {
	type bucket struct {
		message dto.Bucket
		bound   float64
		count   uint64
	}
	block, buckets := make([]bucket, len(metrics.Bounds)), make([]*dto.Bucket, 0, len(metrics.Bounds))
	for bound, count := range h.durations.Buckets() {
		b := &block[len(buckets)]
		b.bound, b.count = bound.Seconds(), count
		b.message.UpperBound, b.message.CumulativeCount = &b.bound, &b.count
		buckets = append(buckets, &b.message)
	}
	m.Label = h.labels()
	m.Histogram = &dto.Histogram{SampleCount: &h.durations.Count, SampleSum: &h.durations.Seconds, Bucket: buckets}
	return nil
}
