// Package capacity finds how many calls a dependency can serve at once. It is
// pure: time comes in as an argument, and it starts nothing.
//
// It holds calls back only while that helps. There is no limit until a backlog
// grows. The limit then settles where latency is 1.5 times what it is with no
// queue. If lowering the limit does not lower the latency, load was not the cause,
// and the limit goes back up. docs/protection.md has all the rules.
package capacity

import (
	"math"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	// headroom is the latency that a limit aims at, over the usual one.
	headroom = 1.5
	// memory is how many seconds it takes for a new latency to become the usual one.
	memory = 30
	// leastRamp is the lowest limit with which traffic comes back after a trip.
	leastRamp = 10
)

// Load is what the controller is told besides the samples.
type Load struct {
	Now             time.Duration
	Running, Queued int
	// Older counts the calls that began before the limit and still run.
	Older int
	// QueueWait is how long the first in the queue has waited.
	QueueWait time.Duration
	// Refused is set if the limit has shed a call since the last Update.
	Refused bool
	// Shadow means that the limit is not enforced, so that no cut can help.
	Shadow bool
}

// Controller has no limit at first.
type Controller struct {
	round         round
	cancelTimeout cancelTimeout
	hangs         hangs
	lastEnd       time.Duration // of any call
	// congestedUntil is until when the queue in which a call last timed out, or that refused one, may still be there.
	congestedUntil time.Duration
	// hintedUntil is until when the last hint of overload is reason enough for a limit.
	hintedUntil time.Duration
	// usual is the dependency with no queue, and last the latest round.
	usual, last               reading
	usualRunning, lastRunning float64
	// recentLatency is the average latency of the last few rounds with no limit.
	recentLatency float64
	plateau       *plateau // or nil
	*limited
}

// Add notes a call that has ended.
func (c *Controller) Add(s metrics.Sample) {
	hung := c.hangs.add(s)
	c.cancelTimeout.add(s)
	if c.limited != nil {
		c.regrowth.now.add(s)
		if c.first == nil || !c.wasPatient(s) {
			c.heldSince = max(c.heldSince, s.End)
		}
	}
	silence := s.End - c.lastEnd
	switch c.lastEnd = max(c.lastEnd, s.End); {
	case c.limited == nil:
		// After a stall, the calls that waited for it are slow, and soon gone.
		if s.InFlight >= leastAnswers && silence > max(s.Took/2, seconds(3*c.usual.latency)) {
			c.round.next(c.round.notBefore, s.End)
			c.plateau = nil
		}
	case s.Outcome == outcome.Success && c.isLongCall(s):
		return
	default:
		c.addUnderLimit(s)
	}
	if !c.isInformative(s) {
		return
	}
	c.round.add(s, hung)
	if isMiss(s) && !hung {
		c.congestedUntil = max(c.congestedUntil, s.End+5*s.Took)
	} else if s.Outcome == outcome.Overloaded {
		if c.hintedUntil = s.End + seconds(100*c.usual.latency); float64(s.InFlight) > beyondChance(c.usualRunning)+2 {
			c.congestedUntil = max(c.congestedUntil, s.End+seconds(20*c.usual.latency))
		}
	}
}

// isInformative reports whether a call says anything of the dependency's capacity.
func (c *Controller) isInformative(s metrics.Sample) bool {
	switch s.Outcome {
	case outcome.Overloaded:
		return true
	case outcome.Cancelled, outcome.Unanswered, outcome.Timeout:
		if short := c.usual.timeLeft / 4; c.usual.leastTime < short && s.Allowed > 0 && float64(s.Allowed) < short {
			return false // Some callers always have far less time than the rest, and any slowdown fails them.
		}
		// Its caller may have left for reasons of its own, as one that hedges does,
		// or it may have lost most of its time in our queue.
		least := 3 * c.usual.latency
		if c.limited != nil {
			least = max(least, c.latencyBefore, c.queueWait)
		}
		return s.Took.Seconds() >= min(least, c.last.timeout/2)
	}
	return s.Took >= metrics.Quick // Quicker ones did no work.
}

// WaitedForCPU notes calls that have queued in this process. If most do, that is a backlog for certain.
func (c *Controller) WaitedForCPU(calls int) { c.round.waitedForCPU += calls }

// Update ends the round if it is long enough, and adjusts the limit.
func (c *Controller) Update(l Load) {
	before := math.Inf(1)
	if c.limited != nil {
		before = c.limit
		c.noteLoad(l)
	}
	c.cancelTimeout.update(l.QueueWait, c.usual.latency)
	if c.limited != nil && c.regrow(l) {
		return
	}
	v, ok := c.round.read(l.Now, c.usual, c.last.timeout)
	if c.limited != nil { // Our own queue must not make the dependency seem near its timeout.
		v.timeout = max(v.timeout, c.healthy.timeout)
	}
	if c.cancelTimeout.seconds > 0 {
		v.timeout = min(v.timeout, c.cancelTimeout.seconds)
	}
	switch complete := ok && !v.early; {
	case ok && v.early && c.plateau != nil && c.isNarrow(v):
		// Rounds get longer as a backlog grows, so waiting for this one's end would cost the most.
		if !c.limitBacklog(v, l) {
			return
		}
	case c.limited == nil && c.awaitsClimb(l):
		if v, ok = c.readClimb(l); !ok || !c.limitBacklog(v, l) {
			return
		}
	case complete && c.limited == nil:
		c.watch(v, l)
	case complete && l.Shadow:
		c.estimateInShadow(v, l)
	case complete && c.backlog == 0 && l.Now >= c.judgeAt && (v.noise <= precision || c.isClear(v)):
		c.adjust(v, l)
	default:
		c.checkPace(l)
		return
	}
	c.last, c.lastRunning = v, float64(l.Running)
	if c.limited != nil {
		c.ended = ended{since: l.Now}
	}
	// Just after a change, the only calls that have ended are the quickest.
	switch settled := l.Now + seconds(min(v.latency, 2*c.usual.latency)); {
	case c.limited == nil || l.Shadow:
		c.round.next(0, l.Now)
	case c.limit < .75*before:
		c.round.next(l.Now, settled)
	default:
		c.round.next(0, settled)
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// Recover brings traffic back gradually after a trip.
func (c *Controller) Recover(l Load) {
	if c.usual.latency == 0 || l.Shadow {
		return
	}
	if c.limited == nil || !c.helped {
		limit := max(headroom*c.usual.busy, leastRamp)
		if l.Now < c.congestedUntil { // Ten calls from each of many instances would fill the queue again.
			limit = c.usualLimit()
		} else if c.limited != nil { // The trip may have come from too high a limit.
			limit = min(limit, max(c.limit, headroom*c.usual.busy))
		}
		c.begin(limit, reading{}, l)
		c.ramping = true
	}
	c.limit, c.regrowth = c.limit-c.regrowth.added, regrowth{}
	c.backlog, c.pace, c.ended.since, c.last.latency = 0, pace{at: l.Now}, l.Now, c.usual.latency
	c.round.next(l.Now, l.Now)
}

// usualLimit is the limit that the usual traffic needs.
func (c *Controller) usualLimit() float64 { return max(headroom*c.usual.busy, 1) }

// Lift takes the limit away.
func (c *Controller) Lift() { c.limited, c.cancelTimeout = nil, cancelTimeout{} }

// Sleep lifts the limit and frees memory, for a breaker that has no calls.
func (c *Controller) Sleep() {
	c.Lift()
	c.round.next(0, c.round.opens)
	c.round.latest, c.plateau = nil, nil
}
