package capacity

import (
	"math"
	"time"
)

const (
	// longestBurst is how long calls may pile up before that counts as an overload.
	longestBurst = 3 * time.Second
	// LargestBurst is how many calls with no deadline may wait, however long that will take.
	LargestBurst = 10_000
)

// growth tells a burst from an overload. After a burst, or with a fixed number of workers,
// the calls in flight stop rising. In an overload they reach one new peak after another.
type growth struct {
	peak float64
	// lasted sums the times between looks that ended with a new peak, or with the queue at its bound.
	lasted, lookedAt time.Duration
}

func (g *growth) noteLoad(l Load) {
	elapsed := l.Now - g.lookedAt
	if elapsed < 250*time.Millisecond {
		return
	}
	if inFlight := float64(l.Running + l.Older + l.Queued); inFlight > g.peak+math.Sqrt(g.peak) || l.Refused && l.Queued > LargestBurst/2 {
		if g.peak != 0 {
			g.lasted += min(elapsed, time.Second)
		}
		g.peak = inFlight
	}
	g.lookedAt = l.Now
}

// burstProgress is when a call last succeeded, or 0 if the backlog is more than a burst.
func (c *Controller) burstProgress() time.Duration {
	if c.growth.lasted > longestBurst {
		return 0
	}
	return c.hangs.began + c.hangs.took
}
