package metrics

import (
	"slices"
	"time"
)

const ms = time.Millisecond

// Bounds are the upper ends of a Cumulative's buckets. Each is one more series
// for every breaker, so they are few.
var Bounds = [...]time.Duration{5 * ms, 25 * ms, 100 * ms, 250 * ms, 1000 * ms, 2500 * ms, 10000 * ms}

// Cumulative is a coarse histogram of every duration since the breaker began.
type Cumulative struct {
	Count   uint64
	Seconds float64
	Counts  [len(Bounds)]uint64
}

// Add records a duration that stands for weight durations.
func (c *Cumulative) Add(d time.Duration, weight uint64) {
	c.Count += weight
	c.Seconds += d.Seconds() * float64(weight)
	if i, _ := slices.BinarySearch(Bounds[:], d); i < len(Bounds) {
		c.Counts[i] += weight
	}
}
