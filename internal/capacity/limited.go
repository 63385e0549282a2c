package capacity

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// limited is the state of a controller that has a limit. Numbers of time are in seconds.
type limited struct {
	limit    float64
	reason   string
	since    time.Duration
	pace     pace
	regrowth regrowth
	growth   growth
	// healthy has the usual latency, the goodput and the timeout from before the limit.
	healthy reading
	// slowest is a latency that few calls under the limit exceed.
	slowest float64
	// helped is set once a cut has lowered latency, and hasShed once a call has been refused.
	helped, hasShed bool
	// calmRounds counts the rounds in a row in which the dependency had no queue.
	calmRounds int
	// unevenRounds counts those in which calls waited for a slot, and latencies varied about as much as with no queue.
	unevenRounds int
	// ramping is set from a trip until latency first passes its target.
	ramping bool
	// saturated is set if the limit has held a call back in this round, and saturatedAt
	// is when it last did.
	saturated   bool
	saturatedAt time.Duration
	ended       ended
	// lastTook is the latency of the latest success, and queueWait how long the first in the queue has waited.
	lastTook, queueWait float64

	// first holds the round that led to the limit, until the limit has been judged.
	// latencyBefore is that round's latency.
	first         *reading
	latencyBefore float64
	// judgeAt is the earliest end of the first round under the limit.
	judgeAt time.Duration
	// backlog is how many calls from before the limit may still be waiting, and
	// drainTime how long all of them should take.
	backlog, drainTime float64
	// drained is set once few of those calls still run, and sure if the backlog had doubled.
	drained, sure bool
	// climbed is set if the limit began with a queue that was seen to grow, call by call.
	climbed bool
	// gentle is set while the limit has only halved the calls in flight, which proves little.
	gentle bool
	// longCalls is how many long polls and the like, from before the limit, run without a slot.
	longCalls float64
	// longLead is by how many long calls have outnumbered the other successes of late.
	longLead int
	// quickBegan is the start of the latest call that was as quick as usual.
	// missBegan is that of the latest call that ran out of time or was refused.
	quickBegan, missBegan time.Duration
	// heldSince is when a call last ended, or the limit was raised for want of any. Until the
	// limit has been judged, calls with long deadlines do not count, since they may be starving the others.
	heldSince time.Duration
	// graceUntil is until when the trouble may turn out to be too short to lose a call.
	graceUntil time.Duration

	// from is where the present run of cuts began, if fromLimit is not 0.
	from      reading
	fromLimit float64
	// A check is one round at a far lower limit, in case the usual latency is too
	// high. restore is the limit after it, and is 0 between checks.
	untilCheck, checkEvery int
	restore                float64
}

// begin sets a limit because of the reading v.
func (c *Controller) begin(limit float64, v reading, l Load) {
	c.plateau = nil
	c.limited = &limited{
		limit: limit, since: l.Now, pace: pace{at: l.Now}, slowest: 3 * c.usual.latency, saturatedAt: l.Now, heldSince: l.Now,
		first: &v, latencyBefore: v.latency, graceUntil: l.Now + seconds(c.last.timeout),
		checkEvery: 20, untilCheck: 20,
	}
	c.healthy = reading{latency: c.usual.latency, goodput: max(v.goodput, c.usual.goodput), timeout: max(v.timeout, c.last.timeout, c.usual.timeLeft)}
}

// noteLoad lifts a limit that nothing needs any more, or that was a mistake.
func (c *Controller) noteLoad(l Load) {
	if older := float64(l.Older); older < c.longCalls { // Others like them will need their slots.
		c.limit, c.longCalls = c.limit+c.longCalls-older, older
	}
	if c.first == nil && c.calmRounds < 3 || l.Now < c.hintedUntil { // Otherwise the limit itself may be why calls pile up.
		c.growth.noteLoad(l)
	}
	c.queueWait = l.QueueWait.Seconds()
	c.drained = float64(l.Older) <= c.longCalls+2*c.limit
	if c.backlog > 0 && (l.Now > c.graceUntil || (l.Now-c.since).Seconds() > 2*c.drainTime) && l.Now-c.pace.at > seconds(c.latencyBefore) {
		c.backlog = 0 // No answer has shown its end, and none is coming.
	}
	if c.hasShed = c.hasShed || l.Refused; l.Queued > 0 || l.Refused {
		c.saturated, c.saturatedAt = true, l.Now
	} else if !l.Shadow && c.backlog == 0 && l.Now-c.saturatedAt > max(time.Second, seconds(3*c.last.latency)) {
		c.Lift()
		return
	}
	if c.hasNoBottleneck(l) {
		c.acceptSlowdown(min(c.latencyBefore, c.first.timeout/4))
		c.Lift()
		c.round.next(l.Now, l.Now)
	}
}

// hasNoBottleneck reports whether a new limit has lowered goodput while many calls still
// run. A dependency with a queue would go on answering at its full rate until that drained.
func (c *Controller) hasNoBottleneck(l Load) bool {
	v := c.first
	if v == nil || !v.isSpread() && !c.gentle || c.climbed || v.saysOverloaded() || l.Shadow {
		return false
	}
	inFlight := float64(l.Running+l.Older) - c.longCalls
	share := .6
	if c.gentle && c.pace.calls >= 60 { // Half of the calls still run, so goodput falls less.
		share = .75
	}
	return inFlight >= v.busy/3 && c.pace.calls >= 30 && c.pace.perSecond(l.Now) < share*v.goodput
}

