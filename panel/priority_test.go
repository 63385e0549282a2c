package panel_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func (r *rig) as(p panel.Priority) context.Context { return panel.WithPriority(r.Context(), p) }

func TestAQueueServesHigherPrioritiesFirstAndPushesOutTheLowest(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 1, max-queued-calls = 3", func(r *rig) {
		var order []string
		join := func(p panel.Priority) <-chan error {
			return r.start(r.as(p), func(context.Context) error { order = append(order, p.String()); return nil })
		}
		permit := r.acquire(r.as(panel.Critical))
		low, background, normal, critical := join(panel.Low), join(panel.Background), join(panel.Normal), join(panel.Critical)
		r.is(<-background, panel.ErrBulkheadFull)
		r.is(<-join(panel.Low), panel.ErrBulkheadFull)
		permit.Done(nil)
		r.is(errors.Join(<-low, <-normal, <-critical), nil)
		equal(r, strings.Join(order, " "), "critical normal low")
		status := r.b.Status()
		equal(r, [...]uint64{status.ShedByPriority[panel.Background], status.ShedByPriority[panel.Low], status.Totals.Shed}, [...]uint64{1, 1, 2})
		equal(r, status.PoolRunning+status.PoolQueued, 0)
	})
}

func TestWithNoQueueACallWaitsOnlyForSlotsThatLowerPrioritiesHold(t *testing.T) {
	everyRoute(t, "max-concurrent-calls = 2", func(r *rig) {
		r.start(r.as(panel.Background), sleeping(100*ms, nil))
		r.start(r.Context(), sleeping(500*ms, nil))
		r.is(r.b.Do(r.as(panel.Background), explode), panel.ErrBulkheadFull)
		waits := r.start(r.Context(), sleeping(100*ms, nil))
		r.is(r.do(explode), panel.ErrBulkheadFull)
		r.pass(100 * ms)
		r.is(r.do(explode), panel.ErrBulkheadFull)
		r.is(<-waits, nil)
	})
}

func TestNestedCallsInheritAPriorityAndSharedOnesTakeTheHighest(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.is(r.b.Do(r.as(panel.Low), func(ctx context.Context) error {
			return r.p.Breaker("inner").Do(ctx, func(ctx context.Context) error {
				equal(r, panel.PriorityOf(ctx), panel.Low)
				return nil
			})
		}), nil)
		c := panel.NewCollapser(r.b, func(ctx context.Context, keys []int) (map[int]panel.Priority, error) {
			return map[int]panel.Priority{keys[0]: panel.PriorityOf(ctx)}, nil
		})
		var callers sync.WaitGroup
		for _, p := range []panel.Priority{panel.Background, panel.Critical, panel.Low} {
			callers.Go(func() {
				if got, _ := c.Get(r.as(p), 1); got != panel.Critical {
					r.Errorf("the batch ran as %v", got)
				}
			})
		}
		callers.Wait()
	})
}

// overload offers three times what eight workers can serve, with a tenth of the calls marked.
// It returns the share of those that succeeded, and all successes.
func (r *rig) overload(seed uint64, marked panel.Priority) (share float64, goodput int64) {
	var (
		random                 = rand.New(rand.NewPCG(seed, 0))
		workers                = make(chan struct{}, 8)
		good, sent, markedGood atomic.Int64
		callers                sync.WaitGroup
	)
	call := func() {
		isMarked, ctx, work := random.IntN(10) == 0, r.Context(), time.Duration(10+random.IntN(21))*ms
		if isMarked {
			ctx = r.as(marked)
			sent.Add(1)
		}
		callers.Go(func() {
			err := r.b.Do(ctx, func(context.Context) error {
				workers <- struct{}{}
				time.Sleep(work)
				<-workers
				return nil
			})
			if err == nil {
				if good.Add(1); isMarked {
					markedGood.Add(1)
				}
			}
		})
	}
	arrivals(random, 200, 2*time.Second, call)
	arrivals(random, 1200, 5*time.Second, call)
	callers.Wait()
	return float64(markedGood.Load()) / float64(sent.Load()), good.Load()
}

func TestCriticalCallsSucceedAtThreeTimesTheCapacity(t *testing.T) {
	for _, limit := range []string{
		"preset = adaptive",
		"max-concurrent-calls = 10",
		"max-concurrent-calls = 8, max-queued-calls = 20",
		"max-concurrent-calls = 8, max-queued-calls = 2000",
		"rate-limit = 380/s",
		"rate-limit = 380/s, rate-burst = 1",
		"rate-limit = 380/s, rate-burst = 20, max-wait = off",
		"rate-limit = 380/s, rate-burst = 20, max-wait = 200ms",
	} {
		t.Run(limit, func(t *testing.T) {
			var without int64
			settings := oneSecondTimeout + "circuit-breaker.b {" + limit + "}"
			byDefault(t, settings, func(r *rig) { _, without = r.overload(1, panel.Normal) })
			byDefault(t, settings, func(r *rig) {
				share, goodput := r.overload(1, panel.Critical)
				t.Logf("%.1f%% of the critical calls succeed, and %d calls in all, against %d", 100*share, goodput, without)
				between(r, share, .99, 1)
				between(r, goodput, without*9/10, 2*without)
			})
		})
	}
}
