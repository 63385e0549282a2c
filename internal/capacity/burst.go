package capacity

import (
	"math"
	"time"
)

// growth tells a burst from an overload. After a burst, or with a fixed number of workers,
// the calls in flight stop rising. In an overload they reach one new peak after another.
type growth struct {
	peak   float64
	rises  int
	lookAt time.Duration
}

const (
	// An overload is one that has grown at mostRises looks, which are lookEvery apart.
	lookEvery = 500 * time.Millisecond
	mostRises = 7
)

func (g *growth) noteLoad(l Load) {
	if l.Now < g.lookAt {
		return
	}
	g.lookAt = l.Now + lookEvery
	if inFlight := float64(l.Running + l.Older + l.Queued); inFlight > g.peak+math.Sqrt(g.peak) {
		g.peak, g.rises = inFlight, g.rises+1
	}
}

// burstProgress is when a call last succeeded, or 0 if the backlog is more than a burst.
func (c *Controller) burstProgress() time.Duration {
	if c.hasShed || c.growth.rises >= mostRises {
		return 0
	}
	return c.hangs.began + c.hangs.took
}