// acceptSlowdown takes a higher latency for the dependency's own.
func (c *Controller) acceptSlowdown(latency float64) {
	slowdown := max(latency/c.usual.latency, 1)
	c.usual.latency *= slowdown
	c.expectMoreInFlight(slowdown)
}

// expectMoreInFlight notes that calls which are slower by a factor need that many more in flight.
func (c *Controller) expectMoreInFlight(slowdown float64) {
	c.usualRunning += c.usual.busy * (slowdown - 1)
	c.usual.busy *= slowdown
}

func (c *Controller) addUnderLimit(s metrics.Sample) {
	if c.pace.add(s); s.End-s.Took >= c.since {
		if c.ended.add(s); s.Outcome == outcome.Success {
			c.lastTook = s.Took.Seconds()
		}
		if !c.isDoubtful() && s.Took > seconds(3*c.last.latency) { // Few calls end because they are slower.
			c.ended = ended{since: s.End}
		}
	}
	if isMiss(s) || s.Outcome == outcome.Overloaded {
		c.missBegan = max(c.missBegan, s.End-s.Took)
	}
	missed := reachedDeadline(s) || c.cancelTimeout.seconds > 0 && isCancel(s)
	if s.Outcome == outcome.Excused || missed && !c.isInformative(s) {
		c.slowest = max(c.slowest, 1.5*s.Took.Seconds()) // The queue left it too little time.
	}
	c.backlog = max(c.backlog-float64(s.Weight), min(c.backlog, 1))
	// The first calls under the limit wait behind the backlog, and say nothing of the limit.
	// A dependency that shares its time between calls answers some before the backlog is gone.
	if c.backlog > 0 && s.End-s.Took >= c.round.notBefore && (s.Outcome == outcome.Success || missed) &&
		(c.drained || !c.sure || !c.first.isSpread() || s.End > c.graceUntil || c.quickBegan >= c.since) {
		if c.backlog = 0; c.gentle && c.first.isSpread() {
			c.judgeAt = s.End + seconds(min(3*c.latencyBefore, c.first.timeout/2)) // The quickest calls end first.
		} else if !c.gentle {
			c.first.latency = max(c.first.latency, min(s.Took.Seconds(), c.drainTime))
		}
		c.ended = ended{since: s.End}
		c.round.next(s.End, s.End)
	}
}

// judgeFirst ends the first round under a limit. That limit is about what the
// dependency usually serves at once, so a latency that is still high is its own.
func (c *Controller) judgeFirst(v reading) {
	before := c.first
	fell := v.latency < .7*before.latency
	if before.saysOverloaded() {
		fell = v.hints < before.hints/3
	}
	high := v.latency > 1.3*c.target(v)
	if high && (before.isSpread() || v.isSpread()) && v.goodput < before.goodput/6 {
		fell = false // Calls that waited in our queue succeed only if they are quick.
	}
	c.helped, c.gentle = c.helped || fell && (!c.gentle || !high), false
	if fell && high && !c.isStarved(v) {
		before.latency, before.newHints = v.latency, 0 // Queues that others feed may still be draining.
		c.limit = min(c.limit, max(c.limitFor(v), c.limit/4))
		return
	}
	usual := c.usualLimit()
	queued := v.missed || c.isEvenedOut(v.spread) && v.latency < 2*c.usual.latency*c.limit/usual
	if high && c.ramping && c.limit > 2*usual && queued {
		c.from, c.fromLimit = v, c.limit
		c.limit, c.ramping = usual, false // A ramp can start above that.
		return
	}
	slowdown := 1.0
	if c.first, c.ramping = nil, c.ramping && !high; high && !v.missed {
		// Erring high costs some latency until the first check. Erring low costs throughput.
		if slowdown = max(v.latency, min(1.2*v.latency, v.timeout/4)) / c.usual.latency; c.isSharedQueue(v) {
			slowdown, c.helped = v.latency/headroom/c.usual.latency, true
		}
		c.usual.latency, c.untilCheck = slowdown*c.usual.latency, 5
	}
	if v.latency > .8*c.from.latency && !v.missed { // If the ramp was cut, that has not helped.
		c.limit = max(c.limit, c.fromLimit)
	}
	if c.fromLimit = 0; c.helped || c.reason == "" || v.missed {
		c.limit = max(c.limit*min(c.target(v)/v.cost(), 2), before.goodput*c.target(v), .5)
		return
	}
	c.usual.hints = max(v.hints, before.hints)
	c.expectMoreInFlight(slowdown)
	c.Lift()
}

// isStarved reports whether a new limit has halved goodput, though its calls vary too much
// to be waiting in a queue. The dependency has then become slower, and needs more slots.
// If a queue was seen to grow, other clients may be feeding it instead.
func (c *Controller) isStarved(v reading) bool {
	return c.limit/v.latency < c.first.goodput/2 && v.spread > .6*c.usual.spread && !v.missed && !c.climbed
}

// isDoubtful reports whether a new and deep cut rests on weak evidence.
func (c *Controller) isDoubtful() bool {
	v := c.first
	if v == nil || v.saysOverloaded() {
		return false
	}
	// The deeper the cut, the more a mistake costs, and the longer a round takes to show it.
	veryDeep := c.limit < v.busy/20 || c.latencyBefore > 20*c.target(*v)
	return !c.sure && c.limit < v.busy/3 && v.isSpread() || veryDeep && v.spread > .25
}
