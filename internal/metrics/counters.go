// Package metrics has the counters and the sampler that callers write, and the
// windows and histograms into which a breaker's actor drains them.
package metrics

import (
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

// Counter names a count. Counts only grow.
type Counter uint8

// The counters. Those that a plain call writes share a cache line.
const (
	// Started counts admissions. A call that is counted before it ends starts a
	// second time, and Withdrawn ends that, so a plain call needs two additions.
	Started Counter = iota
	Successes
	LateSuccesses // those that are not evidence for the window
	Failures
	Timeouts
	Ignored
	Shed
	Withdrawn
	Rejected
	WouldReject
	FallbackSuccesses
	FallbackFailures
	FallbackRejections
	CacheHits
	Retries
	RetriesDenied
	Batches
	Collapsed
	numCounters
)

// Counts is a reading of every counter.
type Counts [numCounters]uint64

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	for i := range c {
		c[i] += other[i]
	}
}

// Since returns the growth from an earlier reading.
func (c *Counts) Since(earlier *Counts) (growth Counts) {
	for i := range c {
		growth[i] = c[i] - earlier[i]
	}
	return growth
}

// InFlight is how many calls have started and not ended.
func (c *Counts) InFlight() int {
	n := c[Started]
	for _, ended := range c[Successes : Withdrawn+1] {
		n -= ended
	}
	return int(n)
}

// Stripe is one set of counters. A call starts and ends on the same one.
type Stripe [24]atomic.Uint64 // whole cache lines

// Count adds one and returns the new count.
func (s *Stripe) Count(c Counter) uint64 { return s[c].Add(1) }

func (s *Stripe) readInto(sum *Counts) {
	// Started comes last, so InFlight errs upwards: a busy breaker never looks idle.
	for i := len(sum) - 1; i >= 0; i-- {
		sum[i] += s[i].Load()
	}
}

// Counters begin as one stripe, and spread only if callers collide on it.
type Counters struct {
	spread atomic.Pointer[spread]
	first  Stripe
}

const numStripes = 16

type spread struct {
	// A slice, since the nil check of a pointer to an array reads its first
	// stripe: every CPU would then fight the one that counts there.
	stripes []Stripe
	salt    uint64
}

// Stripe returns the calling goroutine's stripe.
func (c *Counters) Stripe() *Stripe {
	if s := c.spread.Load(); s != nil {
		return &s.stripes[stripe.Hint(s.salt)%numStripes]
	}
	return &c.first
}

// CheckAlone is called a moment after a count reached n. If it has moved on,
// the stripe is shared, and goroutines are dealt out over the stripes anew.
func (c *Counters) CheckAlone(s *Stripe, counter Counter, n uint64) {
	if s[counter].Load() == n {
		return
	}
	if old := c.spread.Load(); old != nil {
		c.spread.Store(&spread{old.stripes, old.salt + 1})
	} else {
		c.spread.CompareAndSwap(nil, &spread{stripes: make([]Stripe, numStripes)})
	}
}

// Read sums the stripes.
func (c *Counters) Read() (sum Counts) {
	c.first.readInto(&sum)
	if s := c.spread.Load(); s != nil {
		for i := range s.stripes {
			s.stripes[i].readInto(&sum)
		}
	}
	return sum
}
