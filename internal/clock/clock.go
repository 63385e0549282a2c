// Package clock tells time as a duration since a panel began. Such a reading
// costs half of time.Now, fits one atomic word and ignores the wall clock.
package clock

import (
	"math"
	"time"
)

// Never is later than every reading.
const Never = time.Duration(math.MaxInt64)

// Clock gives readings above zero, so that zero can mean "not read".
type Clock struct {
	origin time.Time
	pauses pauseDetector
}

// New starts a clock.
func New() *Clock { return &Clock{origin: time.Now().Add(-1)} }

// Now reads the clock.
func (c *Clock) Now() time.Duration { return time.Since(c.origin) }

// Time turns a reading into a time to wait for.
func (c *Clock) Time(reading time.Duration) time.Time { return c.origin.Add(reading) }

// Reading is the reverse of Time.
func (c *Clock) Reading(t time.Time) time.Duration { return t.Sub(c.origin) }

// Add returns reading+d, or Never where that would overflow.
func Add(reading, d time.Duration) time.Duration {
	return reading + min(d, Never-reading)
}
