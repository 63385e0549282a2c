package panel_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// patient makes calls with no deadline, which would all succeed with no breaker.
type patient struct {
	b       *panel.Breaker
	random  *rand.Rand
	workers chan struct{}
	callers sync.WaitGroup
	lost    atomic.Int64
}

// forPatientCallers runs a test on a client and on a server, each with so many workers.
func forPatientCallers(t *testing.T, workers int, test func(*rig, *patient)) {
	for _, onServer := range []bool{false, true} {
		t.Run(fmt.Sprint("on a server: ", onServer), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				p := &patient{b: r.b, random: rand.New(rand.NewPCG(1, 2)), workers: make(chan struct{}, workers)}
				if onServer {
					p.b = r.p.ServerBreaker("server")
				}
				test(r, p)
				p.callers.Wait()
			})
		})
	}
}

func (p *patient) do(work func(context.Context) error) {
	if p.b.Do(context.Background(), work) != nil {
		p.lost.Add(1)
	}
}

func (p *patient) call(work time.Duration) {
	p.do(func(ctx context.Context) error { return useWorker(ctx, p.workers, work) })
}

func (p *patient) latency(median time.Duration) time.Duration {
	return (&healthy{spread: .3}).latency(p.random, median)
}

func (p *patient) send(rate float64, latency, length time.Duration) {
	arrivals(p.random, rate, length, func() {
		work := p.latency(latency)
		p.callers.Go(func() { p.call(work) })
	})
}

func (p *patient) lostCalls() int64 {
	p.callers.Wait()
	return p.lost.Load()
}

func TestBurstsOfCallsWithNoDeadlineLoseNothing(t *testing.T) {
	forPatientCallers(t, 4, func(r *rig, p *patient) { // It serves 76 a second.
		for range 5 {
			p.send(40, 50*ms, 7*time.Second)
			p.send(2e5, 50*ms, ms)
		}
		p.send(40, 50*ms, 20*time.Second)
		p.send(160, 50*ms, 2500*ms)
		p.send(40, 50*ms, 10*time.Second)
		equal(r, p.lostCalls(), 0)
	})
}

func TestSheddingAHurriedCallDoesNotEndABurstForTheOthers(t *testing.T) {
	forPatientCallers(t, 4, func(r *rig, p *patient) {
		p.send(20, 50*ms, 10*time.Second)
		p.send(160, 50*ms, 2*time.Second)
		p.send(1e6, 50*ms, ms)
		ctx, cancel := context.WithTimeout(r.Context(), 500*ms)
		defer cancel()
		r.is(p.b.Do(ctx, takes(50*ms)), panel.ErrBulkheadFull)
		p.send(20, 50*ms, 30*time.Second)
		equal(r, p.lostCalls(), 0)
	})
}

func TestAMovingQueueIsProgress(t *testing.T) {
	forPatientCallers(t, 4, func(r *rig, p *patient) {
		p.send(20, 50*ms, 10*time.Second)
		p.send(160, 50*ms, 2*time.Second)
		between(r, p.b.Status().Limit, 4, 16)
		p.send(2e6, 50*ms, ms) // This takes 26 s to serve.
		p.send(20, 50*ms, time.Minute)
		equal(r, p.lostCalls(), 0)
	})
}

func TestManyWorkersWithNoDeadlineLoseNothing(t *testing.T) {
	forPatientCallers(t, 4, func(r *rig, p *patient) {
		p.send(5, 250*ms, 20*time.Second)
		for range 140 {
			p.callers.Go(func() {
				for range 10 {
					p.call(250 * ms)
				}
			})
		}
		equal(r, p.lostCalls(), 0)
	})
}

func TestCallsWithNoDeadlineLeaveAQueueThatHasStopped(t *testing.T) {
	forPatientCallers(t, 4, func(r *rig, p *patient) {
		p.send(20, 50*ms, 10*time.Second)
		p.send(160, 50*ms, 2*time.Second)
		p.send(2e5, time.Minute, ms)
		between(r, p.b.Status().Queued, 150, 400)
		r.pass(13 * time.Second)
		equal(r, p.b.Status().Queued, 0)
	})
}

// Calls that were let in as a burst, and will now wait in vain, must not keep later ones out.
func TestOnceAnOverloadHasEndedNoCallIsShed(t *testing.T) {
	forPatientCallers(t, 5, func(r *rig, p *patient) {
		p.send(25, 100*ms, 8*time.Second)
		p.send(150, 100*ms, 10*time.Second)
		p.send(25, 100*ms, time.Second)
		between(r, p.lost.Load(), 500, 1100) // About 1,020 are beyond its capacity, and a client queues 450 of those.
		p.lost.Store(0)
		p.send(25, 100*ms, 30*time.Second)
		between(r, p.lostCalls(), 0, 5)
	})
}

// A proxy may hide that a server's clients have left, so a lasting overload must have a short queue.
func TestAServersQueueIsShortInALastingOverload(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		d, b := newBackend(), r.p.ServerBreaker("server")
		request := func() (err error) {
			if took(func() { err = b.Do(r.Context(), d.serve) }) > 1200*ms {
				return context.DeadlineExceeded
			}
			return err
		}
		traffic(250, 5*time.Second, request)
		served, _ := traffic(1200, time.Minute, request)
		between(r, served, 375, 420) // of 400
	})
}

// After a stall or a burst, quick calls look like a backlog. The limit that suits them
// is far too low for the slow calls that have just begun to come.
func TestAStallAsSlowCallsJoinQuickOnesLosesNothing(t *testing.T) {
	for _, seed := range append(flagSeeds(), 59, 69, 170, 281, 573) { // At these, a limit is set.
		random := rand.New(rand.NewPCG(seed, 0))
		draw := logUniform(random)
		duration := func(least, most float64) time.Duration { return time.Duration(draw(least, most) * float64(ms)) }
		quick, slow, lead, stall := duration(2, 30), duration(500, 4000), duration(200, 5000), duration(200, 1500)
		rate, slowShare := draw(30, 200), draw(.2, .8)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				p := &patient{b: r.p.ServerBreaker("server"), random: random, workers: make(chan struct{}, 1e6)}
				request := func(delay time.Duration) {
					latency, hasCPU := p.latency(quick), time.Now().Add(delay)
					if random.Float64() < slowShare {
						latency = p.latency(slow)
					}
					p.callers.Go(func() {
						p.do(func(ctx context.Context) error { return takes(max(time.Until(hasCPU), 0) + latency)(ctx) })
					})
				}
				p.send(rate, quick, 10*time.Second)
				arrivals(random, rate, lead, func() { request(0) })
				time.Sleep(stall)
				for i := range time.Duration(rate * stall.Seconds()) { // They come at once, and get the CPU in turn.
					request(i * quick / 4)
					time.Sleep(quick / 20)
				}
				arrivals(random, rate, 15*time.Second, func() { request(0) })
				if lost := p.lostCalls(); lost > 0 {
					t.Errorf("lost %d calls, at %.0f a second of %v with %.0f%% of %v", lost, rate, quick, 100*slowShare, slow)
				}
			})
		})
	}
}
