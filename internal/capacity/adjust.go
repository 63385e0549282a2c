package capacity

import (
	"math"
)

// target is the latency that the limit aims at.
func (c *Controller) target(v reading) float64 {
	usual := c.usual.latency
	return max(min(max(headroom*usual, usual+noticeable(v)/20), v.timeout/3), 1.15*usual)
}

// noticeable is the least rise in latency that is worth acting on.
func noticeable(v reading) float64 { return min(v.timeout/20, .1) }

// isClear reports whether a reading is so far from the target that its noise does not matter.
func (c *Controller) isClear(v reading) bool {
	if c.first != nil {
		lastedLong := float64(c.round.successes) > 10*c.limit
		return v.latency > 10*c.target(v) || v.latency > 3*c.target(v) && (c.isStarved(v) || lastedLong)
	}
	return math.Abs(math.Log(v.cost()/c.target(v))) > 4*v.noise
}

// adjust moves the limit towards the target latency.
func (c *Controller) adjust(v reading, l Load) {
	saturated, usualBefore := c.saturated, c.usual.latency
	if c.saturated = false; !v.missed { // Timeouts say nothing of how long a call needs.
		c.slowest = v.slowest
	}
	// One low reading is not enough: after many calls start at once, the quickest end first.
	if low := v.latency * math.Exp(2*v.noise); c.restore != 0 {
		c.usual.latency = min(c.usual.latency, low)
	} else if 10*c.round.misses <= c.round.successes {
		c.usual.latency = min(c.usual.latency, max(low, c.last.latency))
	}
	c.usual.hints = min(c.usual.hints, v.hints+.15)
	if c.first != nil {
		if v.latency < c.target(v) { // Whatever older calls still run are in no queue.
			c.longCalls = max(c.longCalls, float64(l.Older)-beyondChance(c.usual.busy))
		}
		c.judgeFirst(v)
		return
	}
	// Slots that very long calls hold are not part of busy, and are left as they are.
	busy := max(min(max(v.busy, c.pace.perSecond(l.Now)*v.latency*(1-v.hints)), c.limit), 1)
	change := min(max(c.target(v)/v.cost(), .5), 2)
	if math.Abs(math.Log(change)) < 3*v.noise {
		change = math.Sqrt(change) // It may be chance.
	}
	if c.calmRounds++; v.cost() > min(1.2*c.usual.latency, v.timeout/3) || c.restore != 0 {
		c.calmRounds = 0
	}
	if c.unevenRounds++; v.spread < .7*c.usual.spread || v.spread > 3*c.usual.spread || !saturated {
		c.unevenRounds = 0
	}
	switch {
	case c.restore != 0:
		if !c.isSharedQueue(v) {
			c.usual.latency = max(c.usual.latency, min(v.latency, v.timeout/4)/1.25)
		}
		c.limit += max(c.restore-c.limit, 0) * min(c.usual.latency/usualBefore, 2)
		if c.restore, c.untilCheck = 0, 2; c.usual.latency > .9*usualBefore {
			c.checkEvery = min(2*c.checkEvery, 1000)
			c.untilCheck = c.checkEvery
		}
	case c.calmRounds >= 3 || c.calmRounds > 0 && (c.ramping || 3*busy < c.limit):
		if c.fromLimit = 0; saturated {
			c.limit += max(busy, c.usual.busy, min(c.limit, leastRamp)/2)
		}
		return
	case saturated && c.untilCheck <= 0 && change > .8 && busy >= 4:
		c.restore, c.limit, c.fromLimit = c.limit, c.limit-.6*busy, 0
	case change >= 1:
		if saturated {
			c.limit += max(max(busy, c.usual.busy)*(change-1), .1)
		}
		if c.limit > c.fromLimit || change > 1.2 {
			c.fromLimit = 0
		}
	case !saturated && v.cost() < 1.25*c.regrowth.ownLatency:
		// The target is low because the timeout is near, but a cut would not lower the latency.
	case c.fromLimit != 0 && c.fromLimit-c.limit >= .45*c.from.busy && !c.cutsHelped(v):
	default:
		if !saturated {
			c.limit = min(c.limit, max(float64(l.Running), busy))
		}
		if c.fromLimit == 0 {
			c.from, c.from.busy, c.fromLimit = v, busy, c.limit
		}
		cut := c.limit - busy*(1-change)
		if c.refusesWithNoQueue(v) {
			cut = max(cut, min(v.busy, .95*c.limit))
		}
		c.limit = cut
	}
	if c.reason == "" && change < 1 {
		c.reason = latencyRose(c.usual.latency, v.latency)
	}
	c.limit, c.ramping = max(c.limit, .5), c.ramping && change >= 1
	c.untilCheck--
}

// cutsHelped reports whether the cuts since c.from have lowered latency. If not, it undoes them.
func (c *Controller) cutsHelped(v reading) bool {
	from, fromLimit := c.from, c.fromLimit
	c.fromLimit = 0
	if cut := max(1-(fromLimit-c.limit)/from.busy, .25); v.cost() < from.cost()*math.Pow(cut, .6) || v.missed {
		c.helped = true
		return true
	}
	if v.latency > v.timeout/4 && c.limit > max(c.usual.busy, 1) {
		// Other clients may be filling the queue. If each of them made room for
		// itself, all would time out.
		return true
	}
	if c.isSharedQueue(v) {
		c.usual.latency, c.limit = max(c.usual.latency, v.latency/headroom), (c.limit+fromLimit)/2
		return false
	}
	c.usual.latency, c.usual.hints, c.untilCheck = v.latency, v.hints, min(c.untilCheck, 5)
	c.regrowth.failures, c.regrowth.notBefore = 0, 0
	c.limit = fromLimit + from.busy*(min(c.target(v)/from.latency, 2)-1)
	return false
}

// isSharedQueue reports whether a latency that our cuts do not lower comes from a queue
// that other clients keep filled. Calls that wait in one take more nearly the same time
// than usual. While we still get about our usual share, the limit then stays where it is:
// if every client took that latency for the usual one and aimed above it, it would keep rising.
func (c *Controller) isSharedQueue(v reading) bool {
	return c.climbed && v.spread < .8*c.usual.spread && v.goodput > .7*c.usual.goodput
}

// estimateInShadow shows the limit of shadow mode, for as long as the backlog grows.
func (c *Controller) estimateInShadow(v reading, l Load) {
	if c.round.misses == 0 { // Timeouts hide what the dependency could serve.
		c.limit = max(v.goodput*c.target(v), 1)
	}
	if v.cost() < 2*c.usual.latency || !v.missed && v.newHints == 0 && float64(l.Running) <= c.lastRunning {
		c.Lift()
	}
}
