// Package describe puts the status of a breaker in the words and figures that
// the admin handler and the fleet show.
package describe

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Summaries describes a panel's enabled breakers.
func Summaries(p *panel.Panel) []ops.Summary {
	enabled := Enabled(p.Statuses())
	all := make([]ops.Summary, len(enabled))
	for i, s := range enabled {
		all[i] = Summary(s)
	}
	return all
}

// Summary describes one breaker.
func Summary(s *panel.Status) ops.Summary {
	summary := ops.Summary{
		ID: idtext.Encode(s.ID), State: s.State, Force: forceOf(s), Cause: entered(s).Cause, Reason: reasonOf(s),
		Health: s.Health, HealthMillis: positiveMillis(s.Time.Sub(s.HealthSince)), ForcedByHand: s.ForcedByHand,
		AgeMillis: s.Time.Sub(s.Since).Milliseconds(),
		Totals:    ops.Counts(s.Totals), Rolling: ops.Counts(s.Rolling), Recent: ops.Counts(s.Recent), InFlight: s.InFlight,
		Throughput: s.Throughput, FailedThroughput: s.FailedThroughput,
		MedianMicros: MicrosUp(s.Latency.P50), P99Micros: MicrosUp(s.Latency.P99),
	}
	if s.State != panel.Closed {
		began, exact := OutageStart(s)
		summary.OutageMillis, summary.OutageLonger = s.Time.Sub(began).Milliseconds(), !exact
	} else if recovered := lastRecovery(s); !recovered.IsZero() {
		summary.RecoveredMillis = positiveMillis(s.Time.Sub(recovered))
	}
	SetNextProbe(&summary, s.NextProbe, s.Time)
	if !s.ForcedSince.IsZero() {
		summary.ForcedMillis = positiveMillis(s.Time.Sub(s.ForcedSince))
	}
	summary.HealthReason = healthReason(&summary)
	return summary
}

// SetNextProbe notes in a summary when its circuit lets a probe in, unless that time is zero.
func SetNextProbe(s *ops.Summary, next, now time.Time) {
	if next.After(now) {
		s.ProbeInMillis = positiveMillis(next.Sub(now))
	} else {
		s.ProbeDue = !next.IsZero()
	}
}

// positiveMillis is never 0, which readers take to mean that there is no such time.
func positiveMillis(d time.Duration) int64 { return max(d.Milliseconds(), 1) }

func forceOf(s *panel.Status) panel.Force {
	if s.Force == panel.ForceNone {
		return ""
	}
	return s.Force
}

// Enabled leaves out the breakers that calls bypass.
func Enabled(statuses []panel.Status) []*panel.Status {
	enabled := make([]*panel.Status, 0, len(statuses))
	for i := range statuses {
		if statuses[i].Settings.Enabled {
			enabled = append(enabled, &statuses[i])
		}
	}
	return enabled
}

// MicrosUp rounds up, and so gives 0 only for 0, which readers take to mean
// that no call was timed.
func MicrosUp(d time.Duration) int64 { return (d + time.Microsecond - 1).Microseconds() }
