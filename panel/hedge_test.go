package panel_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

const hedging = "hedge-budget = 100%, hedge-delay = 10ms\n"

// inTurn runs the first function in a call's first attempt, and so on.
func inTurn(attempts ...func(context.Context) error) func(context.Context) error {
	var begun atomic.Int32
	return func(ctx context.Context) error { return attempts[begun.Add(1)-1](ctx) }
}

func TestTheFirstGoodAnswerWinsAndTheOtherCountsAsNothing(t *testing.T) {
	errOther := errors.New("other")
	for name, c := range map[string]struct {
		first, hedge func(context.Context) error
		took         time.Duration
		err          error
		hedges, won  uint64
	}{
		"a quick call":           {sleeping(9*ms, nil), explode, 9 * ms, nil, 0, 0},
		"a quick failure":        {sleeping(9*ms, errDown), explode, 9 * ms, errDown, 0, 0},
		"the hedge wins":         {heeding, sleeping(5*ms, nil), 15 * ms, nil, 1, 1},
		"the first wins":         {sleeping(20*ms, nil), heeding, 20 * ms, nil, 1, 0},
		"the hedge fails":        {sleeping(50*ms, nil), returning(errDown), 50 * ms, nil, 1, 0},
		"the first fails":        {sleeping(11*ms, errDown), sleeping(30*ms, nil), 40 * ms, nil, 1, 1},
		"both fail":              {sleeping(11*ms, errDown), sleeping(30*ms, errOther), 40 * ms, errDown, 1, 0},
		"not found is an answer": {heeding, returning(errNotFound), 10 * ms, errNotFound, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			everyRoute(t, hedging+"max-concurrent-calls = 2", func(r *rig) {
				equal(r, took(func() { r.is(r.do(inTurn(c.first, c.hedge)), c.err) }), c.took)
				r.pass(time.Second)
				s := r.b.Status()
				equal(r, [...]uint64{s.Totals.Calls(), s.Activity.Hedges, s.Activity.HedgesWon}, [...]uint64{1, c.hedges, c.won})
				equal(r, s.Totals.Failures == 1, errors.Is(c.err, errDown))
				equal(r, s.InFlight+s.PoolRunning, 0)
			})
		})
	}
}

func TestALoserThatIgnoresItsContextKeepsASlotAndHasItsResultClosed(t *testing.T) {
	var info panel.CallInfo
	scenario(t, hedging+"max-concurrent-calls = 2", func(r *rig) {
		bodies, begun := [2]countingBody{}, atomic.Int32{}
		var winners context.Context
		got, err := panel.Call(r.Context(), r.b, func(ctx context.Context) (*countingBody, error) {
			if begun.Add(1) == 1 {
				time.Sleep(500 * ms)
				return &bodies[0], nil
			}
			winners = ctx
			return &bodies[1], nil
		})
		r.is(errors.Join(err, winners.Err()), nil)
		equal(r, got, &bodies[1])
		equal(r, info, panel.CallInfo{ID: "b", Outcome: panel.Success, Duration: 10 * ms, Attempts: 2, Hedges: 1, HedgeWon: true})
		equal(r, r.b.Status().PoolRunning, 1)
		r.pass(time.Second)
		equal(r, [...]int32{bodies[0].closed.Load(), bodies[1].closed.Load(), int32(r.b.Status().PoolRunning)}, [...]int32{1, 0, 0})
	}, panel.WithCallHook(func(_ context.Context, i panel.CallInfo) { info = i }))
}

func TestALoserThatPanicsIsLoggedAndFreesItsSlot(t *testing.T) {
	scenario(t, hedging+"max-concurrent-calls = 2", func(r *rig) {
		panicsLate := func(ctx context.Context) error {
			time.Sleep(500 * ms)
			return explode(ctx)
		}
		r.is(r.do(inTurn(panicsLate, returning(nil))), nil)
		r.pass(time.Second)
		equal(r, r.b.Status().PoolRunning, 0)
		contains(r, r.logged(), "lost to its hedge")
	})
}

func TestAResultThatBothAttemptsReturnIsNotClosed(t *testing.T) {
	everyRoute(t, hedging, func(r *rig) {
		shared := new(countingBody)
		_, err := panel.Call(r.Context(), r.b, func(context.Context) (*countingBody, error) { time.Sleep(20 * ms); return shared, nil })
		r.is(err, nil)
		r.pass(time.Second)
		equal(r, shared.closed.Load(), 0)
	})
}

func TestHedgesEndWithTheirCall(t *testing.T) {
	everyRoute(t, hedging, func(r *rig) {
		r.is(r.b.Do(r.cancelledAfter(50*ms), heeding), context.Canceled)
		r.is(r.b.Do(r.within(50*ms), heeding), context.DeadlineExceeded)
		_, isPanic := recovered(func() { _ = r.do(inTurn(heeding, explode)) }).(*panel.PanicError)
		equal(r, isPanic, true)
		r.pass(ms)
		equal(r, r.b.Status().Activity.Hedges, 3)
		equal(r, r.b.Status().InFlight, 0)
	})
}

func TestThereIsNoHedgeWithoutRoomForIt(t *testing.T) {
	once := func(r *rig) { r.is(r.do(inTurn(sleeping(50*ms, nil), explode)), nil) }
	scenario(t, hedging+"max-concurrent-calls = 1", once)
	scenario(t, hedging+"rate-limit = 1/s", once)
	scenario(t, hedging+"success-threshold = 2", func(r *rig) { r.halfOpen(); once(r) })
	scenario(t, hedging, func(r *rig) { time.AfterFunc(ms, r.b.Trip); once(r) })
	scenario(t, hedging, func(r *rig) { r.reload(""); once(r) })
	byDefault(t, oneSecondTimeout+"circuit-breaker.b.hedge-budget = 5%", func(r *rig) {
		d := newBackend()
		r.load(d, 200, 3*time.Second)
		r.load(d, 1200, 2*time.Second)
		before := r.b.Status().Activity.Hedges
		r.load(d, 1200, 3*time.Second)
		equal(r, r.b.Status().Activity.Hedges, before)
	})
}

