package actors

import (
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// leastToHedge is how many successes it takes to tell a slow call from a usual one.
const leastToHedge = 20

// hedgeBudget earns a share of a hedge with each call.
type hedgeBudget struct {
	credit float64
	calls  uint64 // that have earned theirs
}

// setHedgeDelay tells callers when to ask for a hedge.
func (a *breakerActor) setHedgeDelay() {
	delay := a.policy.HedgeDelay
	switch {
	case a.policy.HedgeBudget == 0:
		delay = 0
	case delay == conf.Auto:
		delay = hedgeDelay(a.stats.successes(), a.policy.HedgeBudget/100)
	}
	a.ref.HedgeDelay.Store(int64(delay))
}

// hedgeDelay picks the slowest calls, or returns 0 if too few are known.
func hedgeDelay(successes *metrics.Histogram, budget float64) time.Duration {
	if successes.Count() < leastToHedge {
		return 0
	}
	slowest := func(share float64) time.Duration { return time.Duration(successes.Quantile(max(1-share, .5))) }
	// The margins keep calls that all take the same time from using up the budget.
	delay := slowest(.8*budget)*11/10 + time.Millisecond
	// If more calls are very slow than the budget covers, it is still best to hedge them early.
	return min(delay, 2*slowest(2*budget+.02)+time.Millisecond)
}

// spendHedge grants a hedge if the dependency has room for it, and so has the budget.
func (a *breakerActor) spendHedge() bool {
	a.wake()
	calls, share := a.stats.counts.Admitted(), a.policy.HedgeBudget/100
	recent := a.stats.recentSum().counts
	// Credit that is saved up is soon capped, so that a sudden slowdown brings no flood of hedges.
	mostSaved := max(10, share*float64(recent.Admitted())/max(a.policy.Window.Seconds(), 1))
	a.hedges = hedgeBudget{min(a.hedges.credit+share*max(float64(calls)-float64(a.hedges.calls), 0), mostSaved), max(calls, a.hedges.calls)}
	// Losers that never return must not pile up unseen behind calls that succeed.
	if a.hedges.credit <= 0 || a.state != circuit.Closed || a.tuning.Limit != 0 || a.ref.Abandoned.Load() >= limit.ManyAbandoned/2 {
		return false
	}
	a.hedges.credit--
	return true
}
