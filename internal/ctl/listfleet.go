package ctl

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// fleetView is what panelctl reads of the answer to GET fleet.
type fleetView struct {
	Fleet struct {
		Name, Problem string
		Dropped       uint64
	}
	Instances []fleetInstance
	Breakers  []fleetBreaker
}

type fleetBreaker struct {
	summary
	Tally     struct{ Open, HalfOpen, Closed, ForcedClosed, Silent int }
	Instances []fleetInstance
}

// spread tells the worst state, and on how many of the answering instances.
func (b fleetBreaker) spread() string {
	t, state := b.Tally, b.State
	if b.Force == "closed" {
		state = "forced closed"
	}
	n := map[string]int{"open": t.Open, "half-open": t.HalfOpen, "closed": t.Closed, "forced closed": t.ForcedClosed}[state]
	if n == 0 {
		return "silent"
	}
	return fmt.Sprintf("%s on %d of %d", state, n, len(b.Instances)-t.Silent)
}

type fleetInstance struct {
	Name   string
	Silent bool
	summary
}

type summary struct {
	ID, State, Force, Reason               string
	AgeMillis, OutageMillis, ProbeInMillis int64
	Totals, Rolling                        panel.Totals
	Throughput, P99Micros                  float64
}

func (s summary) health() health { return health{s.State, s.Force, s.Rolling} }

func printFleet(out io.Writer, view fleetView) error {
	silent := slices.DeleteFunc(slices.Clone(view.Instances), func(i fleetInstance) bool { return !i.Silent })
	fmt.Fprintf(out, "Fleet %s: %d of %d instances answered.\n", cell(view.Fleet.Name), len(view.Instances)-len(silent), len(view.Instances))
	for _, i := range silent {
		fmt.Fprintf(out, "%s is silent, and left out of the sums.\n", cell(i.Name))
	}
	if view.Fleet.Problem != "" {
		fmt.Fprintf(out, "Problem on this instance: %s.\n", cell(view.Fleet.Problem))
	}
	if view.Fleet.Dropped > 0 {
		fmt.Fprintf(out, "Malformed or oversized messages dropped here: %d.\n", view.Fleet.Dropped)
	}
	fmt.Fprintln(out)

	slices.SortStableFunc(view.Breakers, func(a, b fleetBreaker) int { return byTrouble(a.health(), b.health()) })
	table := newTable(out, "ID", "INSTANCE", "STATE", "FOR", "CALLS/S", "SUCCEEDED", "FAILED", "P99", "WHY")
	row := func(s summary, instance, state string) {
		t, lasted := s.Totals, time.Duration(max(s.OutageMillis, s.AgeMillis))*time.Millisecond
		table.row(s.ID, instance, state, seconds(lasted), rate(s.Throughput), t.Successes, t.Failed(),
			latency(s.P99Micros), s.health().why(s.Reason, time.Duration(s.ProbeInMillis)*time.Millisecond))
	}
	for _, b := range view.Breakers {
		row(b.summary, "(all)", b.spread())
		for _, i := range b.Instances {
			if i.Silent {
				table.row(i.ID, i.Name, "silent", "-", "-", "-", "-", "-", "last seen "+i.State)
			} else {
				row(i.summary, i.Name, stateText(i.State, i.Force))
			}
		}
	}
	return table.Flush()
}
