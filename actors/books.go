package actors

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// books are an actor's metrics: what it has drained from the callers' counters.
type books struct {
	// born is where buckets begin, which spreads the breakers' ticks over time.
	born time.Duration
	// active is set by any count since the last tick.
	active bool

	counts  metrics.Counts // at the last drain
	drained circuit.Health // the epoch's counters at the last drain

	health  metrics.Window[circuit.Health] // emptied on closing
	recent  metrics.Window[recent]
	samples metrics.Window[metrics.Samples]
	cached  *summary

	calls, failedCalls metrics.Rate
}

type recent struct {
	counts metrics.Counts
	peak   int
}

// summary is the digest of the samples, kept until they change.
type summary struct {
	latency    metrics.Distribution[time.Duration]
	batchSizes metrics.Distribution[int]
	successP99 time.Duration
	anySuccess bool
}

func window(p *Policy) metrics.Span { return metrics.Span{Length: p.Window, Buckets: p.WindowBuckets} }

func latencyWindow(p *Policy) metrics.Span {
	return metrics.Span{Length: p.LatencyWindow, Buckets: p.LatencyBuckets}
}

// drain books all that is new as of the time at. It reports whether anything
// was, and whether any of it bears on the circuit.
func (bk *books) drain(b *Breaker, e *epoch, at time.Duration, p *Policy) (used, evidence bool) {
	at -= bk.born
	// Slow calls are read first and written last, so their rate never reads high.
	seen := circuit.Health{Slow: e.slow.count.Load()}
	seen.SlowCancelled, seen.Failures = e.slowCancelled.Load(), e.failures.count.Load()
	counts := b.counters.Read()
	growth := counts.Since(&bk.counts)
	health := circuit.Health{
		Failures:      seen.Failures - bk.drained.Failures,
		Slow:          seen.Slow - bk.drained.Slow,
		SlowCancelled: seen.SlowCancelled - bk.drained.SlowCancelled,
	}
	health.Calls = growth[metrics.Successes] + health.Failures
	bk.counts, bk.drained = counts, seen

	if evidence = health != (circuit.Health{}); evidence {
		bk.health.At(at, window(p)).Add(health)
	}
	samples, peak := b.sampler.Drain()
	if samples != nil {
		bk.samples.At(at, latencyWindow(p)).Merge(samples)
		bk.cached = nil
	}
	if used = growth != (metrics.Counts{}); used {
		bk.active = true
		bucket := bk.recent.At(at, window(p))
		bucket.counts.Add(&growth)
		bucket.peak = max(bucket.peak, peak)
		totals := totalsOf(&growth)
		bk.calls.Add(at, totals.Calls())
		bk.failedCalls.Add(at, totals.Failed())
	}
	return used, evidence
}

func (bk *books) expire(now time.Duration, p *Policy) {
	now -= bk.born
	bk.health.Expire(now, window(p))
	bk.recent.Expire(now, window(p))
	if bk.samples.Expire(now, latencyWindow(p)) {
		bk.cached = nil
	}
}

func (bk *books) untilNextBucket(now time.Duration, p *Policy) time.Duration {
	return min(window(p).UntilNext(now-bk.born), latencyWindow(p).UntilNext(now-bk.born))
}

func (bk *books) healthSum() (sum circuit.Health) {
	for bucket := range bk.health.All() {
		sum.Add(*bucket)
	}
	return sum
}

func (bk *books) recentSum() (sum recent) {
	for bucket := range bk.recent.All() {
		sum.counts.Add(&bucket.counts)
		sum.peak = max(sum.peak, bucket.peak)
	}
	return sum
}

func (bk *books) summary() *summary {
	if bk.cached == nil {
		var all metrics.Samples
		for bucket := range bk.samples.All() {
			all.Merge(bucket)
		}
		s := &summary{
			batchSizes: metrics.Summarise[int](&all.BatchSizes),
			successP99: time.Duration(all.Successes.Quantile(.99)),
			anySuccess: !all.Successes.Empty(),
		}
		all.Successes.Merge(&all.Failures)
		s.latency = metrics.Summarise[time.Duration](&all.Successes)
		bk.cached = s
	}
	return bk.cached
}
