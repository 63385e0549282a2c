package metrics

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

// Timing a call costs about 100 ns, so every call is timed until that would
// show: in a long run of very quick calls, or at a very high rate. From there
// the share that is timed halves step by step, until Restart.
const (
	quick       = 20 * time.Microsecond
	quickRun    = 128  // quick calls in a row before the first step
	quickStep   = 8    // and between steps
	anyStep     = 8192 // calls of any length between steps
	maxHalvings = 9
)

// Samples is what callers have measured since the last Drain.
type Samples struct {
	Successes, Failures Histogram // durations
	BatchSizes          Histogram
}

// Merge adds all of other to s.
func (s *Samples) Merge(other *Samples) {
	s.Successes.Merge(&other.Successes)
	s.Failures.Merge(&other.Failures)
	s.BatchSizes.Merge(&other.BatchSizes)
}

// Stride chooses the calls to time. It is apart from its Sampler so that it can
// sit beside what else every call reads.
type Stride struct{ halvings atomic.Uint32 }

// Weight says how many calls the nth stands for; 0 means do not time it. The
// choice is made before the call runs, so it is fair to slow and quick alike,
// and it follows no period that a workload could share.
func (s *Stride) Weight(n uint64) uint16 {
	halvings := s.halvings.Load() & 15
	if n*stripe.Golden > ^uint64(0)>>halvings {
		return 0
	}
	return 1 << halvings
}

// Sampler keeps the durations of timed calls for the actor, and sets the Stride.
type Sampler struct {
	Stride   *Stride
	Counters *Counters

	mu           sync.Mutex
	taken, quick int
	peak         int
	pending      *Samples
	cumulative   Cumulative
}

// Call records a call, in the histogram of its kind. A sure one is of a sort that
// is timed whether sampled or not. While they are few, each then stands for
// itself, so that a slow turn after a run of quick calls is seen at once.
func (s *Sampler) Call(d time.Duration, weight uint16, sure bool, kind Kind) {
	// Concurrency peaks just before some call ends, so it is looked at here.
	inFlight := 1
	if d >= quick {
		counts := s.Counters.Read()
		inFlight = counts.InFlight()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peak = max(s.peak, inFlight)
	if sure && s.taken < anyStep {
		weight = 1
	} else if weight == 0 {
		return
	}
	s.taken++
	if s.quick++; d >= quick {
		s.quick = 0
	}
	if h := uint32(min(max((s.quick-quickRun)/quickStep, s.taken/anyStep), maxHalvings)); h != s.Stride.halvings.Load() {
		s.Stride.halvings.Store(h)
	}
	switch kind {
	case Good:
		s.samples().Successes.Add(int64(d), uint64(weight))
	case Bad:
		s.samples().Failures.Add(int64(d), uint64(weight))
	default:
		return
	}
	s.cumulative.add(d, uint64(weight))
}

// Kind is what a call says of the dependency.
type Kind uint8

// The kinds.
const (
	Neither Kind = iota
	Good
	Bad
)

// Batch records the size of a batch.
func (s *Sampler) Batch(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples().BatchSizes.Add(int64(size), 1)
}

// Drain hands over the samples, or nil, and the most calls seen in flight.
func (s *Sampler) Drain() (samples *Samples, peak int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	samples, peak = s.pending, s.peak
	s.pending, s.peak = nil, 0
	return samples, peak
}

// Cumulative returns the durations since the start.
func (s *Sampler) Cumulative() Cumulative {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cumulative
}

// Restart goes back to timing every call.
func (s *Sampler) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken, s.quick = 0, 0
	s.Stride.halvings.Store(0)
}

func (s *Sampler) samples() *Samples {
	if s.pending == nil {
		s.pending = new(Samples)
	}
	return s.pending
}
