package capacity

import (
	"math"
	"time"
)

// regrowth tries far higher limits once calls have become much slower under a limit. The
// dependency may now have room for every call, as after a failover to a distant region.
// Rounds would take very long to find that, since so few calls end.
type regrowth struct {
	// healthy has the usual latency, the goodput and the timeout from before the limit.
	healthy reading
	// now is being measured, and before led to the latest step up.
	now, before period
	// added is what that step has added to the limit, or 0 once it has been judged.
	// factor is by how much it multiplied the calls in flight.
	added, factor float64
	// failures counts the steps in a row that did not help. The next one waits until notBefore.
	failures  int
	notBefore time.Duration
}

// regrow reports whether a step up is being tried. Nothing else moves the limit meanwhile.
func (c *Controller) regrow(l Load) bool {
	g := &c.regrowth
	g.now.noteLoad(l)
	switch {
	case g.added != 0:
		if g.now.isComplete() || g.now.slotTime > 2*g.factor*g.before.cost()*(g.now.good+1) {
			c.judgeStep(l)
		}
	case !c.mayBeHeldBack(l):
		g.now = periodFrom(max(l.Now, g.now.opens))
	case !g.now.isComplete():
	case g.now.latency() < min(2*g.healthy.latency, g.healthy.timeout/5), g.now.spread() < .5*c.usual.spread:
		g.now = periodFrom(l.Now) // Rounds can find the limit, or calls are waiting in a queue.
	case g.failures > 0 && g.now.latency() > 1.7*g.before.latency() && g.now.goodput() < .7*g.before.goodput():
		g.failures = 0 // The dependency has changed since the last step.
		c.stepUp(l)
	case l.Now >= g.notBefore:
		c.stepUp(l)
	default:
		g.now = periodFrom(l.Now)
	}
	return g.added != 0
}

// mayBeHeldBack reports whether a settled limit is turning calls away, while either far fewer
// calls end than used to, or latency is so near the timeout that rounds hardly raise the limit.
func (c *Controller) mayBeHeldBack(l Load) bool {
	if l.Shadow || c.first != nil || c.restore != 0 || c.hasLongCalls() || l.Now-c.saturatedAt >= seconds(c.lastTook) {
		return false
	}
	pace, healthy := c.pace.perSecond(l.Now), c.regrowth.healthy
	return pace > 0 && (pace < .6*healthy.goodput || c.last.latency > healthy.timeout/5)
}

// stepUp multiplies the limit, by less if a queue would then take calls near their timeout.
func (c *Controller) stepUp(l Load) {
	g := &c.regrowth
	if g.before, g.factor = g.now, 4; g.before.cost() > g.healthy.timeout/12 {
		g.factor = 2
	}
	g.added = math.Ceil(c.limit)*g.factor - c.limit
	c.limit, c.slowest = c.limit+g.added, g.factor*g.before.cost()*math.Exp(g.before.spread())
	// Until the added calls have had time to end, goodput is still that of the old limit.
	g.now = periodFrom(l.Now + seconds(g.before.latency()))
}

// judgeStep steps up again if calls took no longer. Otherwise it keeps the part of the step that raised goodput.
func (c *Controller) judgeStep(l Load) {
	g := &c.regrowth
	slower := g.now.cost() / g.before.cost()
	helped := slower < math.Sqrt(g.factor)
	if helped { // There was little or no queue before the step.
		c.acceptSlowdown(min(g.before.latency(), g.now.latency()))
		g.failures, c.fromLimit = 0, 0
	}
	if slower < 1.25 && (l.Queued > 0 || l.Refused) {
		c.stepUp(l)
		return
	}
	if helped {
		c.limit /= max(slower, 1)
	} else {
		c.limit -= g.added
	}
	drained := l.Now + seconds(min(slower, g.factor)*g.before.latency())
	g.notBefore = l.Now + seconds(g.before.cost()*float64(int(4)<<min(g.failures, 6)))
	g.failures, g.added, g.now = g.failures+1, 0, periodFrom(drained)
	c.ended, c.endedSince, c.last.latency = 0, l.Now, g.before.latency()
	c.round.next(l.Now, l.Now)
}
