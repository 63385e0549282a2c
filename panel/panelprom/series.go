package panelprom

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/breakerpanel/breakerpanel/panel"
)

// The metrics here stand in for prometheus.NewConstMetric, which builds every
// label anew for every series. These share their labels and take one allocation.

const breakerLabel = "breaker"

// family is a metric with the label breaker and at most one more, whose name
// must sort after it.
type family struct {
	desc   *prometheus.Desc
	values []*dto.LabelPair
}

func newFamily(name, help, label string, values ...string) *family {
	f, labels := new(family), []string{breakerLabel}
	if label != "" {
		labels = append(labels, label)
	}
	for _, value := range values {
		f.values = append(f.values, &dto.LabelPair{Name: &label, Value: &value})
	}
	f.desc = prometheus.NewDesc("breakerpanel_"+name, help, labels, nil)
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
	value   float64
	message dto.Gauge
}

func (g *gauge) Write(m *dto.Metric) error {
	g.message.Value = &g.value
	m.Label, m.Gauge = g.labels(), &g.message
	return nil
}

type counter struct {
	series
	value   float64
	message dto.Counter
}

func (c *counter) Write(m *dto.Metric) error {
	c.message.Value = &c.value
	m.Label, m.Counter = c.labels(), &c.message
	return nil
}

type histogram struct {
	series
	durations *panel.Histogram
}

func (h *histogram) Write(m *dto.Metric) error {
	type bucket struct {
		message dto.Bucket
		bound   float64
		count   uint64
	}
	var n int
	for range h.durations.Buckets() {
		n++
	}
	block, buckets := make([]bucket, n), make([]*dto.Bucket, 0, n)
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
