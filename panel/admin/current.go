package admin

import (
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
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

	Totals         ops.Counts                `json:"totals"`
	Rolling        ops.Counts                `json:"rolling"`
	Activity       activity                  `json:"activity,omitzero"`
	InFlight       int                       `json:"inFlight"`
	Queued         int                       `json:"queued"`
	Limit          int                       `json:"limit,omitempty"`
	ShedBy         map[string]uint64         `json:"shedBy,omitempty"`
	ShedByPriority map[panel.Priority]uint64 `json:"shedByPriority,omitempty"`
	Streak         uint64                    `json:"streak"`
	Force          panel.Force               `json:"force"`
	Since          time.Time                 `json:"since"`
	OutageSince    time.Time                 `json:"outageSince,omitzero"`
	NextProbe      time.Time                 `json:"nextProbe,omitzero"`
	Reason         string                    `json:"reason,omitempty"`
	Transitions    []transition              `json:"transitions"`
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

type activity struct {
	WouldReject        uint64 `json:"wouldReject"`
	FallbackSuccesses  uint64 `json:"fallbackSuccesses"`
	FallbackFailures   uint64 `json:"fallbackFailures"`
	FallbackRejections uint64 `json:"fallbackRejections"`
	CacheHits          uint64 `json:"cacheHits"`
	Retries            uint64 `json:"retries"`
	RetriesDenied      uint64 `json:"retriesDenied"`
	Hedges             uint64 `json:"hedges"`
	HedgesWon          uint64 `json:"hedgesWon"`
	Batches            uint64 `json:"batches"`
	Collapsed          uint64 `json:"collapsed"`
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func recordOf(s *panel.Status, history []panel.Event, trusted bool) record {
	l := &s.Latency
	r := record{
		ID: idtext.Encode(s.ID), Timestamp: s.Time.UTC(), State: s.State,
		TotalSuccessCount: s.Totals.Successes, TotalFailureCount: s.Totals.Failed(),
		LatencyMicros: latency{
			Median: micros(l.P50), P98: micros(l.P98), P99: micros(l.P99), P999: micros(l.P999), Mean: micros(l.Mean),
			// Rounded outwards, so that the fractions above lie between them.
			Min: l.Min.Microseconds(), Max: describe.MicrosUp(l.Max),
		},
		ThroughputOneMinute: s.Throughput, FailedThroughputOneMinute: s.FailedThroughput,

		Totals: ops.Counts(s.Totals), Rolling: ops.Counts(s.Rolling),
		Activity: activity(s.Activity),
		InFlight: s.InFlight, Queued: s.Queued, Limit: s.Limit, ShedBy: s.ShedBy, ShedByPriority: s.ShedByPriority, Streak: s.Streak, Force: s.Force,
		Since: s.Since.UTC(), NextProbe: s.NextProbe.UTC(), Reason: describe.Reason(s),
		Transitions: transitions(history, trusted),
	}
	if s.State != panel.Closed {
		began, _ := describe.OutageStart(s)
		r.OutageSince = began.UTC()
	}
	return r
}

func (h *handler) renderCurrent(trusted bool) renderFunc {
	return h.fromSnapshot(func(s snapshot) []byte {
		used := usedIn(s)
		records := make([]record, len(used))
		for i, s := range used {
			records[i] = recordOf(s, s.History[max(len(s.History)-listedTransitions, 0):], trusted)
		}
		return encode(records)
	})
}

func (h *handler) serveCurrent(x exchange) { x.replyWith(h.current[x.trusted], time.Now()) }

func (h *handler) serveStream(x exchange) {
	f := feed{period: lagomPeriod, frames: h.current[x.trusted], after: time.Now(), open: openEvents}
	if strings.EqualFold(x.r.Header.Get("Upgrade"), "websocket") {
		f.open = openSocket
	}
	h.stream(x, f)
}
