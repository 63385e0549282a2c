package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/sim"
)

var (
	numShapes    = flag.Int("shapes", 0, "run TestProtection on this many dependencies, drawn at random")
	seed         = flag.Uint64("seed", 1, "for the dependencies and their traffic")
	onlyScenario = flag.String("scenario", "", "run only the scenarios that match; a long one runs only if it is named")
	allPeers     = flag.Bool("all-peers", true, "with false, only the best peer runs")
)

type attempt = func(context.Context) error

// peer is a contender whose calls have the same timeout as ours.
func peer(name string, build func(timeout time.Duration) func(func() error) error) sim.Contender {
	return sim.Contender{Name: name, New: func(_ *testing.T, s sim.Shape) sim.Guard {
		run := build(s.Timeout)
		return func(ctx context.Context, timeout time.Duration, call attempt) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return run(func() error { return call(ctx) })
		}
	}}
}

func failsafeLimiter(timeout time.Duration) failsafe.Policy[any] {
	return adaptivelimiter.NewBuilder[any]().WithQueueing(2, 3).WithMaxWaitTime(timeout / 2).Build()
}

// tunedFailsafe is failsafe-go as a careful user would set it up.
func tunedFailsafe(timeout time.Duration) func(func() error) error {
	breaker := circuitbreaker.NewBuilder[any]().WithFailureThreshold(20).WithDelay(time.Second).Build()
	return failsafe.With(failsafeLimiter(timeout), breaker).Run
}

func gobreakerWith(settings gobreaker.Settings) func(time.Duration) func(func() error) error {
	return func(time.Duration) func(func() error) error {
		cb := gobreaker.NewCircuitBreaker[struct{}](settings)
		return func(call func() error) error {
			_, err := cb.Execute(func() (struct{}, error) { return struct{}{}, call() })
			return err
		}
	}
}

// protectors begins with the three that have a column in the table of scenarios.
func protectors(t *testing.T, timeout time.Duration) []sim.Contender {
	all := []sim.Contender{sim.Adaptive(timeout), peer("failsafe-go, tuned", tunedFailsafe), sim.TimeoutOnly}
	if !*allPeers {
		return all
	}
	standard, err := conf.Parse(fmt.Sprintf("circuit-breaker.b { preset = standard, call-timeout = %dms }", timeout.Milliseconds()))
	if err != nil {
		t.Fatal(err)
	}
	twenty := func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 20 }
	return append(all,
		peer("failsafe-go's limiter alone", func(timeout time.Duration) func(func() error) error {
			return failsafe.With(failsafeLimiter(timeout)).Run
		}),
		peer("gobreaker, tuned", gobreakerWith(gobreaker.Settings{ReadyToTrip: twenty, Timeout: time.Second})),
		peer("gobreaker at its defaults", gobreakerWith(gobreaker.Settings{})),
		sim.Panel("standard", standard, "b"),
	)
}

// drawShape picks a latency from 3 to 300 ms, a timeout of 20 to 100 times that, and
// a rate that keeps 3 to 45 calls in flight. The limits keep a run short.
func drawShape(random *rand.Rand) sim.Shape {
	between := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	median := time.Duration(between(3, 300)) * time.Millisecond
	timeout := time.Duration(between(20, 100)) * median
	return sim.Shape{Median: median, Timeout: min(timeout, 12*time.Second), Rate: math.Round(min(between(3, 45)/median.Seconds(), 500))}
}

// TestProtection prints the tables of docs/protection.md.
func TestProtection(t *testing.T) {
	if *numShapes == 0 {
		t.Skip("needs -shapes")
	}
	scenarios := slices.DeleteFunc(sim.Scenarios(), func(s sim.Scenario) bool {
		return !regexp.MustCompile(*onlyScenario).MatchString(s.Name) || s.OnRequest && s.Name != *onlyScenario
	})
	var (
		all        []sim.Row
		contenders []sim.Contender
		random     = rand.New(rand.NewPCG(*seed, 0))
	)
	for range *numShapes {
		shape := drawShape(random)
		contenders = protectors(t, shape.Timeout)
		rows, err := sim.Compare(t.Context(), t, scenarios, shape, random.Uint64(), contenders, func() {})
		if err != nil {
			t.Fatal(err)
		}
		mean := sim.Mean(rows)
		fmt.Printf("latency %v, timeout %v, %v calls a second: lost %.2f%% against %.2f%%\n", shape.Median, shape.Timeout, shape.Rate, mean[0].Lost, mean[1].Lost)
		all = append(all, rows...)
	}
	fmt.Println("\n| Scenario | What happens | Lost | At worst | failsafe-go | No breaker | Stalled | failsafe-go | Futile | failsafe-go |\n|---|---" + strings.Repeat("|--:", 8) + "|")
	for _, s := range scenarios {
		rows := slices.DeleteFunc(slices.Clone(all), func(r sim.Row) bool { return r.Scenario.Name != s.Name })
		m, worst := sim.Mean(rows), 0.0
		for _, r := range rows {
			worst = max(worst, r.Scores[0].Lost)
		}
		fmt.Printf("| %s | %s | %.2f | %.2f | %.1f | %.1f | %.1f | %.1f | %.1f | %.1f |\n",
			s.Name, s.Description, m[0].Lost, worst, m[1].Lost, m[2].Lost, m[0].Stalled, m[1].Stalled, m[0].Futile, m[1].Futile)
	}
	fmt.Println("\n| Mean of all | Lost | Stalled | Futile |\n|---|--:|--:|--:|")
	for i, m := range sim.Mean(all) {
		fmt.Printf("| %s | %.2f | %.2f | %.2f |\n", contenders[i].Name, m.Lost, m.Stalled, m.Futile)
	}
}
