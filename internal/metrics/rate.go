package metrics

import (
	"math"
	"time"
)

// Rate is a one-minute moving average of events a second.
type Rate struct {
	decayed float64
	at      time.Duration
}

// Add notes n events at a time that is not before an earlier one.
func (r *Rate) Add(at time.Duration, n uint64) {
	r.decayed, r.at = r.decayed*decay(at-r.at)+float64(n), at
}

// PerSecond is the average now, over events that began age ago. A young
// average is scaled up as if it had run for long, but for five seconds at
// least, so that one call is not a high rate.
func (r *Rate) PerSecond(now, age time.Duration) float64 {
	if r.decayed == 0 {
		return 0
	}
	return r.decayed * decay(now-r.at) / 60 / (1 - decay(max(age, 5*time.Second)))
}

func decay(d time.Duration) float64 { return math.Exp(-d.Minutes()) }
