// Package exported is the one table of the metrics that Prometheus and OpenTelemetry are given.
package exported

import (
	"iter"

	"github.com/breakerpanel/breakerpanel/panel"
)

// BreakerLabel is on every series, with the breaker's id.
const BreakerLabel = "breaker"

// Kind is a metric's type.
type Kind uint8

// The kinds. Gauges and counters are whole numbers. A histogram is Status.LatencyTotal.
const (
	Gauge Kind = iota
	FractionalGauge
	Counter
	Histogram
)

// Metric is a row of the table.
type Metric struct {
	Kind Kind
	// Prometheus and OTel are its names, without the project's prefix. Unit is OpenTelemetry's.
	Prometheus, OTel, Unit, Help string
	// Label is a second label, if it has one, and Values are that label's. Prometheus
	// sorts both, so Label must sort after BreakerLabel, and Values are in order.
	Label  string
	Values []string
	// Read returns a breaker's series for Values[i], or for i = 0 if there is no Label.
	Read func(s *panel.Status, i int) (value float64, present bool)
}

// Series yields the series that a breaker has, each by its index in Values. One that is
// not enabled has none.
func (m *Metric) Series(s *panel.Status) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		if !s.Settings.Enabled {
			return
		}
		for i := range max(len(m.Values), 1) {
			if value, present := m.Read(s, i); present && !yield(i, value) {
				return
			}
		}
	}
}
