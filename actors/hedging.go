package actors

import (
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/hedge"
	"github.com/breakerpanel/breakerpanel/internal/limit"
)

// setHedgeDelay tells callers when to ask for a hedge.
func (a *breakerActor) setHedgeDelay() {
	if a.policy.HedgeBudget == 0 {
		a.hedging = nil
		a.ref.HedgeDelay.Store(0)
		return
	}
	if a.hedging == nil {
		a.hedging = new(hedge.Planner)
	}
	a.hedging.Budget = a.policy.HedgeBudget / 100
	delay := a.hedging.Delay()
	if a.policy.HedgeDelay != conf.Auto {
		delay = a.policy.HedgeDelay
	}
	a.ref.HedgeDelay.Store(int64(delay))
}

// spendHedge grants a hedge if the dependency has room for it, and so has the budget.
func (a *breakerActor) spendHedge() bool {
	a.wake()
	// Losers that never return must not pile up unseen behind calls that succeed.
	if a.hedging == nil || a.state != circuit.Closed || a.tuning.Limit != 0 || a.ref.Abandoned.Load() >= limit.ManyAbandoned/2 {
		return false
	}
	return a.hedging.Spend(a.stats.counts.Admitted(), a.stats.calls.PerSecond(a.now-a.stats.born, a.now-a.firstUseAt))
}
