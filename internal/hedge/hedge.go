// Package hedge decides when a slow call gets a second attempt, and how many may.
// It is pure: it has no clock, and starts nothing.
package hedge

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	// leastKnown is how many successes it takes to tell a slow call from a usual one.
	leastKnown = 20
	// slowKnown is how many of the slowest calls the delay should rest on.
	slowKnown = 25
	// leastSaved is how many hedges can be saved up, however few the calls.
	leastSaved = 10
)

// Planner is the state of one breaker's hedging.
type Planner struct {
	// Budget is the most hedges as a share of calls, from 0 to 1.
	Budget float64

	// The latencies are kept by count and not by time, so that a quiet breaker has enough of them.
	recent, older metrics.Histogram

	credit float64
	calls  uint64 // that have earned their credit
}

// Add notes calls that have ended.
func (p *Planner) Add(samples []metrics.Sample) {
	for _, s := range samples {
		if s.Outcome == outcome.Success {
			p.recent.Add(int64(s.Took), uint64(s.Weight))
		}
	}
}

// Delay picks the slowest calls, or returns 0 if too few are known.
func (p *Planner) Delay() time.Duration {
	var all metrics.Histogram
	all.Merge(&p.older)
	if all.Merge(&p.recent); float64(p.recent.Count()) >= max(slowKnown/p.Budget, 10*leastKnown) {
		p.older, p.recent = p.recent, metrics.Histogram{}
	}
	if all.Count() < leastKnown {
		return 0
	}
	slowest := func(share float64) time.Duration { return time.Duration(all.Quantile(max(1-share, .5))) }
	// The margins keep calls that all take the same time from using up the budget.
	delay := slowest(.8*p.Budget) * 11 / 10
	// If more calls are very slow than the budget covers, it is still best to hedge them early.
	return min(delay, 2*slowest(2*p.Budget+.02)) + time.Millisecond
}

// Spend takes one hedge from the budget, if the calls so far have earned any of it.
// Little more than a second's worth is saved up, so a sudden slowdown brings no flood.
func (p *Planner) Spend(calls uint64, perSecond float64) bool {
	if calls > p.calls {
		p.credit, p.calls = min(p.credit+p.Budget*float64(calls-p.calls), max(leastSaved, p.Budget*perSecond)), calls
	}
	if p.credit <= 0 {
		return false
	}
	p.credit--
	return true
}
