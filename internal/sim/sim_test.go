package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/sim"
)

func TestTheDefaultsLoseLittleInEveryScenario(t *testing.T) {
	shape := sim.Shape{Median: 60 * time.Millisecond, Timeout: 3 * time.Second, Rate: 100}
	scenarios := slices.DeleteFunc(sim.Scenarios(), func(s sim.Scenario) bool { return s.OnRequest })
	rows, err := sim.Compare(t.Context(), t, scenarios, shape, 1, []sim.Contender{sim.Adaptive(shape.Timeout), sim.TimeoutOnly}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		most := 3.0
		if row.Scenario.Harmless {
			most = .1
		}
		if lost := row.Scores[0].Lost; lost > most {
			t.Errorf("%s lost %.2f%%, and may lose %v%%", row.Scenario.Name, lost, most)
		}
	}
	if mean := sim.Mean(rows); mean[0].Lost > .75 || mean[1].Lost < 15 {
		t.Errorf("the means are %+v, with the defaults and with no breaker", mean)
	}
}
