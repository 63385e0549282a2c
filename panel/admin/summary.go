package admin

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Summary is what an instance tells the fleet about one breaker. It is made to
// be sent as JSON, and holds no error text and no reading of a clock.
type Summary struct {
	// ID is valid UTF-8: an id that is not is written as a quoted Go string.
	ID    string      `json:"id"`
	State panel.State `json:"state"`
	// Force is empty when there is none.
	Force panel.Force `json:"force,omitempty"`
	// Cause is what led to State. It is empty before the first transition.
	Cause panel.Cause `json:"cause,omitempty"`
	// AgeMillis is how long State has lasted.
	AgeMillis int64 `json:"ageMillis"`
	// Reason says in words why the circuit is not closed, or is forced.
	Reason string `json:"reason,omitempty"`
	// OutageMillis is how long ago the circuit was last closed: failed probes do
	// not restart it. With OutageLonger it is a lower bound.
	OutageMillis int64 `json:"outageMillis,omitempty"`
	OutageLonger bool  `json:"outageLonger,omitempty"`
	// ProbeInMillis is how long until an open circuit turns half-open.
	ProbeInMillis int64 `json:"probeInMillis,omitempty"`
	// Totals are since the start, and Rolling covers the breaker's window.
	Totals   Counts `json:"totals"`
	Rolling  Counts `json:"rolling,omitzero"`
	InFlight int    `json:"inFlight,omitempty"`
	// Throughput is a one-minute average of calls a second.
	Throughput   float64 `json:"throughput,omitempty"`
	MedianMicros int64   `json:"medianMicros,omitempty"`
	P99Micros    int64   `json:"p99Micros,omitempty"`
}

// Counts are [panel.Totals] with their names in JSON.
type Counts struct {
	Successes uint64 `json:"successes"`
	Failures  uint64 `json:"failures"`
	Timeouts  uint64 `json:"timeouts"`
	Ignored   uint64 `json:"ignored"`
	Rejected  uint64 `json:"rejected"`
	Shed      uint64 `json:"shed"`
}

func (c *Counts) add(other Counts) {
	c.Successes += other.Successes
	c.Failures += other.Failures
	c.Timeouts += other.Timeouts
	c.Ignored += other.Ignored
	c.Rejected += other.Rejected
	c.Shed += other.Shed
}

// Summaries describes a panel's enabled breakers, for a [Fleet] to send.
func Summaries(p *panel.Panel) []Summary {
	enabled := enabledOf(p.Statuses())
	all := make([]Summary, len(enabled))
	for i, s := range enabled {
		all[i] = summarise(s)
	}
	return all
}

func summarise(s *panel.Status) Summary {
	summary := Summary{
		ID: idtext.Encode(s.ID), State: s.State, Force: forceOf(s), Cause: entered(s).Cause, Reason: reason(s),
		AgeMillis: s.Time.Sub(s.Since).Milliseconds(),
		Totals:    Counts(s.Totals), Rolling: Counts(s.Rolling), InFlight: s.InFlight,
		Throughput:   s.Throughput,
		MedianMicros: microsUp(s.Latency.P50), P99Micros: microsUp(s.Latency.P99),
	}
	if s.State != panel.Closed {
		began, exact := outageStart(s)
		summary.OutageMillis, summary.OutageLonger = s.Time.Sub(began).Milliseconds(), !exact
	}
	if !s.NextProbe.IsZero() {
		summary.ProbeInMillis = max(s.NextProbe.Sub(s.Time), time.Millisecond).Milliseconds()
	}
	return summary
}

func forceOf(s *panel.Status) panel.Force {
	if s.Force == panel.ForceNone {
		return ""
	}
	return s.Force
}
