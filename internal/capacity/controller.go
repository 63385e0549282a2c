// Package capacity finds how many calls a dependency can serve at once. It is
// pure: time comes in as an argument, and it starts nothing.
//
// It holds calls back only while that helps. There is no limit until a backlog
// grows. The limit then settles where latency is half as much again as with no
// queue. If a cut does not lower latency, that latency is the dependency's own,
// and the cut is undone.
package capacity

import (
	"cmp"
	"fmt"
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
	// starvedLatencies is how long too few calls must end before the limit is raised for that.
	starvedLatencies = 4
)

// Load is what the controller is told besides the samples.
type Load struct {
	Now             time.Duration
	Running, Queued int
	// Refused is set if the limit has shed a call since the last Update.
	Refused bool
	// Shadow means that the limit is not enforced, so that no cut can help.
	Shadow bool
}

// Controller has no limit at first.
type Controller struct {
	round   round
	lastEnd time.Duration // of any call
	// usual is the dependency with no queue, and last the latest round.
	usual, last               reading
	usualRunning, lastRunning float64
	// plateau is the first slow round with the present goodput, or nil. plateauExcess
	// is how many more calls than usual were running then.
	plateau       *reading
	plateauExcess float64
	*limited
}

// limited is the state of a controller that has a limit.
type limited struct {
	limit  float64
	reason string
	pace   pace
	since time.Duration
	// slowest is how many seconds few calls under the limit exceed.
	slowest float64
	// ended counts the calls that have ended since endedSince.
	ended      int
	endedSince time.Duration
	// hopeUntil is until when the trouble may turn out to be too short to lose a call.
	hopeUntil time.Duration
	// backlog is how many calls from before the limit may still be waiting.
	backlog float64
	// drainTime is how many seconds that backlog should take, and latencyBefore how
	// many calls took when the limit came in.
	drainTime, latencyBefore float64
	// first is set until a round has ended, and holds the one that led to the limit.
	first *reading
	// from is where the present run of cuts began, if fromLimit is not 0.
	from      reading
	fromLimit float64
	// helped is set once a cut has lowered latency, and hasShed once a call has been refused.
	helped, hasShed bool
	// ramping is set from a trip until latency first passes its target.
	ramping bool
	// pressed is set if the limit has held a call back in this round, and pressedAt
	// is the end of the last round in which it did.
	pressed   bool
	pressedAt time.Duration
	// A check is one round at a far lower limit, in case the usual latency is too
	// high. restore is the limit after it, and is 0 between checks.
	untilCheck, checkEvery int
	restore                float64
}

// Add notes a call that has ended.
func (c *Controller) Add(s metrics.Sample) {
	silence := s.End - c.lastEnd
	switch c.lastEnd = max(c.lastEnd, s.End); {
	case c.limited == nil:
		// After a stall, the calls that waited for it are slow, and soon gone.
		if s.InFlight >= leastAnswers && silence > max(s.Took/2, seconds(3*c.usual.latency)) {
			c.round.next(0, s.End)
			c.plateau = nil
		}
	case s.Took.Seconds() > min(100*c.last.latency, c.last.timeout) && s.Outcome == outcome.Success:
		return // A long poll, or the like.
	default:
		c.pace.add(s)
		if s.End-s.Took >= c.since {
			c.ended += int(s.Weight)
		}
		if !c.onTrial() && s.Took > seconds(3*c.last.latency) { // Few calls end because they are slower.
			c.ended, c.endedSince = 0, s.End
		}
		if s.Outcome == outcome.Excused || s.Outcome == outcome.Timeout && !c.isTelling(s) {
			c.slowest = max(c.slowest, 1.5*s.Took.Seconds()) // The queue left it too little time.
		}
		c.backlog = max(c.backlog-float64(s.Weight), min(c.backlog, 1))
		// The first calls under the limit wait behind the backlog, and say nothing of the limit.
		if c.backlog > 0 && s.End-s.Took >= c.round.notBefore && (s.Outcome == outcome.Success || s.Outcome == outcome.Timeout) {
			c.backlog, c.first.latency = 0, max(c.first.latency, min(s.Took.Seconds(), c.drainTime))
			c.ended, c.endedSince = 0, s.End
			c.round.next(s.End, s.End)
		}
	}
	if c.isTelling(s) {
		c.round.add(s)
	}
}

