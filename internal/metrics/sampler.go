package metrics

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

// Timing a call costs about 100 ns, so every call is timed until that would
// show: in a long run of very quick calls, or at a very high rate. From there
// the share that is timed halves step by step, until Restart.
const (
	// Quick is the duration under which a call counts as very quick.
	Quick       = 20 * time.Microsecond
	quickRun    = 128  // quick calls in a row before the first step
	quickStep   = 8    // and between steps
	anyStep     = 8192 // calls of any length between steps
	maxHalvings = 9
)

// The actor is told to take the samples when there are batchSize of them, or
// watchedBatch of those that it has asked to hear of soon.
const batchSize, watchedBatch = 256, 8

// Sample is one timed call.
type Sample struct {
	End, Took time.Duration
	// Allowed is the seconds that it could have taken, or 0 if that is not known.
	Allowed float32
	// InFlight is how many calls were running as it ended, itself included.
	InFlight int32
	// Weight is how many calls it stands for.
	Weight  uint16
	Outcome outcome.Outcome
}

// Sampler chooses the calls to time, and keeps their samples for the actor.
// Callers only append, since a histogram of a quiet breaker is seldom in the cache.
type Sampler struct {
	halvings atomic.Uint32

	mu           sync.Mutex // protects the rest
	taken, quick int32
	// brief holds the durations of the latest very quick successes. Unlike pending
	// it is in the lock's cache line, which halves the cost of timing such a call.
	brief    [12]uint16
	numBrief uint8
	watching bool
	watched  uint8

	pending    []Sample
	watchAbove time.Duration
}

// Weight says how many calls the nth stands for; 0 means do not time it. The
// choice is made before the call runs, so it is fair to slow and quick alike,
// and it follows no period that a workload could share.
func (s *Sampler) Weight(n uint64) uint16 {
	halvings := s.halvings.Load() & 15
	if n*stripe.Golden > ^uint64(0)>>halvings {
		return 0
	}
	return 1 << halvings
}

// Add records a sample, and reports whether the actor should now drain them.
//
// lasted marks a call that was timed because it lasted, whether or not Weight
// chose it. While such calls are few each stands for itself, so that a slow turn
// after a run of quick calls is seen at once.
func (s *Sampler) Add(sample Sample, lasted bool) (full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lasted && s.taken < anyStep {
		sample.Weight = 1
	} else if sample.Weight == 0 {
		return false
	}
	s.taken++
	if s.quick++; sample.Took >= Quick {
		s.quick = 0
	}
	if h := uint32(min(max((s.quick-quickRun)/quickStep, s.taken/anyStep), maxHalvings)); h != s.halvings.Load() {
		s.halvings.Store(h)
	}
	before := len(s.pending)
	if sample.Took >= Quick || sample.Weight != 1 || sample.Outcome != outcome.Success {
		s.pending = append(s.pending, sample)
	} else if s.brief[s.numBrief], s.numBrief = uint16(sample.Took), s.numBrief+1; int(s.numBrief) == len(s.brief) {
		s.flushBrief(sample.End)
	}
	if s.watching && (sample.Took > s.watchAbove || sample.Outcome == outcome.Overloaded) {
		if s.watched++; s.watched == watchedBatch {
			return true
		}
	}
	return before < batchSize && len(s.pending) >= batchSize
}

func (s *Sampler) flushBrief(now time.Duration) {
	for _, took := range s.brief[:s.numBrief] {
		s.pending = append(s.pending, Sample{End: now, Took: time.Duration(took), InFlight: 1, Weight: 1, Outcome: outcome.Success})
	}
	s.numBrief = 0
}

// WatchAbove asks to hear soon of calls that take longer than d, and of hints of overload.
func (s *Sampler) WatchAbove(d time.Duration, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchAbove, s.watching = d, on
}

// Drain hands over the samples. Later ones go into spare, which may be nil.
func (s *Sampler) Drain(now time.Duration, spare []Sample) []Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushBrief(now)
	samples := s.pending
	s.pending, s.watched = spare[:0], 0
	return samples
}

// Restart goes back to timing every call.
func (s *Sampler) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken, s.quick = 0, 0
	s.halvings.Store(0)
}
