package admin

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	lagomPeriod = 2 * time.Second
	// listedTransitions is how many of each breaker's are in a list of them all.
	listedTransitions = 4
)

// record is an element of current: Lagom's fields in Lagom's order, then ours.
type record struct {
	ID                        string      `json:"id"`
	Timestamp                 time.Time   `json:"timestamp"`
	State                     panel.State `json:"state"`
	TotalSuccessCount         uint64      `json:"totalSuccessCount"`
	TotalFailureCount         uint64      `json:"totalFailureCount"`
	LatencyMicros             latency     `json:"latencyMicros"`
	ThroughputOneMinute       float64     `json:"throughputOneMinute"`
	FailedThroughputOneMinute float64     `json:"failedThroughputOneMinute"`

	Instance       string                    `json:"instance,omitempty"`
	Health         panel.Health              `json:"health"`
	HealthReason   string                    `json:"healthReason,omitempty"`
	HealthSince    time.Time                 `json:"healthSince"`
	Rank           int                       `json:"rank,omitempty"`
	BackendOf      string                    `json:"backendOf,omitempty"`
	Totals         ops.Counts                `json:"totals"`
	Rolling        ops.Counts                `json:"rolling"`
	Activity       ops.Activity              `json:"activity,omitzero"`
	InFlight       int                       `json:"inFlight"`
	Queued         int                       `json:"queued"`
	Limit          int                       `json:"limit,omitempty"`
	ShedBy         map[string]uint64         `json:"shedBy,omitempty"`
	ShedByPriority map[panel.Priority]uint64 `json:"shedByPriority,omitempty"`
	Streak         uint64                    `json:"streak"`
	Force          panel.Force               `json:"force"`
	ForcedSince    time.Time                 `json:"forcedSince,omitzero"`
	Since          time.Time                 `json:"since"`
	OutageSince    time.Time                 `json:"outageSince,omitzero"`
	NextProbe      time.Time                 `json:"nextProbe,omitzero"`
	Reason         string                    `json:"reason,omitempty"`
	Transitions    []ops.Transition          `json:"transitions"`
}

type latency struct {
	Median float64 `json:"median"`
	P98    float64 `json:"percentile98th"`
	P99    float64 `json:"percentile99th"`
	P999   float64 `json:"percentile999th"`
	Mean   float64 `json:"mean"`
	Min    int64   `json:"min"`
	Max    int64   `json:"max"`
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func recordOf(instance string, s *panel.Status, summary *ops.Summary, transitions []ops.Transition) record {
	l := &s.Latency
	r := record{
		ID: summary.ID, Timestamp: s.Time.UTC(), State: s.State,
		TotalSuccessCount: s.Totals.Successes, TotalFailureCount: s.Totals.Failed(),
		LatencyMicros: latency{
			Median: micros(l.P50), P98: micros(l.P98), P99: micros(l.P99), P999: micros(l.P999), Mean: micros(l.Mean),
			// Rounded outwards, so that the fractions above lie between them.
			Min: l.Min.Microseconds(), Max: describe.MicrosUp(l.Max),
		},
		ThroughputOneMinute: s.Throughput, FailedThroughputOneMinute: s.FailedThroughput,

		Instance: instance,
		Health:   s.Health, HealthReason: summary.HealthReason, HealthSince: s.HealthSince.UTC(), Rank: summary.Rank, BackendOf: summary.BackendOf,
		Totals: ops.Counts(s.Totals), Rolling: ops.Counts(s.Rolling),
		Activity: ops.Activity(s.Activity),
		InFlight: s.InFlight, Queued: s.Queued, Limit: s.Limit, ShedBy: s.ShedBy, ShedByPriority: s.ShedByPriority, Streak: s.Streak, Force: s.Force,
		ForcedSince: s.ForcedSince.UTC(), Since: s.Since.UTC(), NextProbe: s.NextProbe.UTC(), Reason: summary.Reason,
		Transitions: transitions,
	}
	if s.State != panel.Closed {
		began, _ := describe.OutageStart(s)
		r.OutageSince = began.UTC()
	}
	return r
}

func (h *handler) renderCurrent(trusted bool) renderFunc {
	return h.fromSnapshot(func(s snapshot) []byte {
		used, instance := usedIn(s), h.self().Name
		records, summaries := make([]record, len(used)), make([]*ops.Summary, len(used))
		for i, s := range used {
			summaries[i] = new(describe.Summary(s))
		}
		describe.Rank(summaries)
		for i, s := range used {
			records[i] = recordOf(instance, s, summaries[i], describe.Transitions(s.History[max(len(s.History)-listedTransitions, 0):], trusted))
		}
		return encode(records)
	})
}

func (h *handler) serveCurrent(x exchange) { x.replyWith(h.current[x.trusted], time.Now(), false) }

func (h *handler) serveStream(x exchange) {
	f := feed{period: lagomPeriod, frames: h.current[x.trusted], after: time.Now(), open: openEvents}
	if x.wantsSocket() {
		f.open = openSocket
	}
	h.stream(x, f)
}
