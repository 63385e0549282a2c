// Package panelprom exports a panel's breakers to Prometheus, through a registry
// with [NewCollector] or by themselves with [Handler]. The metrics' names begin
// with breakerpanel_, and each series has the label breaker. docs/operations.md
// lists them, and the folder monitoring has alert rules and a Grafana dashboard.
//
// Calls pay nothing for it: the panel is read when it is scraped.
package panelprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/breakerpanel/breakerpanel/internal/exported"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

const prefix = "breakerpanel_"

type collector struct {
	panel    *panel.Panel
	families []*family
}

// NewCollector returns a collector of the panel's enabled breakers. To register
// those of several panels, tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(p *panel.Panel) prometheus.Collector {
	c := &collector{panel: p}
	for i := range exported.Metrics {
		c.families = append(c.families, newFamily(&exported.Metrics[i]))
	}
	return c
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range c.families {
		ch <- f.desc
	}
}

// Collect sends series in the order of their labels. The registry sorts them,
// which is several times quicker when they come sorted.
func (c *collector) Collect(ch chan<- prometheus.Metric) {
	labelName := new(exported.BreakerLabel)
	for s := range c.panel.StatusesByID() {
		id := &dto.LabelPair{Name: labelName, Value: new(idtext.Encode(s.ID))}
		for _, f := range c.families {
			for i, value := range f.Series(s) {
				switch f.Kind {
				case exported.Histogram:
					ch <- &histogram{f.series(id, i), s.LatencyTotal}
				case exported.Counter:
					ch <- &counter{f.series(id, i), counterOf(value)}
				default:
					ch <- &gauge{f.series(id, i), gaugeOf(value)}
				}
			}
		}
	}
}
