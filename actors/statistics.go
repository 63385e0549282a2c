package actors

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// statistics are what an actor has drained from the callers' counters and samples.
type statistics struct {
	// born is when the breaker was made. Buckets are counted from it, so that breakers do not all tick at once.
	born time.Duration
	// active is set by any count since the last tick.
	active bool

	counts  metrics.Counts // at the last drain
	drained circuit.Health // the generation's counts at the last drain

	health     metrics.Window[circuit.Health] // emptied on closing
	lastCalls  *gate.CallWindow               // takes the place of health under a window of calls
	recent     metrics.Window[recent]
	histograms metrics.Window[histograms]
	cumulative metrics.Cumulative
	cached     *summary

	calls, failedCalls metrics.Rate
}

type recent struct {
	counts metrics.Counts
	peak   int
}

type histograms struct{ successes, failures, batchSizes metrics.Histogram }

// summary is the digest of the histograms, kept until they change.
type summary struct {
	latency metrics.Distribution[time.Duration]
	// These are of the successes alone.
	anySuccess  bool
	median, p99 time.Duration
}

func window(p *gate.Policy) metrics.Span {
	return metrics.Span{Length: p.Window, Buckets: p.WindowBuckets}
}

func latencyWindow(p *gate.Policy) metrics.Span {
	return metrics.Span{Length: p.LatencyWindow, Buckets: p.LatencyBuckets}
}

// addCounts files what the counters have gained under the time at. It returns
// that growth, and the part that bears on the circuit.
func (s *statistics) addCounts(counters *metrics.Counters, g *gate.Generation, at time.Duration, p *gate.Policy) (growth metrics.Counts, health circuit.Health) {
	at -= s.born
	// Slow calls are read first and written last, so their rate never reads high.
	seen := circuit.Health{Slow: g.Slow.Count.Load()}
	seen.SlowCancelled, seen.Failures = g.SlowCancelled.Load(), g.Failures.Count.Load()
	counts := counters.Read()
	growth = counts.Since(&s.counts)
	health = circuit.Health{
		Failures:      seen.Failures - s.drained.Failures,
		Slow:          seen.Slow - s.drained.Slow,
		SlowCancelled: seen.SlowCancelled - s.drained.SlowCancelled,
	}
	health.Calls = growth[outcome.Success] + health.Failures
	s.counts, s.drained = counts, seen

	if health != (circuit.Health{}) {
		s.health.At(at, window(p)).Add(health)
	}
	if growth != (metrics.Counts{}) {
		s.active = true
		s.recent.At(at, window(p)).counts.Add(&growth)
		all, failed := growth.Ended()
		s.calls.Add(at, all)
		s.failedCalls.Add(at, failed)
	}
	return growth, health
}

func (s *statistics) addSamples(samples []metrics.Sample, at time.Duration, p *gate.Policy) {
	h, bucket := s.histogramsAt(at, p), s.recent.At(at-s.born, window(p))
	for _, sample := range samples {
		bucket.peak = max(bucket.peak, int(sample.InFlight))
		switch sample.Outcome.CountedAs() {
		case outcome.Success:
			h.successes.Add(int64(sample.Took), uint64(sample.Weight))
		case outcome.Failure, outcome.Timeout:
			h.failures.Add(int64(sample.Took), uint64(sample.Weight))
		default:
			continue
		}
		s.cumulative.Add(sample.Took, uint64(sample.Weight))
	}
}

// histogramsAt returns histograms to add to.
func (s *statistics) histogramsAt(at time.Duration, p *gate.Policy) *histograms {
	s.cached = nil
	return s.histograms.At(at-s.born, latencyWindow(p))
}

func (s *statistics) expire(now time.Duration, p *gate.Policy) {
	now -= s.born
	s.health.Expire(now, window(p))
	s.recent.Expire(now, window(p))
	if s.histograms.Expire(now, latencyWindow(p)) {
		s.cached = nil
	}
}

func (s *statistics) untilNextBucket(now time.Duration, p *gate.Policy) time.Duration {
	return min(window(p).UntilNext(now-s.born), latencyWindow(p).UntilNext(now-s.born))
}

// tripped names the rate rule that the window breaks, if addCounts has just added to it.
func (s *statistics) tripped(added circuit.Health, p *gate.Policy) circuit.Cause {
	switch {
	case s.lastCalls != nil:
		return s.lastCalls.Tripped(s.counts[outcome.Success], p.Settings)
	case added == circuit.Health{}:
		return ""
	}
	return s.healthSum(p).Tripped(p.Settings)
}

// emptyWindow forgets what the rate rules judge.
func (s *statistics) emptyWindow(p *gate.Policy) {
	s.health.Clear()
	if s.lastCalls = nil; p.WindowCalls > 0 {
		s.lastCalls = gate.NewCallWindow(s.counts[outcome.Success])
	}
}

func (s *statistics) healthSum(p *gate.Policy) (sum circuit.Health) {
	if s.lastCalls != nil {
		return s.lastCalls.Health(p.Settings)
	}
	for bucket := range s.health.All() {
		sum.Add(*bucket)
	}
	return sum
}

func (s *statistics) recentSum() (sum recent) {
	for bucket := range s.recent.All() {
		sum.counts.Add(&bucket.counts)
		sum.peak = max(sum.peak, bucket.peak)
	}
	return sum
}

func (s *statistics) summary() *summary {
	if s.cached == nil {
		all := new(metrics.Histogram)
		for bucket := range s.histograms.All() {
			all.Merge(&bucket.successes)
		}
		good := metrics.Summarise[time.Duration](all)
		s.cached = &summary{anySuccess: good.Count > 0, median: good.P50, p99: good.P99}
		for bucket := range s.histograms.All() {
			all.Merge(&bucket.failures)
		}
		s.cached.latency = metrics.Summarise[time.Duration](all)
	}
	return s.cached
}

func (s *statistics) batchSizes() metrics.Distribution[int] {
	var all metrics.Histogram
	for bucket := range s.histograms.All() {
		all.Merge(&bucket.batchSizes)
	}
	return metrics.Summarise[int](&all)
}