// isTelling reports whether a call says anything of the dependency's capacity.
func (c *Controller) isTelling(s metrics.Sample) bool {
	switch s.Outcome {
	case outcome.Overloaded:
		return true
	case outcome.Cancelled, outcome.Timeout:
		// Its caller may have left for reasons of its own, as one that hedges does,
		// or it may have lost most of its time in our queue.
		least := 3 * c.usual.latency
		if c.limited != nil {
			least = max(least, c.latencyBefore)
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
		before, c.pressed, c.hasShed = c.limit, c.pressed || l.Queued > 0 || l.Refused, c.hasShed || l.Refused
	}
	v, ok := c.round.read(l.Now, c.usual)
	switch {
	case ok && c.limited == nil:
		c.watch(v, l)
	case ok && l.Shadow:
		c.pretend(v, l)
	case ok && c.backlog == 0 && (v.noise <= precision || c.isClear(v)):
		c.adjust(v, l)
	default:
		c.feedStarved(l)
		return
	}
	c.last, c.lastRunning = v, float64(l.Running)
	if c.limited != nil {
		c.ended, c.endedSince = 0, l.Now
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

// isClear reports whether a reading is so far from the target that its noise does not matter.
func (c *Controller) isClear(v reading) bool {
	if c.first != nil {
		return v.latency > 10*c.target(v)
	}
	return math.Abs(math.Log(v.cost()/c.target(v))) > 4*v.noise
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// noticeable is the least rise in latency that is worth acting on.
func noticeable(v reading) float64 { return min(v.timeout/20, .1) }

func (c *Controller) target(v reading) float64 {
	usual := c.usual.latency
	return max(min(max(headroom*usual, usual+noticeable(v)/20), v.timeout/3), 1.15*usual)
}

// watch looks for a backlog while there is no limit. A dependency that is merely
// slower has more calls in flight too, but they soon level off.
func (c *Controller) watch(v reading, l Load) {
	usual, timeout := &c.usual, v.timeout
	if usual.latency == 0 {
		// Only the quickest of the first calls have ended.
		usual.latency, usual.goodput, usual.busy, c.usualRunning = headroom*v.latency, v.goodput, v.busy, min(float64(l.Running), 2*v.busy)
	}
	excess := float64(l.Running) - c.usualRunning
	crowded := excess > usual.busy+4
	slow := v.latency > max(3*usual.latency, usual.latency+noticeable(v)) || v.latency > max(timeout/4, headroom*usual.latency)
	queueing := c.followPlateau(v, excess)
	reason := latencyRose(usual.latency, v.latency)
	switch {
	case crowded && slow && (queueing || v.missed), 2*c.round.waitedForCPU > c.round.successes+c.round.misses && v.latency > 3*usual.latency:
	case v.newHints > .15 && l.Running >= 4:
		reason = fmt.Sprintf("%.0f%% of answers said that it is overloaded", 100*v.hints)
	default:
		if !crowded || !slow || float64(l.Running) < 1.15*c.lastRunning {
			c.learn(v, l)
		}
		return
	}
	running := max(excess+usual.busy, v.busy, 2)
	limit := min(c.enough(v), running/2)
	if queueing && !v.missed && running < beyondChance(1.3*v.busy) {
		limit = running / 2 // A backlog that grows slowly may be none, and leaves time to find out.
	}
	c.begin(limit, v, l)
	c.reason, c.backlog, c.drainTime, c.helped = reason, running, running/v.goodput, l.Shadow
}

// enough is the limit at which the goodput of v would come with the target latency.
func (c *Controller) enough(v reading) float64 { return max(v.goodput*c.target(v), 1.2*c.usual.busy) }

// followPlateau reports whether calls are queueing: more of them are in flight, and they
// take longer, but no more are served. When calls have only become slower, goodput
// dips and then climbs back, so that each round begins a new plateau.
func (c *Controller) followPlateau(v reading, excess float64) (queueing bool) {
	if v.latency < min(2*c.usual.latency, v.timeout/5) || excess < 1 {
		c.plateau = nil
		return false
	}
	if from := c.plateau; from != nil {
		slower, change := math.Log(v.latency/from.latency), math.Abs(math.Log(v.goodput/from.goodput))
		if allowed := min(max(math.Log(excess/c.plateauExcess), slower)/2, .6); change < max(.35, allowed) {
			more := excess > beyondChance(1.2*c.plateauExcess) || v.latency > v.timeout/2 && excess > c.plateauExcess
			return more && change < allowed && slower > .25+2.5*math.Hypot(v.noise, from.noise)
		}
	}
	c.plateau, c.plateauExcess = &v, excess
	return false
}

func beyondChance(calls float64) float64 { return calls + 2*math.Sqrt(calls) }

// learn moves what is usual towards a reading.
func (c *Controller) learn(v reading, l Load) {
	usual, share := &c.usual, 1-math.Exp(-(l.Now-c.round.opens).Seconds()/memory)
	if v.latency < usual.latency {
		share = max(share, .1)
	}
	usual.latency *= math.Pow(v.latency/usual.latency, share)
	usual.goodput += (v.goodput - usual.goodput) * share
	usual.hints += (v.hints - usual.hints) * share
	if v.latency < 2*usual.latency {
		share = max(share, .05)
	}
	c.usualRunning += (float64(l.Running) - c.usualRunning) * share
	usual.busy += (v.busy - usual.busy) * share
}

func (c *Controller) begin(limit float64, v reading, l Load) {
	c.plateau, c.limited = nil, &limited{limit: limit, slowest: 3 * c.usual.latency, since: l.Now, first: &v, latencyBefore: v.latency, pace: pace{at: l.Now}, hopeUntil: l.Now + seconds(c.last.timeout), pressedAt: l.Now, checkEvery: 20, untilCheck: 20}
}

// adjust moves the limit towards the target latency, or lifts it if nothing needs it.
func (c *Controller) adjust(v reading, l Load) {
	pressed := c.pressed
	if c.pressed = false; pressed {
		c.pressedAt = l.Now
	} else if l.Now-c.pressedAt > max(time.Second, seconds(3*v.latency)) {
		c.Lift()
		return
	}
	usualBefore := c.usual.latency
	c.slowest = v.slowest
	// One low reading is not enough: after many calls start at once, the quickest end first.
	if low := v.latency * math.Exp(2*v.noise); c.restore != 0 {
		c.usual.latency = min(c.usual.latency, low)
	} else if 10*c.round.misses <= c.round.successes {
		c.usual.latency = min(c.usual.latency, max(low, c.last.latency))
	}
	c.usual.hints = min(c.usual.hints, v.hints+.15)
	if c.first != nil {
		c.judgeFirst(v)
		return
	}
	// Slots that very long calls hold are not part of busy, and are left as they are.
	busy := max(min(max(v.busy, c.pace.perSecond(l.Now)*v.latency*(1-v.hints)), c.limit), 1)
	change := min(max(c.target(v)/v.cost(), .5), 2)
	if math.Abs(math.Log(change)) < 3*v.noise {
		change = math.Sqrt(change) // It may be chance.
	}
	switch {
	case c.restore != 0:
		c.usual.latency = max(c.usual.latency, min(v.latency, v.timeout/4)/1.25)
		c.limit += (c.restore - c.limit) * c.usual.latency / usualBefore
		if c.restore, c.untilCheck = 0, 2; c.usual.latency > .9*usualBefore {
			c.checkEvery = min(2*c.checkEvery, 1000)
			c.untilCheck = c.checkEvery
		}
	case c.ramping && v.cost() < min(1.25*c.usual.latency, v.timeout/3):
		if pressed {
			c.limit *= 2
		}
		return
	case pressed && c.untilCheck <= 0 && change > .8 && busy >= 4:
		c.restore, c.limit, c.fromLimit = c.limit, c.limit-.6*busy, 0
	case change >= 1:
		if pressed {
			c.limit += max(max(busy, c.usual.busy)*(change-1), .1)
		}
		if c.limit > c.fromLimit || change > 1.2 {
			c.fromLimit = 0
		}
	case c.fromLimit != 0 && c.fromLimit-c.limit >= .45*c.from.busy && !c.cutsHelped(v):
	default:
		if !pressed {
			c.limit = min(c.limit, max(float64(l.Running), busy))
		}
		if c.fromLimit == 0 {
			c.from, c.from.busy, c.fromLimit = v, busy, c.limit
		}
		c.limit -= busy * (1 - change)
	}
	if c.reason == "" && change < .8 {
		c.reason = latencyRose(c.usual.latency, v.latency)
	}
	c.limit, c.ramping = max(c.limit, .5), c.ramping && change >= 1
	c.untilCheck--
}

// judgeFirst ends the first round under a limit. That limit is about what the
// dependency usually serves at once, so a latency that is still high is its own.
func (c *Controller) judgeFirst(v reading) {
	before := c.first
	fell := v.latency < .7*before.latency
	if before.newHints > .15 {
		fell = v.hints < before.hints/3
	}
	high := v.latency > 1.3*c.target(v)
	if c.helped = c.helped || fell; fell && high {
		before.latency, before.newHints = v.latency, 0 // Queues that others feed may still be draining.
		c.limit = min(c.limit, max(c.enough(v), c.limit/4))
		return
	}
	if usual := max(headroom*c.usual.busy, 1); high && c.ramping && c.limit > 2*usual {
		c.limit, c.ramping = usual, false // A ramp can start above that.
		return
	}
	slowdown := 1.0
	if c.first, c.ramping = nil, c.ramping && !high; high && !v.missed {
		// Erring high costs some latency until the first check. Erring low costs throughput.
		slowdown = max(v.latency, min(1.2*v.latency, v.timeout/4)) / c.usual.latency
		c.usual.latency, c.untilCheck = slowdown*c.usual.latency, 5
	}
	if c.helped || c.reason == "" || v.missed {
		c.limit = max(c.limit*min(c.target(v)/v.cost(), 2), before.goodput*c.target(v), .5)
		return
	}
	c.usual.hints, c.usualRunning, c.usual.busy = max(v.hints, before.hints), c.usualRunning+c.usual.busy*(slowdown-1), c.usual.busy*slowdown
	c.Lift()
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
	c.usual.latency, c.usual.hints = v.latency, v.hints
	c.limit = fromLimit + from.busy*(min(c.target(v)/from.latency, 2)-1)
	return false
}

// feedStarved raises a limit whose slots have nearly all been taken by very long calls.
func (c *Controller) feedStarved(l Load) {
	if c.limited == nil || !c.pressed || c.backlog > 0 || l.Now < c.StarvedAt() {
		return
	}
	if c.onTrial() {
		// By Little's law, calls take about as long as they did with many more in flight.
		if float64(l.Running)*(l.Now-c.endedSince).Seconds() > .6*c.latencyBefore*float64(c.ended+1) {
			c.Lift()
			return
		}
	} else if needed := max(c.usual.busy, 1); float64(c.ended) < needed*starvedLatencies/2 {
		c.limit, c.fromLimit = c.limit+needed, 0
	}
	c.ended, c.endedSince = 0, l.Now
}

func (c *Controller) onTrial() bool {
	return c.first != nil && !c.first.missed && c.first.newHints <= .15 && c.limit < c.first.busy/3 && c.first.slowest > 3*c.latencyBefore
}

// StarvedAt is when Update should be called if no call ends before then.
func (c *Controller) StarvedAt() time.Duration {
	if c.onTrial() {
		return c.endedSince + seconds(c.latencyBefore)
	}
	return c.endedSince + seconds(starvedLatencies*c.last.latency)
}

// pretend shows the limit of shadow mode, for as long as the backlog grows.
func (c *Controller) pretend(v reading, l Load) {
	if c.round.misses == 0 { // Timeouts hide what the dependency could serve.
		c.limit = max(v.goodput*c.target(v), 1)
	}
	if v.cost() < 2*c.usual.latency || !v.missed && v.newHints == 0 && float64(l.Running) <= c.lastRunning {
		c.Lift()
	}
}

// Recover brings traffic back gradually after a trip.
func (c *Controller) Recover(l Load) {
	if c.usual.latency == 0 || l.Shadow {
		return
	}
	if c.limited == nil || !c.helped {
		limit := max(headroom*c.usual.busy, leastRamp)
		if c.limited != nil {
			limit = min(limit, max(c.limit, headroom*c.usual.busy))
		}
		c.begin(limit, reading{}, l)
		c.ramping = true
	}
	c.backlog, c.pace, c.endedSince, c.last.latency = 0, pace{at: l.Now}, l.Now, c.usual.latency
	c.round.next(l.Now, l.Now)
}

// Lift takes the limit away.
func (c *Controller) Lift() { c.limited = nil }

// Sleep lifts the limit and frees memory, for a breaker that has no calls.
func (c *Controller) Sleep() {
	c.Lift()
	c.round.next(0, c.round.opens)
	c.round.latest, c.plateau = nil, nil
}

// Decision is what the controller wants.
type Decision struct {
	// Usual is how long a call takes when there is no queue.
	Usual time.Duration
	// Limit is 0 if there is none, and the rest is then unset.
	Limit int
	// Notable is set once the limit has lowered latency or shed a call.
	Notable bool
	Reason string
	// Rate is how many calls end in a second, or 0 if that is not known yet.
	// Backlog is how many calls from before the limit may still be waiting.
	Rate, Backlog float64
	// Trial is how long it may take to find that a new limit does not help, or 0.
	Trial time.Duration
	// Slowest is a latency that few calls exceed.
	Slowest time.Duration
}

// Decision returns the limit in force.
func (c *Controller) Decision(now time.Duration) Decision {
	d := Decision{Usual: seconds(c.usual.latency)}
	if c.limited != nil {
		d.Limit, d.Notable, d.Rate, d.Backlog = int(math.Ceil(c.limit)), c.helped || c.hasShed, c.pace.perSecond(now), c.backlog
		d.Slowest = seconds(c.slowest)
		if now < c.hopeUntil && d.Rate != 0 {
			d.Rate = max(d.Rate, c.usual.goodput)
		}
		if c.first != nil {
			d.Trial = seconds(5 * c.latencyBefore)
		}
		if c.ramping {
			d.Rate = 0 // It is about to rise.
		}
		d.Reason = cmp.Or(c.reason, "traffic is coming back after a trip")
	}
	return d
}

func latencyRose(from, to float64) string {
	return fmt.Sprintf("latency rose from %s to %s", inWords(from), inWords(to))
}

func inWords(seconds float64) string {
	switch {
	case seconds >= 10:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds >= .01:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	}
	return fmt.Sprintf("%.2g ms", seconds*1000)
}
