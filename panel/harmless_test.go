package panel_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

var shifts = flag.Uint64("shifts", 36, "how many random changes of traffic to try")

func flagSeeds() (seeds []uint64) {
	for i := range *shifts {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

// healthy is a dependency with a worker for every call, so any call that it could
// have served in time and that fails is the breaker's fault.
type healthy struct {
	b *panel.Breaker
	// timeout is the callers' deadline. On a server it is when they cancel.
	timeout  time.Duration
	onServer bool
	// spread is the sigma of log-normal latencies. With 0 they are uniform, from nothing to twice the median.
	spread float64

	callers      sync.WaitGroup
	viable, lost atomic.Int64
}

func (h *healthy) latency(random *rand.Rand, median time.Duration) time.Duration {
	if h.spread == 0 {
		return time.Duration(random.Int64N(2 * int64(median)))
	}
	return time.Duration(float64(median) * math.Exp(h.spread*random.NormFloat64()))
}

// logUniform returns a function that draws numbers with every order of magnitude equally likely.
func logUniform(random *rand.Rand) func(least, most float64) float64 {
	return func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
}

func takes(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *healthy) call(latency time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), h.timeout)
	if h.onServer {
		cancel()
		ctx, cancel = context.WithCancel(context.Background())
		defer time.AfterFunc(h.timeout, cancel).Stop()
	}
	defer cancel()
	if err := h.b.Do(ctx, takes(latency)); latency < h.timeout {
		if h.viable.Add(1); err != nil {
			h.lost.Add(1)
		}
	}
}

// send starts calls at random times, and does not wait for them.
func (h *healthy) send(random *rand.Rand, rate float64, median, length time.Duration) {
	arrivals(random, rate, length, func() {
		latency := h.latency(random, median)
		h.callers.Go(func() { h.call(latency) })
	})
}

func arrivals(random *rand.Rand, rate float64, length time.Duration, arrive func()) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Duration(random.ExpFloat64() / rate * float64(time.Second))) {
		arrive()
	}
}

// lostShare waits for the calls, and returns the percentage that was lost.
func (h *healthy) lostShare() float64 {
	h.callers.Wait()
	return 100 * float64(h.lost.Load()) / float64(h.viable.Load())
}

func TestQuickErrorsThatOvertakeSuccessesAreNoStreak(t *testing.T) {
	for name, w := range map[string]struct {
		rate, failing   float64
		latency, length time.Duration
	}{
		"slow calls": {100, .3, 2 * time.Second, 20 * time.Second},
		"fan-out":    {1e6, .03, 100 * ms, 2 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				h, random := &healthy{b: r.b, timeout: time.Minute, spread: .3}, rand.New(rand.NewPCG(1, 2))
				arrivals(random, w.rate, w.length, func() {
					if latency := h.latency(random, w.latency); random.Float64() >= w.failing {
						h.callers.Go(func() { h.call(latency) })
					} else {
						h.callers.Go(func() { _ = r.do(sleeping(5*ms, errDown)) })
					}
				})
				equal(r, h.lostShare(), 0)
				r.went()
			})
		})
	}
}

func TestAFloodOfBadRequestsDoesNotKeepTrippingIt(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		h := &healthy{b: r.b, timeout: time.Minute, spread: .3}
		h.callers.Go(func() {
			time.Sleep(10 * time.Second)
			arrivals(rand.New(rand.NewPCG(3, 4)), 500, 50*time.Second, func() { _ = r.do(returning(errDown)) })
		})
		h.send(rand.New(rand.NewPCG(1, 2)), 20, 50*ms, time.Minute)
		between(r, h.lostShare(), 0, 10)
	})
}

func TestTheLosersOfHedgedCallsAreNoOverload(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		h, random := &healthy{spread: .5}, rand.New(rand.NewPCG(1, 2))
		arrivals(random, 50, 30*time.Second, func() {
			ctx, cancel := context.WithCancel(r.Context())
			hedge := func(latency time.Duration) {
				defer cancel()
				_ = r.b.Do(ctx, takes(latency))
			}
			for range 8 {
				latency := h.latency(random, 100*ms)
				h.callers.Go(func() { hedge(latency) })
			}
			equal(r, r.b.Status().Limit, 0)
		})
		h.callers.Wait()
	})
}

func TestAFanOutJustAfterATripLosesNothing(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		h, random := &healthy{b: r.b, timeout: 10 * time.Second, spread: .3}, rand.New(rand.NewPCG(1, 2))
		h.send(random, 20, 100*ms, 10*time.Second)
		h.callers.Wait()
		r.times(10, errDown)
		r.pass(100 * ms)
		h.call(100 * ms)
		h.send(random, 1e6, 100*ms, 3*ms)
		equal(r, h.lostShare(), 0)
	})
}

// A server's routes may share one breaker. When a database freezes, the routes that
// need it hang whatever the load, and no limit may cost the other routes their answers.
func TestCallsThatHangDoNotShedThoseThatAnswer(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*shifts/3; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := logUniform(random)
		latency, otherLatency := time.Duration(draw(1, 30)*float64(ms)), time.Duration(draw(.2, 30)*float64(ms))
		rate, otherRate := draw(20, 200), draw(2, 20)
		h := &healthy{timeout: time.Duration(draw(1, 4) * float64(time.Second)), onServer: true, spread: .5}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				h.b = r.p.ServerBreaker("server")
				var others sync.WaitGroup
				others.Go(func() { h.send(rand.New(rand.NewPCG(seed, 1)), otherRate, otherLatency, 30*time.Second) })
				h.send(random, rate, latency, 10*time.Second)
				h.send(random, rate, time.Hour, 20*time.Second)
				others.Wait()
				h.callers.Wait()
				if lost := float64(h.lost.Load()); lost > 20*otherRate/50 {
					t.Errorf("%.0f of about %.0f calls were lost beside %.0f a second that hang for %v", lost, 20*otherRate, rate, h.timeout)
				}
			})
		})
	}
}
