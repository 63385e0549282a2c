package actors

import (
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/health"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// verdict is a breaker's health, and since when it has held.
type verdict struct {
	health health.Health
	since  time.Time
	// freshStart has the counts at the last reset or end of rejections, if there was one.
	freshStart *metrics.Counts
}

// recentCounts are those of the window that came after the last fresh start.
func (a *breakerActor) recentCounts() metrics.Counts {
	recent := a.stats.recentSum().counts
	if a.verdict.freshStart != nil {
		for i, count := range a.stats.counts.Since(a.verdict.freshStart) {
			recent[i] = min(recent[i], count)
		}
	}
	return recent
}

// judge brings the verdict up to date. A change came no sooner than earliest.
func (a *breakerActor) judge(earliest time.Duration) {
	recent := a.recentCounts()
	h := health.Judge(health.Facts{
		State: a.state, ForcedClosed: a.force() == conf.ForceClosed, HasAdaptiveLimit: a.tuning.Reason != "",
		WasFailing: a.verdict.health == health.Failing,
		Successes:  recent.Calls(outcome.Success), Failures: recent[outcome.Failure] + recent[outcome.Timeout], Shed: recent[outcome.Shed],
	})
	switch was := a.verdict.health; {
	case h == was, h.Rejects() && was.Rejects(): // A probe does not begin a new outage.
	case h == health.Healthy: // If the actor slept, the trouble ended as it left the window.
		a.verdict.since = time.Now().Add(-max(a.now-earliest-a.policy.Window, 0))
	default:
		a.verdict.since = time.Now().Add(-min(a.now-earliest, maxTick))
	}
	a.verdict.health = h
}
