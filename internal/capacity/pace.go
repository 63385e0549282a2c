package capacity

import (
	"math"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// pace is how fast calls have been ending of late, whatever their outcome.
type pace struct {
	calls, seconds float64
	at             time.Duration
}

func (p *pace) add(s metrics.Sample) {
	const remembered = 100
	kept := math.Pow(1-1./remembered, float64(s.Weight))
	p.calls, p.seconds, p.at = p.calls*kept+float64(s.Weight), p.seconds*kept+max(s.End-p.at, 0).Seconds(), max(s.End, p.at)
}

// perSecond is 0 until enough calls have ended.
func (p *pace) perSecond(now time.Duration) float64 {
	if p.calls < leastAnswers/2 {
		return 0
	}
	return p.calls / (p.seconds + max(now-p.at, 1).Seconds())
}

// ended counts the calls under the limit that have ended since a time, and sums the seconds that they took.
type ended struct {
	since          time.Duration
	calls, seconds float64
}

func (e *ended) add(s metrics.Sample) {
	e.calls, e.seconds = e.calls+float64(s.Weight), e.seconds+float64(s.Weight)*s.Took.Seconds()
}

// checkPace acts when too few calls end to complete a round.
func (c *Controller) checkPace(l Load) {
	if c.limited == nil || !c.saturated || (c.backlog > 0 || l.Now < c.UpdateAt(l.Now)) && !c.isHeldByPatientCalls(l) {
		return
	}
	calls, expected := c.ended.calls, max(c.usual.busy, 1)*c.paceLatencies()
	slotTime := float64(l.Running) * (l.Now - c.ended.since).Seconds()
	switch target := headroom * c.usual.latency; {
	case c.isDoubtful():
		// By Little's law, calls may be taking as long as they did with many more in flight.
		if slotTime > .6*c.latencyBefore*(calls+1) {
			c.Lift()
			c.round.next(l.Now+seconds(c.usual.latency), l.Now) // The calls that queued have little time left.
			return
		}
	case c.isHeldByPatientCalls(l):
		c.limit, c.fromLimit, c.heldSince = c.limit+max(c.limit, expected), 0, l.Now
	case float64(l.Running) < c.limit, c.hasLongCalls() && c.lastTook > 2*target, !c.hasLongCalls() && l.Now < c.congestedUntil && c.quickBegan <= c.missBegan:
		// Slots are free, or the dependency is slow, or calls have been timing out. More slots would not help.
	case calls < expected/2 && c.ended.seconds < slotTime/2:
		// Very long calls have taken nearly all the slots.
		c.limit, c.fromLimit = c.limit+max(expected-2*calls, c.usual.busy), 0
	case c.hasLongCalls() && calls < 1.3*expected && c.lastTook < target && c.restore == 0:
		// They have taken enough of them to leave the dependency partly idle.
		c.limit, c.fromLimit = c.limit+c.usual.busy/2, 0
	}
	if calls == 0 {
		c.lastTook /= 4 // Whatever queue that call waited in is draining.
	}
	c.ended = ended{since: l.Now}
}

// isHeldByPatientCalls reports whether no call has ended for longer than most callers wait. The slots
// then hold calls with longer deadlines, which alone survive in the queue, and the others get no try.
func (c *Controller) isHeldByPatientCalls(l Load) bool {
	return float64(l.Running) >= c.limit && c.usual.timeLeft > 0 && l.Now > c.heldSince+seconds(1.05*c.usual.timeLeft)
}

// wasPatient reports whether a call has run or queued for longer than most callers wait.
func (c *Controller) wasPatient(s metrics.Sample) bool {
	return s.Outcome == outcome.Success && s.Took.Seconds() > c.usual.timeLeft || c.queueWait > 1.05*c.usual.timeLeft
}

// isLongCall notes a success, and reports whether it was a long poll or the like. If most
// calls are suddenly that long, the dependency has become slower instead.
func (c *Controller) isLongCall(s metrics.Sample) bool {
	const telling = 4
	switch began, took := s.End-s.Took, s.Took.Seconds(); {
	case took <= headroom*c.usual.latency:
		c.quickBegan = max(c.quickBegan, began)
	case took > 10*c.usual.latency && began < c.quickBegan:
		return true // A later call has been as quick as usual, so this one was in no queue.
	}
	if s.Took.Seconds() <= min(20*max(c.last.latency, c.usual.latency), c.last.timeout) {
		c.longLead = max(c.longLead-1, 0)
		return false
	}
	c.longLead = min(c.longLead+1, 2*telling)
	return c.hasLongCalls() || c.longLead < telling
}

// hasLongCalls reports whether most of the calls that usually run are long polls or the like.
// Such calls take one slot after another, so the limit must make room often.
func (c *Controller) hasLongCalls() bool {
	return c.usualRunning > 2*beyondChance(max(c.usual.busy, 1))
}

// paceLatencies is how many latencies pass between two looks at the pace.
func (c *Controller) paceLatencies() float64 {
	if c.hasLongCalls() {
		return min(max(4/c.usual.busy, 1), 4)
	}
	return 4
}

// UpdateAt is when Update should be called under a limit, if no call ends before then.
func (c *Controller) UpdateAt(now time.Duration) time.Duration {
	switch {
	case c.backlog > 0:
		return now + seconds(max(c.latencyBefore, .01))
	case c.regrowth.added != 0:
		return c.regrowth.now.until + seconds(c.regrowth.before.latency())
	case c.isDoubtful():
		return c.ended.since + seconds(c.latencyBefore)
	case c.hasLongCalls():
		return c.ended.since + seconds(c.paceLatencies()*headroom*c.usual.latency)
	}
	latency := max(c.usual.latency, c.lastTook)
	if c.first == nil {
		latency = max(latency, c.last.latency)
	}
	return c.ended.since + seconds(c.paceLatencies()*latency)
}
