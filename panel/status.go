package panel

import (
	"iter"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Status is a breaker at one moment.
type Status struct {
	ID    string
	Time  time.Time
	State State
	// Since is when State began.
	Since time.Time
	// NextProbe is when an open circuit lets a probe in. In other states, and
	// while forced open, it is zero.
	NextProbe time.Time
	// Force is the force in effect. ForcedByHand tells [Breaker.Force]'s from a file's.
	Force        Force
	ForcedByHand bool
	// ForcedSince is when that force was set, and zero without one.
	ForcedSince time.Time
	// Health is how callers fare, and HealthSince when that began. Probes do not
	// restart it, and under [ForceOpen] it is the force's time.
	Health      Health
	HealthSince time.Time
	// IncidentEnd is when the latest [Incident] of the last hour ended, or zero.
	IncidentEnd time.Time
	// FirstUse numbers breakers in order of first use, from 1; 0 is unused.
	FirstUse uint64

	// Totals and Activity are since the start.
	Totals   Totals
	Activity Activity
	// HasFallback says that some call has brought a fallback, whether or not it ran.
	HasFallback bool
	// ShedBy splits Totals.Shed by reason, such as "bulkhead-full" or "rate-limit", and
	// ShedByPriority by the priority of the calls.
	ShedBy         map[string]uint64
	ShedByPriority map[Priority]uint64
	// Rolling and RollingActivity cover the window, and outlast a closing.
	Rolling         Totals
	RollingActivity Activity
	// Recent is the part of Rolling since the circuit last closed, was reset or
	// was forced closed. Health is judged by it.
	Recent Totals
	// Streak, the failures in a row, and Window are what the trip rules look at.
	Streak uint64
	Window Window

	// InFlight includes abandoned work, but not the Queued calls.
	InFlight, Queued int
	// PeakInFlight is the most seen in the window, queued calls included.
	PeakInFlight int
	// Limit is the limit on concurrent calls, fixed or adaptive, or 0 while there is none.
	Limit int
	// Reason explains an adaptive limit, as in "limited to 24 calls: latency rose
	// from 20 ms to 310 ms". It is empty while there is none.
	Reason string
	// HedgeDelay is after how long a call is hedged, or 0 while none is.
	HedgeDelay time.Duration
	// PoolRunning and PoolQueued are the load of its bulkhead, shared or not.
	PoolRunning, PoolQueued int

	// Throughput and FailedThroughput are one-minute moving averages of
	// Totals.Calls and Totals.Failed, a second.
	Throughput, FailedThroughput float64
	// Latency covers the successes, failures and timeouts of latency-window,
	// and LatencyTotal those since the start. Both are zero with latency off.
	Latency      Distribution[time.Duration]
	LatencyTotal Histogram
	// BatchSizes covers the collapsers' batches of latency-window.
	BatchSizes Distribution[int]

	// Transitions counts those since the start, by the State that they led to.
	Transitions [3]uint64
	// History is the latest transitions, oldest first, and always the one that
	// began the present outage. It also lists acts of control that moved nothing.
	History  []Event
	Settings conf.Settings
}

// Totals count calls by outcome. Each call is in exactly one.
type Totals struct {
	Successes, Failures, Timeouts, Ignored, Rejected, Shed uint64
}

func (t *Totals) field(o Outcome) *uint64 {
	return [...]*uint64{&t.Successes, &t.Failures, &t.Timeouts, &t.Ignored, &t.Rejected, &t.Shed}[o-Success]
}

// Of returns the count of one of the [Outcomes].
func (t Totals) Of(o Outcome) uint64 { return *t.field(o) }

// Add adds the counts of other.
func (t *Totals) Add(other Totals) {
	for _, o := range Outcomes() {
		*t.field(o) += other.Of(o)
	}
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
	// HedgesWon are the Hedges that answered first.
	Hedges, HedgesWon uint64
	// Collapsed counts the requests that Batches served.
	Batches, Collapsed uint64
}

// Window is the calls of the rolling window, as the rate rules see them.
type Window struct {
	// Calls are the successes and Failures.
	Calls uint64
	// Failures include timeouts, and shed calls under shed-is-failure.
	Failures uint64
	// Slow calls lasted longer than slow-call-duration.
	Slow uint64
	// SlowCancelled are those of Slow that their callers gave up on. They are
	// not among Calls, since they say nothing of failure.
	SlowCancelled uint64
}

// Distribution summarises values. Percentiles are within 2% of the true ones.
// All is zero when there were no values.
type Distribution[T time.Duration | int] struct {
	Count                                         uint64
	Min, Mean, Max                                T
	P25, P50, P75, P90, P95, P98, P99, P995, P999 T
}

// Histogram counts durations in the form that monitoring systems scrape.
type Histogram struct {
	Count uint64
	// Seconds is the sum of the durations.
	Seconds float64
	counts  [len(metrics.Bounds)]uint64
}

// Buckets yields rising bounds, each with the number of durations up to it.
func (h *Histogram) Buckets() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		var upTo uint64
		for i, bound := range metrics.Bounds {
			if upTo += h.counts[i]; !yield(bound, upTo) {
				return
			}
		}
	}
}

