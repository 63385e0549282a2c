package panel_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// Traffic often turns from quick calls to slow ones, as when a job starts or a server's
// first users follow its health checks. Calls in flight then rise as in an overload.
func TestAChangeOfTrafficIsNoOverload(t *testing.T) {
	shiftRange{
		kinds: []string{"step", "server", "ramp", "workers", "drift", "server drift"}, mostInFlight: 800, longestTimeout: 60,
		// At these seeds, latency seems by chance to rise, or to fall under a limit.
		harmless: []uint64{21115, 22338, 22339, 23335, 23652, 26129, 26255, 26627, 27465, 30637},
		mistaken: []uint64{21882, 24192, 31161, 40846},
	}.test(t)
}

// With so short a timeout, a call that waits in our queue is soon lost.
func TestADriftTowardsTheTimeoutIsNoOverload(t *testing.T) {
	shiftRange{
		kinds: []string{"drift", "server drift"}, mostInFlight: 200, longestTimeout: 6,
		mistaken: []uint64{50053, 50774, 50923, 52261, 53763},
	}.test(t)
}

// After a failover, the dependency may be further away than before, and have room for every call.
// The limit that came with the trouble must not hold it back for long.
func TestALimitLetsGoOfADependencyThatIsOnlySlower(t *testing.T) {
	shiftRange{
		kinds: []string{"trip", "overload"}, mostInFlight: 200, longestTimeout: 12, retries: 2,
		harmless: []uint64{
			1003, 1005, 1014, 1022, 1043, 1095, 1057, 1141, 1245, 1341, 1358, 1568, 1589, 1719, 2052, 2273, 2624,
			90025, 90317, 90441, 90675, 90863, 91081, 91363, 91407, 91496, 91754,
		},
	}.test(t)
}

// Latency may then be just what a limit aims at, with no queue to cause it.
func TestALimitLetsGoOfADependencyThatIsALittleSlower(t *testing.T) {
	shiftRange{
		kinds: []string{"trip", "overload"}, mostInFlight: 200, longestTimeout: 12, mostSlowdown: 3, retries: 2,
		harmless: []uint64{90130, 90182, 90188, 90224, 90735},
	}.test(t)
}

// A longer way to the dependency makes all calls take about the same time, as a queue does.
func TestAFixedDelayAfterATripIsNoQueue(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		h, random := &healthy{b: r.b, timeout: 1800 * ms, spread: .3}, rand.New(rand.NewPCG(1, 2))
		h.send(random, 80, 20*ms, 10*time.Second)
		equal(r, h.lostShare(), 0)
		r.times(10, errDown)
		sendFurther := func(length time.Duration) {
			arrivals(random, 80, length, func() {
				latency := 580*ms + h.latency(random, 20*ms)
				h.callers.Go(func() { h.call(latency) })
			})
		}
		sendFurther(8 * time.Second)
		h.viable.Store(0)
		h.lost.Store(0)
		sendFurther(10 * time.Second)
		equal(r, h.lostShare(), 0)
	})
}

// shiftRange is what changes from quick calls to slow ones are drawn from.
type shiftRange struct {
	kinds        []string
	mostInFlight float64
	// longestTimeout is a multiple of the slow calls' latency.
	longestTimeout float64
	// mostSlowdown, if set, is how many times as long as the quick calls the slow ones take at most.
	mostSlowdown float64
	// retries is how often a case that lost too much is run again. A small limit grows on
	// the evidence of a few calls, so in some cases the order of goroutines decides how soon.
	retries int
	// These seeds are tried besides those of the flags. At the mistaken ones, a limit
	// is set and must soon be lifted.
	harmless, mistaken []uint64
}

func (s shiftRange) test(t *testing.T) {
	var mean, worst float64
	seeds := slices.Concat(s.harmless, s.mistaken, flagSeeds())
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			lost, most := s.run(t, seed), s.mostLost(seed)
			mean, worst = mean+lost/float64(len(seeds)), max(worst, lost)
			for try := 0; lost > most && try < s.retries; try++ {
				t.Logf("lost %.1f%%, so trying again: %s", lost, s.draw(seed))
				lost = s.run(t, seed)
			}
			if lost > most {
				t.Errorf("lost %.1f%%: %s", lost, s.draw(seed))
			}
		})
	}
	t.Logf("lost %.3f%% on average, and %.1f%% at worst", mean, worst)
}

