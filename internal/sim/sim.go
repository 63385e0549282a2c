// Package sim measures how well a breaker protects. It runs real code against a
// simulated dependency and its outages, in the virtual time of testing/synctest.
package sim

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Shape describes a dependency in good health.
type Shape struct {
	Median, Timeout time.Duration
	// Rate is the usual number of requests a second.
	Rate float64
}

// Result is what one contender did in one scenario.
type Result struct {
	// Futile calls reached the dependency and failed. The loser of a hedge counts only in Attempts.
	Offered, Served, Futile int
	// Attempts reached the dependency, and Critical requests were marked so.
	Attempts, Critical, CriticalServed int
	// Latency is of the requests that were served.
	Latency metrics.Histogram
	// Stalled is the time that callers spent on requests that failed, in whole timeouts.
	Stalled float64
	// Timeline has the requests by the time that they were made.
	Timeline [timelineSteps]Step
}

const timelineSteps = 80

// Step is a part of a timeline.
type Step struct {
	Offered, Served int
	// Latency is the sum over those served, and Inside its part at the dependency.
	Latency, Inside time.Duration
}

// Run plays a scenario for one contender.
func Run(t *testing.T, s *Scenario, shape Shape, seed uint64, c Contender) Result {
	return run(t, s, shape, seed, func(t *testing.T, _ *dependency) (guards []Guard) {
		for range s.instances {
			guards = append(guards, c.New(t, shape))
		}
		return guards
	})
}

// runOracle plays a scenario for a contender that sees inside the dependency.
func runOracle(t *testing.T, s *Scenario, shape Shape, seed uint64) Result {
	return run(t, s, shape, seed, func(_ *testing.T, d *dependency) []Guard { return []Guard{(&oracle{dependency: d}).guard} })
}

func run(t *testing.T, s *Scenario, shape Shape, seed uint64, newGuards func(*testing.T, *dependency) []Guard) Result {
	p := &simulation{dependency: dependency{scenario: s, shape: shape}}
	synctest.Test(t, func(t *testing.T) {
		guards := newGuards(t, &p.dependency)
		p.began = time.Now()
		rate := s.rate(shape)
		var callers sync.WaitGroup
		p.arrivals(&callers, rand.NewPCG(seed, 1), rate, true, func(r request, n int) { p.request(guards[n%len(guards)], r) })
		if s.longPolls {
			p.arrivals(&callers, rand.NewPCG(seed, 2), 5, false, func(r request, _ int) { r.isPoll = true; p.request(guards[0], r) })
		}
		if s.rival > 0 {
			p.arrivals(&callers, rand.NewPCG(seed, 3), rate*s.rival, false, func(r request, _ int) {
				_ = withTimeout(context.Background(), shape.Timeout, func(ctx context.Context) error { return p.call(ctx, r) })
			})
		}
		for time.Since(p.began) <= s.length {
			time.Sleep(clockStep)
			p.step()
		}
		callers.Wait()
		time.Sleep(24 * time.Hour) // for work that its caller has left
	})
	return p.result
}

// simulation is one run of a scenario.
type simulation struct {
	dependency
	resultMu sync.Mutex // protects result
	result   Result
}

// arrivals makes requests at random times, each on a goroutine of its own.
func (p *simulation) arrivals(callers *sync.WaitGroup, source rand.Source, rate float64, surges bool, send func(request, int)) {
	callers.Go(func() {
		random := rand.New(source)
		for {
			traffic := 1.0
			if surges {
				traffic = p.scenario.at(time.Since(p.began)).traffic
			}
			if time.Sleep(time.Duration(random.ExpFloat64() / (rate * traffic) * float64(second))); time.Since(p.began) >= p.scenario.length {
				return
			}
			r := request{work: math.Exp(sigma * random.NormFloat64()), roll: random.Float64()}
			r.travel = time.Duration(random.Int64N(int64(p.shape.Median/200) + 1))
			instance := random.IntN(math.MaxInt32)
			callers.Go(func() { send(r, instance) })
		}
	})
}

// request is one caller, from its first attempt to its last.
func (p *simulation) request(guard Guard, r request) {
	ctx, timeout, began := context.Background(), p.shape.Timeout, time.Now()
	if r.isPoll {
		timeout += 2 * longPoll
	}
	if p.scenario.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(p.scenario.deadline*float64(timeout)))
		defer cancel()
	}
	step := &p.result.Timeline[began.Sub(p.began)*timelineSteps/p.scenario.length]
	critical := r.roll < p.scenario.critical
	if critical {
		ctx = panel.WithPriority(ctx, panel.Critical)
	}
	var attempts atomic.Int32
	answered := false // protected by resultMu
	call := func(ctx context.Context) error {
		sent := time.Now()
		err := p.call(ctx, r.attempt(attempts.Add(1)-1))
		p.resultMu.Lock()
		defer p.resultMu.Unlock()
		switch p.result.Attempts++; {
		case err == nil:
			step.Inside += time.Since(sent)
			answered = true
		case !answered || !errors.Is(err, context.Canceled): // A hedge's loser has not failed.
			p.result.Futile++
		}
		return err
	}
	served := false
	for i := 0; !served && i <= p.scenario.repeats; i++ {
		// Even settings with no timeout have not served an answer that comes too late.
		sent := time.Now()
		attempts.Store(0)
		served = guard(ctx, timeout, call) == nil && time.Since(sent) <= timeout+timeout/50
	}
	p.resultMu.Lock()
	defer p.resultMu.Unlock()
	if p.result.Offered++; critical {
		p.result.Critical++
	}
	if step.Offered++; !served {
		p.result.Stalled += time.Since(began).Seconds() / p.shape.Timeout.Seconds()
		return
	}
	if p.result.Served++; critical {
		p.result.CriticalServed++
	}
	p.result.Latency.Add(int64(time.Since(began)), 1)
	step.Served, step.Latency = step.Served+1, step.Latency+time.Since(began)
}
