// Package panelprom exports a panel's breakers to Prometheus.
package panelprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

type collector struct {
	panel *panel.Panel
	state *prometheus.Desc
}

// NewCollector returns a collector that reads the panel at each scrape.
func NewCollector(p *panel.Panel) prometheus.Collector {
	return &collector{p, prometheus.NewDesc("breakerpanel_state", "1 for the state that the breaker is in, otherwise 0.", []string{"breaker", "state"}, nil)}
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) { ch <- c.state }

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	for _, s := range c.panel.Statuses() {
		for _, state := range []panel.State{panel.Closed, panel.Open, panel.HalfOpen} {
			var value float64
			if state == s.State {
				value = 1
			}
			ch <- prometheus.MustNewConstMetric(c.state, prometheus.GaugeValue, value, idtext.Encode(s.ID), state.String())
		}
	}
}
