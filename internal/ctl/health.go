package ctl

import (
	"cmp"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// summary has the service's own verdict. Lagom and the first release give none, so
// theirs is worked out as a newer service would.
func (b breaker) summary() *ops.Summary {
	s := &ops.Summary{
		ID: b.ID, Reason: b.Reason, Health: b.Health, HealthReason: b.HealthReason, Rank: b.Rank,
		Rolling: b.Rolling, Throughput: b.ThroughputOneMinute, FailedThroughput: b.FailedThroughputOneMinute,
		HealthMillis: b.millisSince(b.HealthSince), OutageMillis: b.millisSince(b.OutageSince), AgeMillis: b.millisSince(b.Since),
		ForcedMillis: b.millisSince(b.ForcedSince),
	}
	_ = s.State.UnmarshalText([]byte(b.State)) // The state is printed as it came.
	if b.Force != panel.ForceNone {
		s.Force = b.Force
	}
	describe.SetNextProbe(s, b.NextProbe, b.Timestamp)
	describe.Complete(s)
	return s
}

func (b breaker) millisSince(t time.Time) int64 {
	return b.Timestamp.Sub(cmp.Or(t, b.Timestamp)).Milliseconds()
}

// rankIfNeeded ranks the breakers of a service that has not.
func rankIfNeeded(all []*ops.Summary) {
	if len(all) > 0 && all[0].Rank == 0 {
		describe.Rank(all)
	}
}

// lasted is how long the breaker has had its health, if that is known. For a
// healthy one that is forced closed, it is the age of the force.
func lasted(s *ops.Summary) string {
	millis := s.HealthMillis
	if s.Health == panel.HealthHealthy && s.Force == panel.ForceClosed {
		millis = s.ForcedMillis
	}
	if millis == 0 {
		return "-"
	}
	return seconds(time.Duration(millis) * time.Millisecond)
}

func why(s *ops.Summary) string {
	reason := s.HealthReason
	switch {
	case s.Health != panel.HealthOpen:
	case s.ProbeDue:
		reason += "; the next call is a probe"
	case s.ProbeInMillis > 0:
		reason += "; probe in " + seconds(time.Duration(s.ProbeInMillis+999)*time.Millisecond)
	}
	return strings.TrimPrefix(reason, "; ")
}

// stateText adds the health to a state that does not already say it.
func stateText(state string, force panel.Force, health panel.Health) string {
	var unwell string
	if health == panel.HealthFailing || health == panel.HealthLimited {
		unwell = ", " + string(health)
	}
	switch string(force) {
	case "", "none":
		return state + unwell
	case state:
		return state + " (forced)" + unwell
	}
	return "forced " + string(force) + " (would be " + state + ")" + unwell
}