// read fills in s from an actor. The snapshot is only there to be used again.
func (s *Status) read(ref *gate.Ref, from *gate.Snapshot) {
	if !ref.Ask(from) {
		*from = *ref.Final
		from.Counts = ref.Counters.Read() // Calls may have ended since.
	}
	g, queued := from.Gate, int(ref.Queued.Load())
	*s = Status{
		ID: ref.ID, Time: time.Now(), State: State(g.State), Since: from.Since,
		Force: g.Force, ForcedByHand: from.ForcedByHand, FirstUse: ref.FirstUse.Load(), IncidentEnd: from.IncidentEnd,
		ForcedSince: from.ForcedSince, Health: Health(from.Health), HealthSince: from.HealthSince, Recent: totalsOf(&from.Recent),
		Totals: totalsOf(&from.Counts), Activity: activityOf(&from.Counts), HasFallback: ref.HasFallback.Load(),
		Rolling: totalsOf(&from.Rolling), RollingActivity: activityOf(&from.Rolling),
		Limit: max(from.Limit, g.Policy.MaxConcurrentCalls), Reason: from.Reason, HedgeDelay: time.Duration(ref.HedgeDelay.Load()),
		Streak: from.Streak, Window: Window(from.Window),
		InFlight: max(from.Counts.InFlight()-queued, 0), Queued: queued, PeakInFlight: max(from.PeakInFlight, from.Counts.InFlight()),
		Throughput: from.Throughput, FailedThroughput: from.FailedThroughput,
		Latency: Distribution[time.Duration](from.Latency), BatchSizes: Distribution[int](from.BatchSizes),
		LatencyTotal: Histogram{from.LatencyTotal.Count, from.LatencyTotal.Seconds, from.LatencyTotal.Counts},
		Transitions:  from.Transitions, Settings: *g.Policy.Settings,
	}
	if s.Totals.Shed > 0 {
		s.ShedBy, s.ShedByPriority = map[string]uint64{}, map[Priority]uint64{}
		ref.Sheds.Each(func(r limit.Reason, p limit.Priority, calls uint64) {
			s.ShedBy[r.String()] += calls
			s.ShedByPriority[Priority(p)] += calls
		})
	}
	if !from.NextProbe.IsZero() {
		s.NextProbe = s.Time.Add(from.NextProbe.Sub(s.Time)) // by today's wall clock
	}
	for _, l := range g.Limiters {
		if limit.HasSlots(l) {
			s.PoolRunning, s.PoolQueued = l.Load()
		}
	}
	for _, t := range from.History {
		s.History = append(s.History, eventOf(ref.ID, t))
	}
}

func totalsOf(c *metrics.Counts) (t Totals) {
	for _, o := range Outcomes() {
		*t.field(o) = c.Calls(outcome.Outcome(o))
	}
	return t
}

func activityOf(c *metrics.Counts) Activity {
	return Activity{
		WouldReject:       c[metrics.WouldReject],
		FallbackSuccesses: c[metrics.FallbackSuccesses], FallbackFailures: c[metrics.FallbackFailures],
		FallbackRejections: c[metrics.FallbackRejections],
		CacheHits:          c[metrics.CacheHits],
		Retries:            c[metrics.Retries], RetriesDenied: c[metrics.RetriesDenied],
		Hedges: c[metrics.Hedges], HedgesWon: c[metrics.HedgesWon],
		Batches: c[metrics.Batches], Collapsed: c[metrics.Collapsed],
	}
}
