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

// Each case is a dependency and a seed at which one mistake of the controller costs far more.
func TestTheDefaultsLoseLittleInHardCases(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		scenario string
		shape    sim.Shape
		seed     uint64
	}{
		"slow calls are not taken for long polls": {"cold-restart", sim.Shape{Median: 3 * ms, Timeout: 279 * ms, Rate: 500}, 15984833329875458595},
		"polls take every slot of a new limit":    {"overload-polls", sim.Shape{Median: 231 * ms, Timeout: 6006 * ms, Rate: 14}, 5860686449872478278},
		"polls keep taking slots":                 {"overload-polls", sim.Shape{Median: 78 * ms, Timeout: 3822 * ms, Rate: 41}, 7774388256266443850},
		"a backlog shows before the round ends":   {"retry-storm", sim.Shape{Median: 123 * ms, Timeout: 4059 * ms, Rate: 105}, 11012575333145335811},
		"halving a slow backlog would not show":   {"brownout", sim.Shape{Median: 215 * ms, Timeout: 12000 * ms, Rate: 31}, 16784438631363482105},
		"instances return gently after timeouts":  {"brownout-x10", sim.Shape{Median: 32 * ms, Timeout: 1248 * ms, Rate: 200}, 102},
		"probes let a backlog drain":              {"brownout-x10", sim.Shape{Median: 15 * ms, Timeout: 495 * ms, Rate: 200}, 104},
		"a known queue is not tried again":        {"short-deadlines", sim.Shape{Median: 11 * ms, Timeout: 319 * ms, Rate: 200}, 101},
		"a ramp is cut to no effect":              {"failover", sim.Shape{Median: 249 * ms, Timeout: 12000 * ms, Rate: 16}, 2876576838066320212},
	} {
		t.Run(name, func(t *testing.T) {
			scenarios := slices.DeleteFunc(sim.Scenarios(), func(s sim.Scenario) bool { return s.Name != c.scenario })
			rows, err := sim.Compare(t.Context(), t, scenarios, c.shape, c.seed, []sim.Contender{sim.Adaptive(c.shape.Timeout)}, func() {})
			if err != nil {
				t.Fatal(err)
			}
			if lost := rows[0].Scores[0].Lost; lost > 3 {
				t.Errorf("lost %.2f%%", lost)
			}
		})
	}
}
