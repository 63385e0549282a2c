package panel_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// The short deadlines run out long before the first slow call can succeed.
func TestImpatientCallersDoNotCutOffADependencyThatSlowsDown(t *testing.T) {
	for _, c := range []struct {
		shareImpatient float64
		slow           time.Duration
	}{{.3, 600 * ms}, {.5, 300 * ms}, {.5, 900 * ms}, {.5, 2000 * ms}, {.8, 600 * ms}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				patient, impatient := &healthy{b: r.b, timeout: 3 * time.Second, spread: .2}, &healthy{b: r.b, timeout: 150 * ms}
				random := rand.New(rand.NewPCG(1, 2))
				for _, median := range []time.Duration{30 * ms, c.slow} {
					arrivals(random, 60, 15*time.Second, func() {
						h, latency := patient, patient.latency(random, median)
						if random.Float64() < c.shareImpatient {
							h = impatient
						}
						patient.callers.Go(func() { h.call(latency) })
					})
				}
				equal(r, patient.lostShare(), 0)
				r.went()
			})
		})
	}
}

func TestAHangOpensTheCircuitWhateverTheCallersDeadlines(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		patient, impatient := &healthy{b: r.b, timeout: 3 * time.Second}, &healthy{b: r.b, timeout: 150 * ms}
		random := rand.New(rand.NewPCG(1, 2))
		for _, latency := range []time.Duration{30 * ms, time.Hour} {
			arrivals(random, 30, 3500*ms, func() {
				patient.callers.Go(func() { patient.call(latency) })
				patient.callers.Go(func() { impatient.call(latency) })
			})
		}
		r.went(panel.Open)
		patient.callers.Wait()
	})
}

func TestABatchThatTimesOutAmongSuccessesIsNoOutage(t *testing.T) {
	for _, timeout := range []time.Duration{500 * ms, 3 * time.Second} {
		t.Run(timeout.String(), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				h, random := &healthy{b: r.b, timeout: 3 * time.Second, spread: .3}, rand.New(rand.NewPCG(1, 2))
				h.send(random, 30, 100*ms, 8*time.Second)
				batch := &healthy{b: r.b, timeout: timeout}
				for range 50 {
					h.callers.Go(func() { batch.call(time.Minute) })
				}
				h.send(random, 30, 100*ms, 8*time.Second)
				equal(r, h.lostShare(), 0)
				r.went()
			})
		})
	}
}

// The calls that were waiting show that a pause is over, long before a probe could.
func TestAPauseThatOpensTheCircuitIsNotProlonged(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		h, random := &healthy{spread: .3}, rand.New(rand.NewPCG(1, 2))
		from, to := time.Now().Add(10*time.Second), time.Now().Add(11200*ms)
		arrivals(random, 100, 20*time.Second, func() {
			latency := h.latency(random, 400*ms)
			if now := time.Now(); now.Add(latency).After(from) && now.Before(to) {
				latency = time.Until(to) + min(latency, now.Add(latency).Sub(from))
			}
			h.callers.Go(func() { _ = r.do(takes(latency)) })
		})
		h.callers.Wait()
		r.went(panel.Open, panel.Closed)
		between(r, r.b.Status().Totals.Rejected, 1, 90) // A probe alone would leave it open for about 140 calls.
	})
}

// A job that calls in batches sends no probes between them.
func TestABatchAfterAnIdleSpellIsNotRefusedOnOldEvidence(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		batch := func(work func(context.Context) error, want error) {
			var callers sync.WaitGroup
			for range 100 {
				callers.Go(func() { r.is(r.do(work), want) })
			}
			callers.Wait()
		}
		r.times(10, errDown)
		r.pass(3 * time.Second)
		r.is(r.do(returning(errDown)), errDown)
		batch(returning(nil), panel.ErrOpen)
		r.pass(3 * time.Second)
		batch(sleeping(100*ms, nil), nil)
		r.went(panel.Open, panel.Closed)
	})
}

// During a freeze, only the calls with long deadlines survive in the queue. They then take every slot.
func TestSlowCallsDoNotKeepQuickOnesOutAfterAFreeze(t *testing.T) {
	for _, seed := range append([]uint64{47, 60, 71, 142, 156, 200}, flagSeeds()...) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := logUniform(random)
		rate, slowShare, freeze := draw(20, 200), draw(.02, .2), time.Duration(draw(1.5, 5)*float64(time.Second))
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			byDefault(t, "", func(r *rig) {
				quick, slow := &healthy{b: r.b, timeout: time.Second, spread: .1}, &healthy{b: r.b, timeout: 5 * time.Second, spread: .1}
				var thaw time.Time
				send := func(length time.Duration) {
					arrivals(random, rate, length, func() {
						h, latency := quick, quick.latency(random, 20*ms)
						if random.Float64() < slowShare {
							h, latency = slow, slow.latency(random, 2*time.Second)
						}
						latency += max(time.Until(thaw), 0)
						h.callers.Go(func() { h.call(latency) })
					})
				}
				send(time.Minute)
				thaw = time.Now().Add(freeze)
				send(freeze + 4*time.Second)
				quick.viable.Store(0)
				quick.lost.Store(0)
				send(15 * time.Second)
				slow.callers.Wait()
				if lost := quick.lostShare(); lost > .1 {
					t.Errorf("from 4 s after the freeze, lost %.1f%% of the quick calls", lost)
				}
			})
		})
	}
}