// tail makes calls whose every attempt takes a time of its own, and returns their
// 99th percentile and the attempts beyond one a call, in percent.
func (r *rig) tail(rate float64, latency func(*rand.Rand) time.Duration) (p99 time.Duration, extra float64) {
	const calls = 3000
	var (
		mu       sync.Mutex // protects the next three
		random   = rand.New(rand.NewPCG(5, 6))
		attempts int
		times    []time.Duration
		callers  sync.WaitGroup
	)
	attempt := func(context.Context) error {
		mu.Lock()
		attempts++
		d := latency(random)
		mu.Unlock()
		time.Sleep(d)
		return nil
	}
	arrivals(rand.New(rand.NewPCG(7, 8)), rate, time.Duration(calls/rate*float64(time.Second)), func() {
		callers.Go(func() {
			d := took(func() { _ = r.do(attempt) })
			mu.Lock()
			defer mu.Unlock()
			times = append(times, d)
		})
	})
	callers.Wait()
	slices.Sort(times)
	return times[len(times)*99/100], 100 * float64(attempts-len(times)) / float64(len(times))
}

func TestHedgingCutsTheTailWithinItsBudget(t *testing.T) {
	const fivePercent = "circuit-breaker.b.hedge-budget = 5%"
	for _, rate := range []float64{.2, 100, 3000} {
		for _, c := range []struct{ slowShare, spread float64 }{{.02, 0}, {.035, .3}} {
			t.Run(fmt.Sprint(rate, c), func(t *testing.T) {
				byDefault(t, fivePercent, func(r *rig) {
					p99, extra := r.tail(rate, func(random *rand.Rand) time.Duration {
						if random.Float64() < c.slowShare {
							return time.Second
						}
						return time.Duration(10 * float64(ms) * math.Exp(c.spread*random.NormFloat64()))
					})
					t.Logf("the 99th percentile is %v, for %.1f%% more load", p99, extra)
					between(r, p99, 10*ms, 50*ms)
					between(r, extra, 1, 5.03)
				})
			})
		}
	}
	byDefault(t, fivePercent+", circuit-breaker.b.hedge-delay = 1ms", func(r *rig) {
		_, extra := r.tail(100, func(*rand.Rand) time.Duration { return 10 * ms })
		between(r, extra, 4.9, 5.03)
	})
}

// A model of one race: the first good answer wins, and else the first attempt's failure.
func TestHedgesAgainstAModel(t *testing.T) {
	const delay = 10 * ms
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		type plan struct {
			ends  time.Duration
			err   error
			heeds bool
		}
		draw := func(begins time.Duration) plan {
			return plan{begins + 1 + time.Duration(random.Int64N(int64(40*ms))), pick(random, nil, errNotFound, errDown, errors.New("other")), pick(random, true, false)}
		}
		first, hedge, inline := draw(0), draw(delay), pick(random, true, false)
		isGood := func(p plan) bool { return p.err == nil || errors.Is(p.err, errNotFound) }
		winner, loser, hedged := first, hedge, first.ends > delay
		if hedged && isGood(hedge) && (hedge.ends < first.ends || !isGood(first)) {
			winner, loser = hedge, first
		}
		returns := winner.ends
		if hedged && (!isGood(winner) || inline && !loser.heeds) {
			returns = max(first.ends, hedge.ends)
		}
		scenario(t, hedging+"max-concurrent-calls = 2, isolation = "+map[bool]string{true: "inline", false: "goroutine"}[inline], func(r *rig) {
			start := time.Now()
			play := func(p plan) func(context.Context) error {
				return func(ctx context.Context) error {
					if !p.heeds {
						ctx = context.Background()
					}
					select {
					case <-ctx.Done():
						return ctx.Err()
					case <-time.After(p.ends - time.Since(start)):
						return p.err
					}
				}
			}
			r.is(r.do(inTurn(play(first), play(hedge))), winner.err)
			equal(r, time.Since(start), returns)
			r.pass(time.Second)
			s := r.b.Status()
			equal(r, s.Totals, map[bool]panel.Totals{true: {Successes: 1}, false: {Failures: 1}}[isGood(winner)])
			equal(r, [...]uint64{s.Activity.Hedges, s.Activity.HedgesWon, uint64(s.PoolRunning)}, [...]uint64{uint64(number(hedged)), uint64(number(winner == hedge)), 0})
		})
	})
}

// A new breaker for the id would not know of the slot that the loser holds.
func TestABreakerIsNotEvictedWhileAHedgesLoserRuns(t *testing.T) {
	cfg := parse(t, "breaker-panel.max-breakers = 1, circuit-breaker.default { max-concurrent-calls = 2, hedge-budget = 100%, hedge-delay = 1ms }")
	scenarioWith(t, cfg, func(r *rig) {
		var attempted atomic.Bool
		r.is(r.do(func(context.Context) error {
			if !attempted.Swap(true) {
				time.Sleep(time.Hour)
			}
			return nil
		}), nil)
		r.pass(time.Minute)
		r.is(r.p.Breaker("other").Do(r.Context(), returning(nil)), panel.ErrTooManyBreakers)
		r.pass(time.Hour)
		r.is(r.p.Breaker("other").Do(r.Context(), returning(nil)), nil)
	})
}
