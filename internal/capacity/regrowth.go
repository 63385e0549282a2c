package capacity

import (
	"math"
	"time"
)

// regrowth tries far higher limits once calls have become much slower under a limit. The
// dependency may now have room for every call, as after a failover to a distant region.
// Rounds would take very long to find that, since so few calls end.
type regrowth struct {
	// now is being measured. before sums the periods that the next step up is compared with.
	now, before period
	// latency is the latest that was measured between steps, and ownLatency the latest that a step did not raise.
	latency, ownLatency float64
	// added is what the latest step has added to the limit, or 0 once it has been judged.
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
	case c.roundsCanFindLimit(g.now) || c.seemsQueued(g.now):
		g.now = periodFrom(l.Now)
	default:
		if g.now.latency() > 2.5*g.latency { // The dependency has changed.
			g.before, g.failures, g.notBefore = period{}, 0, 0
		} else if 1.5*g.now.latency() < g.latency { // Any step would seem to help, beside those slower periods.
			g.before = period{}
		}
		g.before.extend(g.now)
		if g.now, g.latency = periodFrom(l.Now), g.before.latency(); l.Now >= g.notBefore {
			c.stepUp(l)
		}
	}
	return g.added != 0
}

// mayBeHeldBack reports whether a settled limit is turning calls away, while nothing shows that
// it helps, or far fewer calls end than used to, or latency is so near the timeout that rounds hardly raise the limit.
func (c *Controller) mayBeHeldBack(l Load) bool {
	if l.Shadow || c.first != nil || c.restore != 0 || c.hasLongCalls() || l.Now-c.saturatedAt >= seconds(c.lastTook) {
		return false
	}
	pace := c.pace.perSecond(l.Now)
	// A new limit has had no time to show that it helps, and after a trip it must hold back the first burst.
	hadTime := c.hasShed || l.Now-c.since > time.Second
	unproven := (!c.isKnownToHelp() && hadTime || c.usual.latency > 2*c.healthy.latency) && l.Now >= c.hintedUntil
	return pace > 0 && (unproven || pace < .6*c.healthy.goodput || c.last.latency > c.healthy.timeout/5)
}

// isKnownToHelp reports whether a cut has lowered latency, and the queue that it shortened may still be there.
func (c *Controller) isKnownToHelp() bool { return c.helped && c.unevenRounds < 8 }

// roundsCanFindLimit reports whether the dependency is hardly slower than it was, or
// rounds are short and already raising the limit.
func (c *Controller) roundsCanFindLimit(p period) bool {
	if c.isKnownToHelp() && p.latency() < 2*c.healthy.latency {
		return true
	}
	shortRounds := c.limit >= 6 && p.spread() < .6
	return shortRounds && p.latency() < 1.25*c.usual.latency && c.target(c.healthy) > 1.3*c.usual.latency
}

// seemsQueued reports whether calls seem to wait in a first-come queue. A longer way to the
// dependency evens out their latencies too, but it adds no jitter and no timeouts.
func (c *Controller) seemsQueued(p period) bool {
	sameJitter := p.spread() < .12 && p.spread()*p.latency() < 1.5*c.usual.spread*c.healthy.latency
	distant := sameJitter && p.goodput() < .4*c.healthy.goodput && p.cost() < 1.3*p.latency()
	return c.isEvenedOut(p.spread()) && !distant
}

// isEvenedOut reports whether calls take more nearly the same time than usual, as in a
// first-come queue. If they all take exactly the same time, the delay is a fixed one instead.
func (c *Controller) isEvenedOut(spread float64) bool {
	return spread > .02 && spread < min(.7*c.usual.spread, .45)
}

// stepUp doubles the limit. It quadruples it if the last step helped or goodput has
// collapsed, unless a queue would then take calls near their timeout.
func (c *Controller) stepUp(l Load) {
	g := &c.regrowth
	promising := g.added != 0 || g.before.goodput() <= c.healthy.goodput/5
	if g.factor = 2; promising && g.before.cost() <= c.healthy.timeout/7 {
		g.factor = 4
	}
	// The step is judged against the periods before it, in which the limit may have been higher.
	g.added = math.Ceil(max(c.limit, g.before.cost()*g.before.goodput()))*g.factor - c.limit
	c.limit, c.slowest = c.limit+g.added, g.factor*g.before.cost()*math.Exp(g.before.spread())
	// Until the added calls have had time to end, goodput is still that of the old limit.
	g.now = periodFrom(l.Now + seconds(g.before.latency()))
}

// judgeStep steps up again if calls took no longer. Otherwise it keeps the part of the step that raised goodput.
func (c *Controller) judgeStep(l Load) {
	g := &c.regrowth
	slower := g.now.slowdownSince(g.before)
	if c.limit <= 4 && g.now.successes >= 4 && g.now.spread() > max(.45, .6*c.usual.spread) {
		slower = 1 // So few and so varied calls cannot show a queue, and the next step has more.
	}
	helped := slower < math.Sqrt(g.factor)
	if helped {
		// There was little queue before the step, unless other instances fill it. Then the
		// bound keeps all of them from aiming at a latency at which calls time out.
		c.acceptSlowdown(min(g.before.latency(), g.now.latency(), c.healthy.timeout/4))
		g.failures, g.ownLatency, c.fromLimit = 0, g.before.latency(), 0
		c.untilCheck = max(c.untilCheck, 5) // A check now would halve a limit that has only just been found.
	}
	if helped && slower < 1.5 && (l.Queued > 0 || l.Refused) {
		if slower < 1.15 { // Small rises must add up over several steps.
			g.before.extend(g.now)
		}
		c.stepUp(l)
		return
	}
	if helped {
		c.limit /= max(slower, 1)
	} else {
		c.limit -= g.added
	}
	drained := l.Now + seconds(min(slower, g.factor)*g.before.latency())
	c.ended, c.last.latency = ended{since: l.Now}, g.before.latency()
	g.notBefore = l.Now + seconds(g.before.cost()*float64(int(4)<<min(g.failures, 6)))
	g.failures, g.added, g.now, g.before = g.failures+1, 0, periodFrom(drained), period{}
	c.round.next(l.Now, l.Now)
}