// run returns the percentage of calls that one case lost.
func (s shiftRange) run(t *testing.T, seed uint64) (lost float64) {
	byDefault(t, "", func(r *rig) { lost = s.draw(seed).run(r) })
	return lost
}

func (s shiftRange) mostLost(seed uint64) float64 {
	switch {
	case slices.Contains(s.mistaken, seed):
		return 1
	case strings.HasSuffix(s.draw(seed).kind, "drift") && !slices.Contains(s.harmless, seed):
		return 4 // Only trying a limit can tell a drift from a backlog.
	}
	return .1
}

// shift is one change from quick calls to slow ones.
type shift struct {
	healthy
	random                *rand.Rand
	kind                  string
	quick, slow           time.Duration
	rateBefore, rateAfter float64
}

func (s shiftRange) draw(seed uint64) *shift {
	c := &shift{random: rand.New(rand.NewPCG(seed, 0)), kind: s.kinds[seed%uint64(len(s.kinds))]}
	draw := logUniform(c.random)
	c.quick = time.Duration(draw(1, 50) * float64(ms))
	c.slow = max(time.Duration(draw(50, 8000)*float64(ms)), 3*c.quick)
	c.rateBefore, c.rateAfter = draw(2, 200), min(draw(10, s.mostInFlight)/c.slow.Seconds(), 600)
	c.timeout, c.onServer = time.Duration(draw(2.5, s.longestTimeout)*float64(c.slow)), strings.HasPrefix(c.kind, "server")
	if c.spread = draw(.1, 1.2); seed%5 == 0 {
		c.spread = 0
	}
	if s.mostSlowdown != 0 {
		c.quick = time.Duration(float64(c.slow) / draw(1.1, s.mostSlowdown))
	}
	return c
}

func (s *shift) String() string {
	return fmt.Sprintf("a %s from %.0f a second of %v to %.0f of %v, spread %.1f, timeout %v",
		s.kind, s.rateBefore, s.quick.Round(ms), s.rateAfter, s.slow.Round(ms), s.spread, s.timeout.Round(ms))
}

// run returns the percentage of calls that was lost.
func (s *shift) run(r *rig) float64 {
	if s.b = r.b; s.onServer {
		s.b = r.p.ServerBreaker("server")
	}
	s.send(s.random, s.rateBefore, s.quick, 15*time.Second)
	switch length := max(25*s.slow, 5*time.Second); s.kind {
	case "ramp":
		for i := range 10 {
			s.send(s.random, s.rateAfter*float64(i+1)/10, s.slow, length/10)
		}
	case "drift", "server drift":
		for i := range time.Duration(60) {
			s.send(s.random, s.rateAfter, s.quick+(s.slow-s.quick)*min(i, 40)/40, length/25)
		}
	case "trip", "overload":
		s.troubleThenSlow(r, length)
	case "workers":
		for range int(s.rateAfter * s.slow.Seconds()) {
			own := rand.New(rand.NewPCG(s.random.Uint64(), 0))
			s.callers.Go(func() {
				time.Sleep(time.Duration(own.Float64() * 10 * float64(s.slow)))
				for range 20 {
					s.call(s.latency(own, s.slow))
				}
			})
		}
	default:
		s.send(s.random, s.rateAfter, s.slow, length)
	}
	return s.lostShare()
}

// troubleThenSlow counts only the calls that come 50 latencies or more after the trouble.
func (s *shift) troubleThenSlow(r *rig, length time.Duration) {
	s.send(s.random, s.rateAfter, s.quick, length)
	workers := make(chan struct{}, 1+int(s.rateAfter*s.quick.Seconds()))
	thriceCapacity := 3 * time.Duration(float64(cap(workers))/s.rateAfter*float64(time.Second))
	arrivals(s.random, s.rateAfter, 3*s.timeout, func() {
		work := s.latency(s.random, thriceCapacity)
		s.callers.Go(func() {
			ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
			defer cancel()
			_ = s.b.Do(ctx, func(ctx context.Context) error {
				if s.kind == "trip" {
					return errDown
				}
				return useWorker(ctx, workers, work)
			})
		})
	})
	s.send(s.random, s.rateAfter, s.slow, 2*length)
	s.viable.Store(0)
	s.lost.Store(0)
	s.send(s.random, s.rateAfter, s.slow, length)
}
