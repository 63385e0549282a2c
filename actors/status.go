package actors

import (
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// Totals count calls by outcome. Each call is in exactly one.
type Totals struct {
	Successes, Failures, Timeouts, Ignored, Rejected, Shed uint64
}

// Calls is the sum of all outcomes.
func (t Totals) Calls() uint64 { return t.Successes + t.Ignored + t.Failed() }

// Failed counts the calls that got no good answer: all but successes and
// ignored ones. It is what Lagom calls failures.
func (t Totals) Failed() uint64 { return t.Failures + t.Timeouts + t.Rejected + t.Shed }

// Activity counts what happens around calls.
type Activity struct {
	// WouldReject counts the calls that ran only because of shadow mode.
	WouldReject uint64
	// FallbackRejections were over max-concurrent-fallbacks.
	FallbackSuccesses, FallbackFailures, FallbackRejections uint64
	CacheHits                                               uint64
	// RetriesDenied were over retry-budget.
	Retries, RetriesDenied uint64
	// Collapsed counts the requests that Batches served.
	Batches, Collapsed uint64
}

// Event is a transition.
type Event struct {
	ID       string
	From, To circuit.State
	Time     time.Time
	Cause    circuit.Cause
	// Err is the error of the call that caused it, if there was one.
	Err error
	// Streak, Window and Totals are the counts just before it.
	Streak uint64
	Window circuit.Health
	Totals Totals
}

// Status is a breaker at one moment.
type Status struct {
	ID    string
	Time  time.Time
	State circuit.State
	// Since is when State began.
	Since time.Time
	// NextProbe is when an open circuit turns half-open; otherwise, and while
	// forced open, it is zero.
	NextProbe time.Time
	// Force is the force in effect. ForcedByHand tells Force's from a file's.
	Force        conf.Force
	ForcedByHand bool
	// FirstUse numbers breakers in order of first use, from 1; 0 is unused.
	FirstUse uint64

	// Totals and Activity are since the start.
	Totals   Totals
	Activity Activity
	// Rolling and RollingActivity cover the window, and outlast a closing.
	Rolling         Totals
	RollingActivity Activity
	// Streak and Window are what the trip rules judge.
	Streak uint64
	Window circuit.Health

	// InFlight includes abandoned work, but not the Queued calls.
	InFlight, Queued int
	// PeakInFlight is the most seen in the window, queued calls included.
	PeakInFlight int
	// PoolRunning and PoolQueued are the load of its bulkhead, shared or not.
	PoolRunning, PoolQueued int

	// Throughput and FailedThroughput are one-minute moving averages of
	// Totals.Calls and Totals.Failed, a second.
	Throughput, FailedThroughput float64
	// Latency covers the successes, failures and timeouts of latency-window,
	// and LatencyTotal those since the start. Both are zero with latency off.
	Latency      metrics.Distribution[time.Duration]
	LatencyTotal metrics.Cumulative
	// BatchSizes covers the collapsers' batches of latency-window.
	BatchSizes metrics.Distribution[int]

	// Transitions counts those since the start, by the state that they led to.
	Transitions [3]uint64
	// History is the latest transitions, oldest first, and always the one that
	// began the present outage. It also lists acts of control that moved nothing.
	History  []Event
	Settings conf.Settings
}

func totalsOf(c *metrics.Counts) Totals {
	return Totals{
		Successes: c[metrics.Successes] + c[metrics.LateSuccesses],
		Failures:  c[metrics.Failures], Timeouts: c[metrics.Timeouts], Ignored: c[metrics.Ignored],
		Rejected: c[metrics.Rejected], Shed: c[metrics.Shed],
	}
}

func activityOf(c *metrics.Counts) Activity {
	return Activity{
		WouldReject:       c[metrics.WouldReject],
		FallbackSuccesses: c[metrics.FallbackSuccesses], FallbackFailures: c[metrics.FallbackFailures],
		FallbackRejections: c[metrics.FallbackRejections],
		CacheHits:          c[metrics.CacheHits],
		Retries:            c[metrics.Retries], RetriesDenied: c[metrics.RetriesDenied],
		Batches: c[metrics.Batches], Collapsed: c[metrics.Collapsed],
	}
}

// setCounts fills in what calls go on changing after the actor has stopped.
func (s *Status) setCounts(b *Breaker, c *metrics.Counts) {
	s.Totals, s.Activity = totalsOf(c), activityOf(c)
	s.Queued = int(b.Queued.Load())
	s.InFlight = max(c.InFlight()-s.Queued, 0)
	if bulkhead := b.Gate().Policy.Bulkhead; bulkhead != nil {
		s.PoolRunning, s.PoolQueued = bulkhead.Load()
	}
}

func (k *keeper) describe(s *Status) {
	bk, recent, summary := &k.books, k.books.recentSum(), k.books.summary()
	now, age := k.now-bk.born, k.now-k.firstUseAt
	*s = Status{
		ID: k.breaker.id, Time: time.Now(), State: k.state, Since: k.since,
		Force: k.force(), ForcedByHand: k.byHand != conf.ForceNone, FirstUse: k.breaker.FirstUse(),
		Rolling: totalsOf(&recent.counts), RollingActivity: activityOf(&recent.counts),
		Streak: k.epoch.streak.Load(), Window: bk.healthSum(),
		Throughput: bk.calls.PerSecond(now, age), FailedThroughput: bk.failedCalls.PerSecond(now, age),
		BatchSizes:  summary.batchSizes,
		Transitions: k.transitions, History: slices.Clone(k.history), Settings: k.policy.Settings,
	}
	s.setCounts(k.breaker, &bk.counts)
	s.PeakInFlight = max(recent.peak, s.InFlight+s.Queued)
	if next := k.nextProbe(); !next.IsZero() {
		s.NextProbe = s.Time.Add(next.Sub(s.Time)) // by today's wall clock
	}
	if k.policy.Latency {
		s.Latency, s.LatencyTotal = summary.latency, k.breaker.sampler.Cumulative()
	}
}
