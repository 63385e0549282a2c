package panel_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

const stressLimit = 4

func stressConfig(t *testing.T, maxBreakers int, isolation string, maxFailures int) *conf.Config {
	return parse(t, fmt.Sprintf(`
		breaker-panel.max-breakers = %d
		circuit-breaker.default {
			call-timeout = 3ms, reset-timeout = 1ms, window = 20ms, isolation = %s, max-failures = %d
			failure-rate = 60%%, half-open-probes = 2, max-concurrent-calls = %d, max-queued-calls = 3
			hedge-budget = 50%%, hedge-delay = 1ms, rate-limit = %d/s, rate-burst = 200, max-wait = 2ms
		}`, maxBreakers, isolation, maxFailures, stressLimit, 5000*maxFailures))
}

// storm is many callers doing everything at once, in real time.
type storm struct {
	*rig
	handles []*panel.Breaker
	running []atomic.Int32
	// counted is the calls that a breaker should have counted.
	counted atomic.Uint64
}

func (s *storm) call(random *rand.Rand) {
	i, kind := random.IntN(len(s.handles)), random.IntN(100)
	b := s.handles[i]
	if random.IntN(2) == 0 {
		b = s.p.Breaker(b.ID())
	}
	var ran atomic.Bool
	ctx, cancel := context.WithCancel(panel.WithPriority(context.Background(), panel.Background+panel.Priority(random.IntN(4))))
	defer cancel()
	fn := func(ctx context.Context) error {
		ran.Store(true)
		if n := s.running[i].Add(1); n > stressLimit {
			s.Errorf("%d calls are running at once", n)
		}
		defer s.running[i].Add(-1)
		switch {
		case kind < 2:
			return heeding(ctx)
		case kind < 3:
			time.Sleep(6 * ms)
		case kind < 8:
			cancel()
			return heeding(ctx)
		case kind < 10:
			panic("planned")
		case kind < 30:
			return errDown
		}
		runtime.Gosched()
		return nil
	}
	var err error
	recovered(func() {
		if kind%2 == 0 || kind < 10 {
			err = b.Do(ctx, fn)
		} else if permit, refusal := b.Acquire(ctx); refusal == nil {
			permit.Done(fn(permit.Context()))
		} else {
			err = refusal
		}
	})
	if !errors.Is(err, panel.ErrTooManyBreakers) && !errors.Is(err, panel.ErrShutdown) {
		s.counted.Add(1)
	}
}

func (s *storm) meddle(random *rand.Rand, configs []*conf.Config) {
	switch b := s.handles[random.IntN(len(s.handles))]; random.IntN(6) {
	case 0:
		b.Trip()
	case 1:
		b.Reset()
	case 2:
		b.Force(panel.ForceOpen)
		b.Force(panel.ForceNone)
	case 3:
		s.p.Statuses()
	default:
		_ = s.p.Reload(configs[random.IntN(len(configs))])
	}
}

func runStorm(t *testing.T, ids, maxBreakers int, closeEarly bool) *storm {
	configs := []*conf.Config{stressConfig(t, maxBreakers, "goroutine", 3), stressConfig(t, maxBreakers, "inline", 8)}
	s := &storm{rig: newRig(t, configs[0]), running: make([]atomic.Int32, ids)}
	for i := range ids {
		s.handles = append(s.handles, s.p.Breaker(strconv.Itoa(i)))
	}
	var callers sync.WaitGroup
	for g := range 24 {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(g)))
			for n := range 400 {
				if s.call(random); n%25 == 0 {
					s.meddle(random, configs)
				}
				if closeEarly && n == 200 {
					s.p.Close()
				}
			}
		})
	}
	callers.Wait() // A stranded caller hangs here.
	for slices.ContainsFunc(s.p.Statuses(), func(st panel.Status) bool { return st.InFlight+st.Queued+st.PoolRunning > 0 }) {
		time.Sleep(ms) // for abandoned work
	}
	return s
}

func TestStress(t *testing.T) {
	for _, procs := range []int{1, 2, 32} {
		t.Run(fmt.Sprint("GOMAXPROCS=", procs), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
			t.Run("totals add up", func(t *testing.T) {
				s := runStorm(t, 3, 100, false)
				var calls uint64
				for _, status := range s.p.Statuses() {
					calls += status.Totals.Calls()
					equal(t, status.PoolRunning+status.PoolQueued, 0)
				}
				equal(t, calls, s.counted.Load())
			})
			t.Run("with eviction", func(t *testing.T) { between(t, len(runStorm(t, 8, 4, false).p.Statuses()), 1, 4) })
			t.Run("with Close", func(t *testing.T) {
				s := runStorm(t, 8, 4, true)
				s.is(s.do(explode), panel.ErrShutdown)
			})
		})
	}
}

// Plain calls take the path with no lock at all, over counters that spread.
func TestCountsAreExactUnderContention(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32))
	r := newRig(t, config(t, "call-timeout = off, max-failures = off, failure-rate = 99%, minimum-calls = 1000, window = 1h"))
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for range 2000 {
				r.times(3, nil)
				r.times(1, errDown)
			}
		})
	}
	callers.Wait()
	r.totals(panel.Totals{Successes: 192_000, Failures: 64_000})
	window := r.b.Status().Window
	equal(t, [2]uint64{window.Failures, window.Calls}, [2]uint64{64_000, 256_000})
}
