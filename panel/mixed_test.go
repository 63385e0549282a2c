package panel_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// sharedWorkers is a dependency with one queue for all kinds of call. It finishes a call even if its caller has left.
type sharedWorkers struct {
	r       *rig
	workers chan struct{}
	calls   sync.WaitGroup
}

// callKind counts the calls of one latency and timeout.
type callKind struct {
	latency, timeout time.Duration
	made, served     atomic.Int64
}

func (k *callKind) servedShare() float64 { return float64(k.served.Load()) / float64(k.made.Load()) }

func (d *sharedWorkers) start(k *callKind) {
	k.made.Add(1)
	d.calls.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), k.timeout)
		defer cancel()
		err := d.r.b.Do(ctx, func(context.Context) error {
			d.workers <- struct{}{}
			time.Sleep(k.latency)
			<-d.workers
			return nil
		})
		if err == nil {
			k.served.Add(1)
		}
	})
}

// If the slow calls waited for as long as their deadlines allow, they would take every slot.
func TestAnOverloadShedsCallsWithLongAndShortDeadlinesAlike(t *testing.T) {
	const workers, slowShare, slowLatency = 16, .1, 200 * ms
	capacity := workers / ((1-slowShare)*.02 + slowShare*slowLatency.Seconds())
	byDefault(t, "", func(r *rig) {
		d, random := &sharedWorkers{r: r, workers: make(chan struct{}, workers)}, rand.New(rand.NewPCG(1, 2))
		send := func(load float64, length time.Duration) (quick, slow *callKind) {
			quick, slow = &callKind{latency: 20 * ms, timeout: time.Second}, &callKind{latency: slowLatency, timeout: 5 * time.Second}
			arrivals(random, load*capacity, length, func() {
				if random.Float64() < slowShare {
					d.start(slow)
				} else {
					d.start(quick)
				}
			})
			return quick, slow
		}
		send(.6, 10*time.Second)
		quick, slow := send(3, 15*time.Second)
		d.calls.Wait()
		between(r, quick.servedShare(), .28, .45)
		between(r, slow.servedShare(), .28, .45)
	})
}

func TestABatchWithLongDeadlinesWaitsItsTurnBesideOtherCalls(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		d, random := &sharedWorkers{r: r, workers: make(chan struct{}, 8)}, rand.New(rand.NewPCG(1, 2))
		ordinary, batch := &callKind{latency: 20 * ms, timeout: time.Second}, &callKind{latency: 20 * ms, timeout: time.Minute}
		d.calls.Go(func() { arrivals(random, 100, 25*time.Second, func() { d.start(ordinary) }) })
		time.Sleep(10 * time.Second)
		arrivals(rand.New(rand.NewPCG(3, 4)), 600, 5*time.Second, func() { d.start(batch) })
		d.calls.Wait()
		equal(r, batch.servedShare(), 1)
	})
}
