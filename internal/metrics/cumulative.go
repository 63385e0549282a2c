package metrics

import (
	"iter"
	"slices"
	"time"
)

const ms = time.Millisecond

// Each bound is one more series for every breaker, so they are few.
var bounds = [...]time.Duration{5 * ms, 25 * ms, 100 * ms, 250 * ms, 1000 * ms, 2500 * ms, 10000 * ms}

// Cumulative is a coarse histogram of every duration since the breaker began,
// in the form that monitoring systems scrape.
type Cumulative struct {
	Count uint64
	// Seconds is the sum of the durations.
	Seconds float64
	counts  [len(bounds)]uint64
}

// Buckets yields rising bounds, each with the number of durations up to it.
func (c *Cumulative) Buckets() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		var upTo uint64
		for i, bound := range bounds {
			if upTo += c.counts[i]; !yield(bound, upTo) {
				return
			}
		}
	}
}

func (c *Cumulative) add(d time.Duration, weight uint64) {
	c.Count += weight
	c.Seconds += d.Seconds() * float64(weight)
	if i, _ := slices.BinarySearch(bounds[:], d); i < len(bounds) {
		c.counts[i] += weight
	}
}
