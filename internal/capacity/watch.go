package capacity

import (
	"fmt"
	"math"
)

// watch looks for a backlog while there is no limit. If it finds none, it learns what is usual.
func (c *Controller) watch(v reading, l Load) {
	usual, timeout := &c.usual, v.timeout
	if usual.latency == 0 {
		// Only the quickest of the first calls have ended.
		usual.latency, usual.goodput, usual.busy, c.usualRunning = headroom*v.latency, v.goodput, v.busy, min(float64(l.Running), 2*v.busy)
		usual.timeLeft, usual.spread = v.timeLeft, v.spread
	}
	excess := float64(l.Running) - c.usualRunning
	crowded := excess > usual.busy+4
	slow := v.latency > max(3*usual.latency, usual.latency+noticeable(v)) || v.latency > max(timeout/4, headroom*usual.latency)
	queueing := c.followPlateau(v, excess)
	reached, climbing := c.round.climb(2 * usual.latency)
	if climbing = climbing && crowded && reached > max(3*usual.latency, usual.latency+noticeable(v)); climbing {
		v.latency, slow, queueing = reached, true, true
	}
	reason := latencyRose(usual.latency, v.latency)
	missing := c.round.misses >= leastAnswers && float64(c.round.misses) >= beyondChance(float64(c.round.successes)/2)
	// Behind a pool of connections the backlog is out of sight, but calls come with less time left.
	late := c.round.misses > 0 && v.timeLeft < .7*usual.timeLeft
	shortOfCPU := 2*c.round.waitedForCPU > c.round.successes+c.round.misses
	switch {
	case crowded && slow && (queueing || missing || late), shortOfCPU && v.latency > 3*usual.latency:
	case v.newHints > .15 && l.Running >= 4:
		reason = fmt.Sprintf("%.0f%% of answers said that it is overloaded", 100*v.hints)
	default:
		if !crowded || !slow || float64(l.Running) < 1.15*c.lastRunning {
			c.learn(v, l)
		}
		if !slow {
			c.cancelTimeout.seconds = 0
		}
		return
	}
	running := max(excess+usual.busy, v.busy, 2)
	limit := min(c.limitFor(v), running/2)
	gentle := (queueing || late) && !missing && !climbing && running < beyondChance(1.3*v.busy)
	if gentle {
		limit = running / 2 // A backlog that grows slowly may be none, and leaves time to find out.
	}
	sure := missing || climbing || queueing && excess > 2.2*c.plateauExcess
	c.begin(limit, v, l)
	c.sure, c.gentle, c.climbed = sure, gentle, climbing
	c.longCalls = max(c.usualRunning-beyondChance(usual.busy), 0)
	c.reason, c.backlog, c.drainTime, c.helped = reason, running, running/v.goodput, l.Shadow
}

// limitFor is the limit at which the goodput of v would come with the target latency.
func (c *Controller) limitFor(v reading) float64 { return max(v.goodput*c.target(v), 1.2*c.usual.busy) }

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
	usual.timeLeft += (v.timeLeft - usual.timeLeft) * share
	usual.spread += (v.spread - usual.spread) * share
	usual.hints += (v.hints - usual.hints) * share
	if v.latency < 2*usual.latency {
		share = max(share, .05)
	}
	c.usualRunning += (float64(l.Running) - c.usualRunning) * share
	usual.busy += (v.busy - usual.busy) * share
}

// climb reports whether, of the successes that took over least, each took longer than
// those that began before it, and how long they took by the end. Only a queue that is
// growing does that, so a handful of calls can show it. An instance that shares its
// dependency with many others has no more than that before its calls time out.
func (r *round) climb(least float64) (reached float64, ok bool) {
	var n, x, y, xx, xy, yy float64
	for _, t := range r.latest {
		if began, took := float64(t.began), float64(t.took); took > least {
			n, x, y, xx, xy, yy, reached = n+1, x+began, y+took, xx+began*began, xy+began*took, yy+took*took, max(reached, took)
		}
	}
	if n < 6 {
		return 0, false
	}
	// The slope of a line through them must be steep, and far beyond chance.
	xx, xy, yy = xx-x*x/n, xy-x*y/n, yy-y*y/n
	slope := xy / xx
	return reached, slope > .15 && slope > 6*math.Sqrt(max(yy-slope*xy, 0)/(n-2)/xx) && reached > 1.2*y/n
}
