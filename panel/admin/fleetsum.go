package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// fleetBreaker is a breaker's sum and its instances.
type fleetBreaker struct {
	ops.Summary
	// Spread says on how many instances it is not simply healthy.
	Spread    string            `json:"spread,omitempty"`
	Tally     tally             `json:"tally"`
	Instances []instanceSummary `json:"instances"`
}

// tally counts a breaker's instances. One that is forced closed rejects nothing,
// so it is not counted by its state.
type tally struct {
	Open         int `json:"open"`
	HalfOpen     int `json:"halfOpen"`
	Closed       int `json:"closed"`
	ForcedClosed int `json:"forcedClosed"`
	Silent       int `json:"silent"`
	// These are also counted above.
	ForcedOpen int `json:"forcedOpen,omitempty"`
	Failing    int `json:"failing,omitempty"`
	Limited    int `json:"limited,omitempty"`
}

// instanceSummary is a breaker as one instance has it.
type instanceSummary struct {
	Name   string `json:"name"`
	Silent bool   `json:"silent"`
	*ops.Summary
}

// sum takes the health, the state and their reasons from the instance that is worst
// off, and adds up the counts. Percentiles cannot be added, so it takes the highest.
// It leaves out silent instances, whose figures are out of date.
func (b *fleetBreaker) sum() {
	worst := slices.MinFunc(b.Instances, byConcern)
	b.Summary = *worst.Summary
	b.Totals, b.Rolling, b.Recent = ops.Counts{}, ops.Counts{}, ops.Counts{}
	b.InFlight, b.Throughput, b.FailedThroughput, b.MedianMicros, b.P99Micros = 0, 0, 0, 0, 0
	for _, s := range b.Instances {
		if b.Tally.count(s); s.Silent {
			continue
		}
		b.Totals.Add(s.Totals)
		b.Rolling.Add(s.Rolling)
		b.Recent.Add(s.Recent)
		b.InFlight += s.InFlight
		b.Throughput += finiteRate(s.Throughput)
		b.FailedThroughput += finiteRate(s.FailedThroughput)
		b.MedianMicros, b.P99Micros = max(b.MedianMicros, s.MedianMicros), max(b.P99Micros, s.P99Micros)
	}
	if len(b.Instances) > 1 && (b.Health == panel.HealthFailing || b.Health == panel.HealthLimited) {
		b.HealthReason += " on " + worst.Name // Its figures are one instance's, and stand beside sums.
	}
	if b.Spread = b.Tally.inWords(); worst.Silent {
		b.Health, b.HealthReason, b.HealthMillis = ops.HealthSilent, "no instance that has it is answering", 0
	}
}

// finiteRate keeps a sum of rates from reaching infinity, which JSON lacks.
func finiteRate(rate float64) float64 { return min(max(rate, 0), 1e15) }

// byConcern puts first the instance whose health the sum shows: the one that has
// been in the worst trouble for longest, or else the last to recover.
func byConcern(a, b instanceSummary) int {
	concern := a.concern()
	switch order := cmp.Compare(concern, b.concern()); {
	case order != 0:
		return order
	case concern != describe.Recovered:
		return cmp.Or(trueFirst(a.State == panel.Open, b.State == panel.Open), cmp.Compare(b.HealthMillis, a.HealthMillis))
	}
	return cmp.Or(trueFirst(a.RecoveredMillis > 0, b.RecoveredMillis > 0),
		cmp.Compare(a.RecoveredMillis, b.RecoveredMillis), cmp.Compare(a.AgeMillis, b.AgeMillis))
}

func (s instanceSummary) concern() describe.Concern {
	if s.Silent {
		return describe.Idle + 1
	}
	return min(describe.ConcernOf(s.Summary), describe.Recovered) // All that are well count the same.
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (t *tally) count(s instanceSummary) {
	switch {
	case s.Silent:
		t.Silent++
	case s.Force == panel.ForceClosed:
		t.ForcedClosed++
	case s.State == panel.Open:
		t.Open++
	case s.State == panel.HalfOpen:
		t.HalfOpen++
	default:
		t.Closed++
	}
	switch s.concern() {
	case describe.ForcedOpen:
		t.ForcedOpen++
	case describe.Failing:
		t.Failing++
	case describe.Limited:
		t.Limited++
	default:
	}
}

func (t *tally) inWords() string {
	var parts []string
	tell := func(what string, instances int) {
		if instances > 0 {
			parts = append(parts, fmt.Sprint(what, " on ", instances))
		}
	}
	if t.ForcedOpen == 0 {
		tell("open", t.Open)
	} else {
		tell("forced open", t.ForcedOpen)
		tell("tripped", t.Open-t.ForcedOpen)
	}
	tell("half-open", t.HalfOpen)
	tell("failing", t.Failing)
	tell("limited", t.Limited)
	tell("forced closed", t.ForcedClosed)
	if parts == nil {
		return ""
	}
	return fmt.Sprint(strings.Join(parts, ", "), " of ", t.Open+t.HalfOpen+t.Closed+t.ForcedClosed)
}
