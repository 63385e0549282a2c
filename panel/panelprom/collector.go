// Package panelprom exports a panel's breakers to Prometheus. Each series has
// the label breaker:
//
//	breakerpanel_state{state}                1 for the state that it is in, otherwise 0
//	breakerpanel_forced{force}               1, and there only while it is forced
//	breakerpanel_calls_total{outcome}        calls by outcome
//	breakerpanel_transitions_total{to}       transitions, so that a short trip shows
//	breakerpanel_calls_in_flight             calls running, abandoned ones included
//	breakerpanel_concurrency_limit           the fixed or adaptive limit, and there only while there is one
//	breakerpanel_call_duration_seconds       a histogram of the calls that ran
//
// Calls pay nothing for it: the panel is read when it is scraped.
package panelprom

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

type collector struct {
	panel                                                        *panel.Panel
	outcomes                                                     []panel.Outcome // sorted by name
	state, forced, calls, transitions, inFlight, limit, duration *family
}

// NewCollector returns a collector of the panel's enabled breakers. To register
// those of several panels, tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(p *panel.Panel) prometheus.Collector {
	outcomes := slices.SortedFunc(slices.Values(panel.Outcomes()), func(a, b panel.Outcome) int { return strings.Compare(a.String(), b.String()) })
	var outcomeNames []string
	for _, o := range outcomes {
		outcomeNames = append(outcomeNames, o.String())
	}
	return &collector{
		panel: p, outcomes: outcomes,
		state: newFamily("state", "1 for the state that the circuit is in, otherwise 0.",
			"state", "closed", "half-open", "open"),
		forced: newFamily("forced", "1 while the circuit is forced open or closed; otherwise absent.",
			"force", "closed", "open"),
		calls: newFamily("calls_total", "Calls that have ended, by outcome.",
			"outcome", outcomeNames...),
		transitions: newFamily("transitions_total", "Transitions of the circuit, by the state that they led to.",
			"to", "closed", "half-open", "open"),
		inFlight: newFamily("calls_in_flight", "Calls that are running, abandoned ones included.", ""),
		limit:    newFamily("concurrency_limit", "The fixed or adaptive limit on concurrent calls; absent while there is none.", ""),
		duration: newFamily("call_duration_seconds", "How long successes, failures and timeouts took.", ""),
	}
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range []*family{c.state, c.forced, c.calls, c.transitions, c.inFlight, c.limit, c.duration} {
		ch <- f.desc
	}
}

// Collect sends series in the order of their labels. The registry sorts them,
// which is several times quicker when they come sorted.
func (c *collector) Collect(ch chan<- prometheus.Metric) {
	type labelled struct {
		id string
		*panel.Status
	}
	statuses := c.panel.Statuses()
	breakers := make([]labelled, 0, len(statuses))
	for i := range statuses {
		if s := &statuses[i]; s.Settings.Enabled {
			breakers = append(breakers, labelled{idtext.Encode(s.ID), s})
		}
	}
	slices.SortFunc(breakers, func(a, b labelled) int { return strings.Compare(a.id, b.id) })

	labelName := new(breakerLabel)
	for _, b := range breakers {
		id := &dto.LabelPair{Name: labelName, Value: new(b.id)}
		for i, state := range []panel.State{panel.Closed, panel.HalfOpen, panel.Open} {
			var isIn float64
			if b.State == state {
				isIn = 1
			}
			ch <- &gauge{series: c.state.series(id, i), value: isIn}
			ch <- &counter{series: c.transitions.series(id, i), value: float64(b.Transitions[state])}
		}
		if i := slices.Index([]panel.Force{panel.ForceClosed, panel.ForceOpen}, b.Force); i >= 0 {
			ch <- &gauge{series: c.forced.series(id, i), value: 1}
		}
		for i, o := range c.outcomes {
			ch <- &counter{series: c.calls.series(id, i), value: float64(b.Totals.Of(o))}
		}
		ch <- &gauge{series: c.inFlight.series(id, 0), value: float64(b.InFlight)}
		if b.Limit > 0 {
			ch <- &gauge{series: c.limit.series(id, 0), value: float64(b.Limit)}
		}
		if b.Settings.Latency {
			ch <- &histogram{series: c.duration.series(id, 0), durations: &b.LatencyTotal}
		}
	}
}
