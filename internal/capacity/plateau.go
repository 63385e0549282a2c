package capacity

import "math"

// plateau is the first slow round with the present goodput. In a queue, more calls are
// in flight and they take longer, but no more are served. When calls have only become
// slower, goodput dips and then climbs back, so that each round begins a new plateau.
type plateau struct {
	latency, noise, goodput float64
	// excess is how many more calls than usual were running.
	excess float64
}

// isRaised reports whether a round is slow enough to be on a plateau.
func (c *Controller) isRaised(v reading, excess float64) bool {
	return v.latency >= min(2*c.usual.latency, v.timeout/5) && excess >= 1
}

// compare returns logarithms: of the rise in latency, of the change in goodput,
// and of the most that goodput could have changed in a queue.
func (p *plateau) compare(v reading, excess float64) (slower, change, allowed float64) {
	slower, change = math.Log(v.latency/p.latency), math.Abs(math.Log(v.goodput/p.goodput))
	return slower, change, min(max(math.Log(excess/p.excess), slower)/2, .6)
}

func (c *Controller) isOnPlateau(v reading, excess float64) bool {
	if c.plateau == nil {
		return false
	}
	_, change, allowed := c.plateau.compare(v, excess)
	return change < max(.35, allowed)
}

// isNarrow reports whether calls take about equally long, as in a first-come queue.
func (c *Controller) isNarrow(v reading) bool { return v.spread < .3 && c.last.spread < .7 }

// isQueueing reports whether latency and calls in flight have risen since the plateau began.
func (c *Controller) isQueueing(v reading, excess float64) bool {
	from := c.plateau
	if from == nil || !c.isRaised(v, excess) {
		return false
	}
	slower, change, allowed := from.compare(v, excess)
	more := excess > beyondChance(1.2*from.excess) || v.latency > v.timeout/2 && excess > from.excess
	standardErrors := 4.0 // Latencies that vary much often seem to rise, and every round is another chance.
	if c.isNarrow(v) {
		standardErrors = 2.5
	}
	return more && change < allowed && slower > .25+standardErrors*math.Hypot(v.noise, from.noise)
}
