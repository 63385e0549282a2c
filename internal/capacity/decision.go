package capacity

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Decision is what the controller wants.
type Decision struct {
	// Usual is how long a call takes when there is no queue.
	Usual time.Duration
	// Limit is 0 if there is none, and the rest is then unset.
	Limit int
	// Notable is set once the limit has lowered latency or shed a call.
	Notable bool
	Reason  string
	// Rate is how many calls end in a second, or 0 if that is not known yet.
	// Backlog is how many calls from before the limit may still be waiting.
	Rate, Backlog float64
	// CancelTimeout is how long callers wait before they cancel, or 0 if few of them do.
	CancelTimeout time.Duration
	// UsualTimeout is how long most callers can wait, or 0 if they have no deadline.
	UsualTimeout time.Duration
	// Trial is how long it may take to find that a new limit does not help, or 0.
	Trial time.Duration
	// Slowest is a latency that few calls exceed.
	Slowest time.Duration
	// BurstProgress is when a call last succeeded, while the backlog may be only a burst. Otherwise it is 0.
	BurstProgress time.Duration
}

// Decision returns the limit in force.
func (c *Controller) Decision(now time.Duration) Decision {
	d := Decision{Usual: seconds(c.usual.latency)}
	if c.limited != nil {
		d.Limit, d.Notable, d.Rate, d.Backlog = int(math.Ceil(c.limit)), c.helped || c.hasShed, c.pace.perSecond(now), c.backlog
		d.Slowest, d.CancelTimeout, d.BurstProgress = seconds(c.slowest), seconds(c.cancelTimeout.seconds), c.burstProgress()
		d.UsualTimeout = seconds(c.usual.timeLeft)
		if now < c.graceUntil && d.Rate != 0 {
			d.Rate = max(d.Rate, c.usual.goodput)
		}
		if c.first != nil {
			d.Trial = seconds(5 * c.latencyBefore)
			// A call's own time is not known yet. If the queue left it too little, none would succeed to show it.
			d.Slowest = max(d.Slowest, min(seconds(c.latencyBefore), d.CancelTimeout/2))
		}
		if c.ramping || c.isDoubtful() {
			d.Rate = 0 // It may be about to rise, so calls wait instead of being shed.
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
