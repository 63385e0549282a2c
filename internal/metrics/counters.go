// Package metrics has the counters and the sampler that callers write, and the
// windows and histograms into which a breaker's actor drains them.
package metrics

import (
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

// Counter names a count. Counts only grow.
type Counter uint8

// The counters. Each outcome that users see has the one of its own number; see [Of].
const (
	// Started counts admissions. A call that is counted before it ends starts a
	// second time, and Withdrawn ends that, so a plain call needs two additions.
	Started Counter = 0

	LateSuccesses = Counter(outcome.Shed) + iota // those that are not evidence for the window
	Withdrawn
	WouldReject
	FallbackSuccesses
	FallbackFailures
	FallbackRejections
	CacheHits
	Retries
	RetriesGranted
	RetriesDenied
	Hedges
	HedgesWon
	Batches
	Collapsed
	numCounters
)

// Of returns the counter of an outcome.
func Of(o outcome.Outcome) Counter { return Counter(o.CountedAs()) }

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

// Calls is how many calls have ended with the given outcome.
func (c *Counts) Calls(o outcome.Outcome) uint64 {
	if o == outcome.Success {
		return c[o] + c[LateSuccesses]
	}
	return c[o]
}

// Ended is how many calls have ended, and how many of those got no good answer.
func (c *Counts) Ended() (all, failed uint64) {
	for o := outcome.Success; o <= outcome.Shed; o++ {
		if all += c.Calls(o); o.WantsFallback() {
			failed += c[o]
		}
	}
	return all, failed
}

// Admitted is how many calls have been let in, the running ones included.
func (c *Counts) Admitted() uint64 {
	notRun := c[Withdrawn] + c[outcome.Shed]
	return max(c[Started], notRun) - notRun
}

// InFlight is how many calls have started and not ended.
func (c *Counts) InFlight() int {
	n := c[Started] + c[outcome.Rejected] // A rejected call never starts.
	for _, ended := range c[Started+1 : Withdrawn+1] {
		n -= ended
	}
	return int(n)
}

// Stripe is one set of counters. A call starts and ends on the same one.
type Stripe [numCounters]atomic.Uint64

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

// paddedStripe fills whole cache lines.
type paddedStripe struct {
	Stripe
	_ [24 - numCounters]uint64
}

type spread struct {
	// A slice, since the nil check of a pointer to an array reads its first
	// stripe: every CPU would then fight the one that counts there.
	stripes []paddedStripe
	salt    uint64
}

// Stripe returns the calling goroutine's stripe.
func (c *Counters) Stripe() *Stripe {
	if s := c.spread.Load(); s != nil {
		return &s.stripes[stripe.Hint(s.salt)%numStripes].Stripe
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
		c.spread.CompareAndSwap(nil, &spread{stripes: make([]paddedStripe, numStripes)})
	}
}

// Sum reads one counter.
func (c *Counters) Sum(counter Counter) uint64 {
	sum := c.first[counter].Load()
	if s := c.spread.Load(); s != nil {
		for i := range s.stripes {
			sum += s.stripes[i].Stripe[counter].Load()
		}
	}
	return sum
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
