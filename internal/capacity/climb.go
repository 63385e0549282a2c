package capacity

import (
	"cmp"
	"math"
)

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

// awaitsClimb reports whether a round of rare calls has seen its first slow ones, while
// others pile up. Ending it now would split the few answers that can show a climb.
func (c *Controller) awaitsClimb(l Load) bool {
	r, usual := &c.round, c.usual.latency
	if usual == 0 || r.successes >= 2*leastAnswers || r.misses+r.hints > 0 || !c.isCrowded(l) {
		return false
	}
	slow := 0
	for _, t := range r.latest {
		if float64(t.took) > 2*usual {
			slow++
		}
	}
	return slow > 0 && slow < leastAnswers && (l.Now-r.opens).Seconds() > 8*usual
}

// readClimb reads a round that has too few answers for anything else, if they show a climb.
func (c *Controller) readClimb(l Load) (v reading, ok bool) {
	reached, ok := c.round.climb(2 * c.usual.latency)
	if !ok {
		return v, false
	}
	v.goodput = c.round.good / (l.Now - c.round.opens).Seconds()
	v.measure(c.round.latest)
	v.timeout = cmp.Or(v.timeout, c.last.timeout)
	return v, reached > c.farAboveUsual(v)
}
