package ctl

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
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
	ops.Summary
	Spread    string
	Instances []fleetInstance
	// narrowed is set if Instances has only the one that was asked for.
	narrowed bool
}

type fleetInstance struct {
	Name                  string
	Silent, ReloadRefused bool
	ops.Summary
}

func printFleet(out io.Writer, view fleetView) error {
	silent := slices.DeleteFunc(slices.Clone(view.Instances), func(i fleetInstance) bool { return !i.Silent })
	fmt.Fprintf(out, "Fleet %s: %d of %d instances answered.\n", cell(view.Fleet.Name), len(view.Instances)-len(silent), len(view.Instances))
	for _, i := range silent {
		fmt.Fprintf(out, "%s is silent, and left out of the sums.\n", cell(i.Name))
	}
	for _, i := range view.Instances {
		if i.ReloadRefused {
			fmt.Fprintf(out, "%s refused its latest settings, and keeps the earlier ones.\n", cell(i.Name))
		}
	}
	if view.Fleet.Problem != "" {
		fmt.Fprintf(out, "Problem on this instance: %s.\n", cell(view.Fleet.Problem))
	}
	if view.Fleet.Dropped > 0 {
		fmt.Fprintf(out, "Malformed or oversized messages dropped here: %d.\n", view.Fleet.Dropped)
	}
	fmt.Fprintln(out)

	sums := make([]*ops.Summary, len(view.Breakers))
	for i := range view.Breakers {
		sums[i] = &view.Breakers[i].Summary
		describe.Complete(sums[i])
	}
	rankIfNeeded(sums)
	slices.SortFunc(view.Breakers, func(a, b fleetBreaker) int { return a.Rank - b.Rank })
	return printSums(out, view.Breakers)
}

// printSums prints a row for each breaker's sum, and one for each of its instances.
func printSums(out io.Writer, breakers []fleetBreaker) error {
	table := newTable(out, "ID", "INSTANCE", "STATE", "FOR", "CALLS/S", "SUCCEEDED", "FAILED", "P99", "WHY")
	row := func(s *ops.Summary, instance, state string) {
		t := panel.Totals(s.Totals)
		table.row(s.ID, instance, state, lasted(s), rate(s.Throughput), t.Successes, t.Failed(), latency(float64(s.P99Micros)), why(s))
	}
	for _, b := range breakers {
		state := cmp.Or(b.Spread, stateText(b.State.String(), b.Force, b.Health))
		if b.Health == ops.HealthSilent {
			state = "silent"
		}
		if !b.narrowed {
			row(&b.Summary, "(all)", state)
		}
		for _, i := range b.Instances {
			if describe.Complete(&i.Summary); i.Silent {
				table.row(i.ID, i.Name, "silent", "-", "-", "-", "-", "-", "last seen "+i.State.String())
			} else {
				row(&i.Summary, i.Name, stateText(i.State.String(), i.Force, i.Health))
			}
		}
	}
	return table.Flush()
}
