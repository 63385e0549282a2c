package capacity

import (
	"fmt"
	"math"
)

// watch ends a round that had no limit. If it finds no backlog, it learns what is usual.
func (c *Controller) watch(v reading, l Load) {
	if usual := &c.usual; usual.latency == 0 {
		// Only the quickest of the first calls have ended.
		usual.latency, usual.goodput, usual.busy, c.usualRunning = headroom*v.latency, v.goodput, v.busy, min(float64(l.Running), 2*v.busy)
		usual.timeLeft, usual.leastTime, usual.spread, c.recentLatency = v.timeLeft, v.leastTime, v.spread, v.latency
	}
	if c.limitBacklog(v, l) {
		return
	}
	c.recentLatency *= math.Pow(v.latency/c.recentLatency, .25)
	switch excess := c.excess(l); {
	case !c.isRaised(v, excess):
		c.plateau = nil
	case !c.isOnPlateau(v, excess):
		c.plateau = &plateau{v.latency, v.noise, v.goodput, excess}
	}
	slow := c.isSlow(v)
	if !slow || !c.isCrowded(l) || float64(l.Running) < 1.15*c.lastRunning {
		c.learn(v, l)
	}
	if !slow {
		c.cancelTimeout.seconds = 0
	}
}

// excess is how many more calls than usual are running.
func (c *Controller) excess(l Load) float64 { return float64(l.Running) - c.usualRunning }

func (c *Controller) isCrowded(l Load) bool { return c.excess(l) > c.usual.busy+4 }

func (c *Controller) isSlow(v reading) bool {
	return v.latency > c.farAboveUsual(v) || v.latency > max(v.timeout/4, headroom*c.usual.latency)
}

// farAboveUsual is the latency that counts as slow, however long the timeout is.
func (c *Controller) farAboveUsual(v reading) float64 {
	return max(3*c.usual.latency, c.usual.latency+noticeable(v))
}

// limitBacklog sets a limit if v shows a backlog, and reports whether it has.
func (c *Controller) limitBacklog(v reading, l Load) bool {
	usual, excess, crowded, slow := c.usual, c.excess(l), c.isCrowded(l), c.isSlow(v)
	queueing := c.isQueueing(v, excess)
	reached, climbing := c.round.climb(2 * usual.latency)
	if climbing = climbing && crowded && reached > c.farAboveUsual(v); climbing {
		v.latency, slow, queueing = reached, true, true
	}
	reason := latencyRose(usual.latency, v.latency)
	missing := c.round.misses >= leastAnswers && float64(c.round.misses) >= beyondChance(float64(c.round.successes)/2)
	// Behind a pool of connections the backlog is out of sight, but calls come with less time left.
	late := c.round.misses > 0 && v.timeLeft < .7*usual.timeLeft
	shortOfCPU := 2*c.round.waitedForCPU > c.round.successes+c.round.misses
	switch {
	case crowded && slow && (queueing || missing || late), shortOfCPU && v.latency > 3*usual.latency:
	case v.saysOverloaded() && l.Running >= 4:
		reason = fmt.Sprintf("%.0f%% of answers said that it is overloaded", 100*v.hints)
	default:
		return false
	}
	running := max(excess+usual.busy, v.busy, 2)
	limit := min(c.limitFor(v), running/2)
	if c.refusesWithNoQueue(v) {
		limit = max(limit, .85*v.busy)
	}
	// Latency that has crept up may be drifting for another reason, however high it is.
	gradual := math.Log(v.latency/c.recentLatency) < .3+2*v.noise && running < beyondChance(2*v.busy)
	// So may latency that has jumped, if few calls have piled up and the timeout is far off.
	// In a first-come queue, calls would also take more nearly the same time than usual.
	slight := running < beyondChance(1.3*v.busy) && v.latency < v.timeout/3 && v.spread >= .55*usual.spread
	gentle := (queueing || late) && !missing && !climbing && (gradual || slight)
	if gentle {
		limit = running / 2 // There may be no backlog, and there is time to find out.
	}
	sure := missing || climbing || queueing && excess > 2.2*c.plateau.excess
	c.begin(limit, v, l)
	if gentle && (gradual || !c.isNarrow(v)) {
		c.first.latency = min(v.latency, c.last.latency) // This round may have been slow by chance.
	}
	c.sure, c.gentle, c.climbed = sure, gentle, climbing
	c.longCalls = max(c.usualRunning-beyondChance(usual.busy), 0)
	c.reason, c.backlog, c.drainTime, c.helped = reason, running, running/v.goodput, l.Shadow
	return true
}

// refusesWithNoQueue reports whether the dependency refused some calls, and served the others as
// quickly as usual. It has room for that many, so a much lower limit would leave it partly idle.
func (c *Controller) refusesWithNoQueue(v reading) bool {
	return v.newHints > 0 && v.latency < 1.2*c.usual.latency
}

// limitFor is the limit at which the goodput of v would come with the target latency.
func (c *Controller) limitFor(v reading) float64 { return max(v.goodput*c.target(v), 1.2*c.usual.busy) }

func beyondChance(calls float64) float64 { return calls + 2*math.Sqrt(calls) }

// learn moves what is usual towards a reading.
func (c *Controller) learn(v reading, l Load) {
	usual, share := &c.usual, 1-math.Exp(-(l.Now-c.round.opens).Seconds()/memory)
	if v.latency < usual.latency {
		share = max(share, .1)
	}
	usual.latency *= math.Pow(v.latency/usual.latency, share)
	usual.goodput += (v.goodput - usual.goodput) * share
	usual.timeLeft += (v.timeLeft - usual.timeLeft) * share
	usual.spread += (v.spread - usual.spread) * share
	usual.hints += (v.hints - usual.hints) * share
	if v.latency < 2*usual.latency {
		// When calls are slow, those with little time are missing from the successes.
		usual.leastTime = min(v.leastTime, usual.leastTime+(v.leastTime-usual.leastTime)*share)
		share = max(share, .05)
	}
	c.usualRunning += (float64(l.Running) - c.usualRunning) * share
	usual.busy += (v.busy - usual.busy) * share
}
