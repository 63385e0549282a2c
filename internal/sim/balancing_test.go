package sim_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/sim"
)

var (
	clusters  = flag.Int("clusters", 3, "how many random dependencies TestBalancingMeetsItsGoals tries")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
	lowest    = flag.Float64("lowest-rate", 8, "the fewest requests a second that any gets")
	highest   = flag.Float64("highest-rate", 40, "the most")
)

// With -v it prints a table of the means and the worst figures.
func TestBalancingMeetsItsGoals(t *testing.T) {
	counts, scenarios := []int{2, 3, 10}, sim.Sicknesses()
	results := map[string][]sim.Spread{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
		backends := counts[seed%uint64(len(counts))]
		shape := sim.Shape{Median: time.Duration(between(1, 250) * float64(time.Millisecond)), Rate: between(*lowest, *highest)}
		shape.Timeout = time.Duration(between(30, 200) * float64(shape.Median))
		for _, s := range scenarios {
			got := sim.RunBalancing(t, &s, backends, shape, seed, sim.Balanced(nil, "b"))
			if miss := missedGoal(&s, got, 60*shape.Rate); miss != "" {
				t.Errorf("seed %d, %d backends, %+v, %s: %s: %+v", seed, backends, shape, s.Name, miss, got)
			}
			key := fmt.Sprint(s.Name, backends)
			results[key] = append(results[key], got)
		}
	}
	for _, s := range scenarios {
		for _, backends := range counts {
			all := results[fmt.Sprint(s.Name, backends)]
			t.Logf("| %s | %d | lost %s | share %s | afterwards %s |", s.Name, backends, summary(all, func(s sim.Spread) float64 { return s.Lost }),
				summary(all, func(s sim.Spread) float64 { return s.Shares[0] }), summary(all, func(s sim.Spread) float64 { return s.Recovered }))
		}
	}
}

// missedGoal allows for what no balancer can avoid at a low rate: it takes a few calls to notice anything.
func missedGoal(s *sim.Scenario, got sim.Spread, requests float64) string {
	even := 100 / float64(len(got.Shares))
	chance := 5 * 100 * math.Sqrt(even/100/requests) // five standard deviations of a share
	switch {
	case got.Lost >= max(2, 100*8/requests), got.Lost > 0 && s.Harmless:
		return "it loses too much"
	case s.Harmless && (slices.Min(got.Shares) < even-chance || slices.Max(got.Shares) > even+chance):
		return "the shares are uneven"
	case s.Name == "slow" && got.Shares[0] >= max(8, 100*20/requests):
		return "the slow backend gets too much"
	case requests >= 1200 && got.Recovered < even/2:
		return "it has not recovered"
	}
	return ""
}

func summary(all []sim.Spread, figure func(sim.Spread) float64) string {
	mean, least, most := 0.0, 100.0, 0.0
	for _, s := range all {
		mean, least, most = mean+figure(s)/float64(len(all)), min(least, figure(s)), max(most, figure(s))
	}
	return fmt.Sprintf("%.1f (%.1f to %.1f)", mean, least, most)
}
