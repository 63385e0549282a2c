package exported

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/panel"
)

var (
	states     = byName(panel.Closed, panel.Open, panel.HalfOpen)
	forces     = byName(panel.ForceOpen, panel.ForceClosed)
	outcomes   = byName(panel.Outcomes()...)
	reasons    = byName(limit.Reasons()...)
	priorities = byName(panel.Background, panel.Low, panel.Normal, panel.Critical)
)

// Metrics lists them all. Names and labels that have been released must stay.
//
// A feature's counters are there from 0 once it is switched on, since a rate leaves out
// what a series begins with. They stay if it is switched off after they have counted.
var Metrics = []Metric{
	{
		Kind: Gauge, Prometheus: "state", OTel: "state", Label: "state", Values: names(states),
		Help: "1 for the state that the circuit is in, otherwise 0.",
		Read: func(s *panel.Status, i int) (float64, bool) {
			if s.State == states[i] {
				return 1, true
			}
			return 0, true
		},
	},
	{
		Kind: Gauge, Prometheus: "forced", OTel: "forced", Label: "force", Values: names(forces),
		Help: "1 while the circuit is forced open or closed; otherwise absent.",
		Read: func(s *panel.Status, i int) (float64, bool) { return 1, s.Force == forces[i] },
	},
	{
		Kind: Counter, Prometheus: "calls_total", OTel: "calls", Unit: "{call}", Label: "outcome", Values: names(outcomes),
		Help: "Calls that have ended, by outcome.",
		Read: func(s *panel.Status, i int) (float64, bool) { return count(s.Totals.Of(outcomes[i]), true) },
	},
	{
		Kind: Counter, Prometheus: "transitions_total", OTel: "transitions", Unit: "{transition}", Label: "to", Values: names(states),
		Help: "Transitions of the circuit, by the state that they led to.",
		Read: func(s *panel.Status, i int) (float64, bool) { return count(s.Transitions[states[i]], true) },
	},
	{
		Kind: Histogram, Prometheus: "call_duration_seconds", OTel: "call.duration", Unit: "s",
		Help: "How long successes, failures and timeouts took.",
		Read: func(s *panel.Status, _ int) (float64, bool) { return 0, s.Settings.Latency },
	},
	{
		Kind: Gauge, Prometheus: "calls_in_flight", OTel: "calls.in_flight", Unit: "{call}",
		Help: "Calls that are running, abandoned ones included.",
		Read: func(s *panel.Status, _ int) (float64, bool) { return count(s.InFlight, true) },
	},
	{
		Kind: Gauge, Prometheus: "calls_queued", OTel: "calls.queued", Unit: "{call}",
		Help: "Calls that are waiting for a slot or for the rate limit.",
		Read: func(s *panel.Status, _ int) (float64, bool) { return count(s.Queued, isLimited(s)) },
	},
	{
		Kind: Gauge, Prometheus: "concurrency_limit", OTel: "concurrency.limit", Unit: "{call}",
		Help: "The fixed or adaptive limit on concurrent calls; absent while there is none.",
		Read: func(s *panel.Status, _ int) (float64, bool) { return float64(s.Limit), s.Limit > 0 },
	},
	{
		Kind: FractionalGauge, Prometheus: "rate_limit", OTel: "rate.limit", Unit: "{call}/s",
		Help: "The limit on calls a second; absent if there is none.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return s.Settings.RateLimit.PerSecond(), s.Settings.RateLimit.Calls > 0
		},
	},
	{
		Kind: Counter, Prometheus: "sheds_total", OTel: "sheds", Unit: "{call}", Label: "reason", Values: names(reasons),
		Help: "Calls that a limit did not let in, by reason.",
		Read: func(s *panel.Status, i int) (float64, bool) {
			return count(s.ShedBy[reasons[i].String()], reasons[i].IsExpected(&s.Settings, s.Limit))
		},
	},
	{
		Kind: Counter, Prometheus: "sheds_by_priority_total", OTel: "sheds.by_priority", Unit: "{call}", Label: "priority", Values: names(priorities),
		Help: "Calls that a limit did not let in, by their priority.",
		Read: func(s *panel.Status, i int) (float64, bool) {
			return count(s.ShedByPriority[priorities[i]], isLimited(s) || s.Totals.Shed > 0)
		},
	},
	{
		Kind: Counter, Prometheus: "retries_total", OTel: "retries", Unit: "{attempt}",
		Help: "Attempts that followed a failed one.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return count(s.Activity.Retries, s.Settings.MaxAttempts > 1)
		},
	},
	{
		Kind: Counter, Prometheus: "retries_denied_total", OTel: "retries.denied", Unit: "{attempt}",
		Help: "Retries that were not made, because they were over retry-budget.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return count(s.Activity.RetriesDenied, s.Settings.MaxAttempts > 1)
		},
	},
	{
		Kind: Counter, Prometheus: "hedges_total", OTel: "hedges", Unit: "{attempt}",
		Help: "Second attempts that began while the first was still running.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return count(s.Activity.Hedges, s.Settings.HedgeBudget > 0)
		},
	},
	{
		Kind: Counter, Prometheus: "hedges_won_total", OTel: "hedges.won", Unit: "{attempt}",
		Help: "Hedges that answered first.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return count(s.Activity.HedgesWon, s.Settings.HedgeBudget > 0)
		},
	},
	{
		Kind: FractionalGauge, Prometheus: "hedge_delay_seconds", OTel: "hedge.delay", Unit: "s",
		Help: "After how long a call is hedged; absent while none is.",
		Read: func(s *panel.Status, _ int) (float64, bool) { return s.HedgeDelay.Seconds(), s.HedgeDelay > 0 },
	},
	{
		Kind: Counter, Prometheus: "fallbacks_total", OTel: "fallbacks", Unit: "{call}", Label: "outcome", Values: []string{"failure", "rejected", "success"},
		Help: "Fallbacks, by outcome. Those over max-concurrent-fallbacks are rejected.",
		Read: func(s *panel.Status, i int) (float64, bool) {
			a := &s.Activity
			return count([...]uint64{a.FallbackFailures, a.FallbackRejections, a.FallbackSuccesses}[i], s.HasFallback && s.Settings.Fallback)
		},
	},
	{
		Kind: Counter, Prometheus: "shadow_rejections_total", OTel: "shadow.rejections", Unit: "{call}",
		Help: "Calls that ran only because the circuit was forced closed.",
		Read: func(s *panel.Status, _ int) (float64, bool) {
			return count(s.Activity.WouldReject, s.Force == panel.ForceClosed)
		},
	},
}

// count is for a series that is there if its feature is on, or it is not 0.
func count[N int | uint64](n N, on bool) (float64, bool) { return float64(n), on || n > 0 }

func isLimited(s *panel.Status) bool { return s.Limit > 0 || s.Settings.RateLimit.Calls > 0 }

func byName[T any](values ...T) []T {
	return slices.SortedFunc(slices.Values(values), func(a, b T) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

func names[T any](values []T) (all []string) {
	for _, value := range values {
		all = append(all, fmt.Sprint(value))
	}
	return all
}
