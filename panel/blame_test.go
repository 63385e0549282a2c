package panel_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// offer makes a call with the given deadline at each interval, for a while, and
// returns how many reached the function.
func (r *rig) offer(lasting, every, deadline time.Duration, fn func(context.Context) error) int {
	var (
		ran     atomic.Int64
		callers sync.WaitGroup
	)
	for range lasting / every {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(r.Context(), deadline)
			defer cancel()
			_ = r.b.Do(ctx, func(ctx context.Context) error { ran.Add(1); return fn(ctx) })
		})
		time.Sleep(every)
	}
	callers.Wait()
	return int(ran.Load())
}

// taking succeeds after d, unless its context ends first.
func taking(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := counting(d)(ctx)
		return err
	}
}

func TestAHangOpensItEvenIfEveryCallerIsImpatient(t *testing.T) {
	for _, deadline := range []time.Duration{5 * ms, 50 * ms, 100 * ms} {
		for _, before := range []time.Duration{0, 20 * ms} {
			scenario(t, "", func(r *rig) {
				if before > 0 { // One slow success puts the 99th percentile above every deadline.
					r.offer(time.Second, 50*ms, time.Second, taking(before))
					r.is(r.do(taking(900*ms)), nil)
				}
				r.offer(70*time.Second, 50*ms, deadline, heeding)
				between(r, r.offer(2*time.Minute, 50*ms, deadline, heeding), 1, 2400/8)
				between(r, r.b.Status().Transitions[panel.Closed], 0, 0)
			})
		}
	}
}

func TestImpatientCallersCannotCutOffRareSuccesses(t *testing.T) {
	scenario(t, "", func(r *rig) {
		for range 10 {
			r.is(r.do(taking(20*ms)), nil)
			r.offer(20*time.Second, 50*ms, 5*ms, taking(20*ms))
		}
		r.went()
	})
}

func TestAPatientCallerCanCloseItAmongImpatientOnes(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.offer(10*time.Second, 20*ms, ms, heeding)
		r.state(panel.Open)
		for range 30 {
			r.offer(900*ms, 20*ms, ms, taking(20*ms))
			_ = r.do(taking(20 * ms))
		}
		r.state(panel.Closed)
	})
}

func TestTimeInOurOwnQueueIsNotHeldAgainstTheDependency(t *testing.T) {
	scenario(t, "max-concurrent-calls = 5, max-queued-calls = 100, slow-call-duration = 200ms", func(r *rig) {
		var (
			callers   sync.WaitGroup
			fallbacks atomic.Uint64
		)
		for range 100 {
			callers.Go(func() {
				_ = r.withFallback(r.Context(), taking(150*ms), func(_ context.Context, cause error) error {
					if errors.Is(cause, panel.ErrTimeout) {
						fallbacks.Add(1)
					}
					return nil
				})
			})
		}
		callers.Wait()
		r.went()
		status := r.b.Status()
		equal(r, status.Totals, panel.Totals{Successes: 30, Ignored: 70 - status.Totals.Shed, Shed: status.ShedBy["queue-timeout"]})
		equal(r, fallbacks.Load(), 70)
		equal(r, status.Latency.Max, 150*ms)
	})
}

func TestAQueueThatNeverEmpties(t *testing.T) {
	scenario(t, "max-concurrent-calls = 2, max-queued-calls = 1000", func(r *rig) {
		r.offer(10*time.Second, 5*ms, time.Hour, taking(50*ms))
		between(r, r.b.Status().Totals.Successes, 400, 440) // all that two slots can serve
		r.went()
		r.offer(3*time.Second, 5*ms, time.Hour, heeding)
		r.state(panel.Open)
	})
}
