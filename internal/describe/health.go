package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/health"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Complete works out the health of a summary from a service that is too old to say.
func Complete(s *ops.Summary) {
	if s.Health != "" {
		return
	}
	s.Recent, s.ForcedByHand = s.Rolling, s.Force != "" && strings.HasSuffix(s.Reason, forcedWords(s.Force, true))
	s.Health = panel.Health(health.Judge(health.Facts{
		State: circuit.State(s.State), ForcedClosed: s.Force == panel.ForceClosed,
		Successes: s.Recent.Successes, Failures: s.Recent.Failures + s.Recent.Timeouts, Shed: s.Recent.Shed,
	}))
	if rejects(s) {
		s.HealthMillis = s.OutageMillis
	} else {
		s.Recent.Rejected = 0 // Those came before the circuit closed.
	}
	if s.State == panel.Closed && s.Cause != "" {
		s.RecoveredMillis = max(s.AgeMillis, 1)
	}
	if s.Health == panel.HealthHealthy {
		s.HealthMillis = s.AgeMillis
	}
	if recent := panel.Totals(s.Recent); s.FailedThroughput == 0 && recent.Calls() > 0 {
		s.FailedThroughput = float64(recent.Failed()) / float64(recent.Calls()) * s.Throughput
	}
	s.HealthReason = healthReason(s)
}

func rejects(s *ops.Summary) bool { return health.Health(s.Health).Rejects() }

func healthReason(s *ops.Summary) string {
	parts := []string{s.Reason}
	if s.Force == panel.ForceClosed && s.State != panel.Closed {
		parts = []string{forcedWords(s.Force, s.ForcedByHand), strings.TrimSuffix(fmt.Sprint("would be ", s.State, ": ", s.Reason), ": ")}
	}
	r := s.Recent
	failed := r.Failures + r.Timeouts
	switch {
	case s.Health == panel.HealthFailing:
		parts = append(parts, ofTheLast(failed, failed+r.Successes)+" "+circuit.Failed(failed, r.Timeouts))
	case s.Health == panel.HealthLimited && r.Shed > 0:
		parts = append(parts, "shed "+ofTheLast(r.Shed, r.Shed+failed+r.Successes))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func ofTheLast(some, all uint64) string {
	if all == 1 {
		return "the last call"
	}
	return fmt.Sprint(some, " of the last ", all, " calls")
}

func forcedWords(f panel.Force, byHand bool) string {
	if byHand {
		return "forced " + string(f) + " by hand"
	}
	return "forced " + string(f) + " by its settings"
}

// Forced says how a breaker is forced, as in "forced open by hand".
func Forced(s *ops.Summary) string { return forcedWords(s.Force, s.ForcedByHand) }
