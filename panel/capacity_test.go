package panel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

const oneSecondTimeout = "circuit-breaker.default.call-timeout = 1s\n"

// backend has eight workers that take 20 ms for a call, so it serves 400 a second.
// It finishes a call even if its caller has left.
type backend struct {
	workers chan struct{}
	// refusal, if set, is its answer while 16 calls wait.
	refusal      error
	inside, peak atomic.Int64
}

func newBackend() *backend { return &backend{workers: make(chan struct{}, 8)} }

func (d *backend) serve(context.Context) error {
	defer d.inside.Add(-1)
	inside := d.inside.Add(1)
	if d.peak.Store(max(d.peak.Load(), inside)); d.refusal != nil && inside > 8+16 {
		time.Sleep(ms)
		return d.refusal
	}
	d.workers <- struct{}{}
	time.Sleep(20 * ms)
	<-d.workers
	return nil
}

// traffic makes calls at random times, and returns how many a second were served and shed.
func traffic(rate float64, length time.Duration, call func() error) (served, shed float64) {
	var (
		good, refused atomic.Int64
		callers       sync.WaitGroup
	)
	arrivals(rand.New(rand.NewPCG(3, 4)), rate, length, func() {
		callers.Go(func() {
			if err := call(); err == nil {
				good.Add(1)
			} else if errors.Is(err, panel.ErrBulkheadFull) {
				refused.Add(1)
			}
		})
	})
	callers.Wait()
	return float64(good.Load()) / length.Seconds(), float64(refused.Load()) / length.Seconds()
}

func (r *rig) load(d *backend, rate float64, length time.Duration) (served, shed float64) {
	return traffic(rate, length, func() error { return r.do(d.serve) })
}

func TestTheLimitComesWithAnOverloadAndGoesWithIt(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		d := newBackend()
		_, shed := r.load(d, 250, 5*time.Second)
		equal(r, shed, 0)
		equal(r, r.b.Status().Limit, 0)

		served, _ := r.load(d, 1200, 10*time.Second)
		between(r, served, 390, 440)
		status := r.b.Status()
		between(r, status.Limit, 8, 24)
		equal(r, status.ShedBy["adaptive-limit"]+status.ShedBy["queue-timeout"], status.Totals.Shed)
		words := regexp.MustCompile(`^limited to \d+ calls: latency rose from \d+ ms to \d+ ms$`)
		if event := r.lastEvent(); !words.MatchString(status.Reason) || !words.MatchString(event.Reason) || event.Cause != panel.CauseLimit {
			r.Errorf("the reason is %q, and the event %+v", status.Reason, event)
		}

		_, shed = r.load(d, 100, 5*time.Second)
		equal(r, shed, 0)
		equal(r, r.b.Status().Limit, 0)
		equal(r, r.lastEvent().Cause, panel.CauseLimitLifted)
		r.went(panel.Closed, panel.Closed)
		contains(r, r.logged(), `"concurrency limit set" breaker=b cause=limit reason="limited to `, `"concurrency limit lifted"`)
	})
}

func TestTheLimitOfASlowDependencyStaysForThreeLatencies(t *testing.T) {
	byDefault(t, "circuit-breaker.default.call-timeout = 1m", func(r *rig) {
		const latency = 2 * time.Second
		workers := make(chan struct{}, 8)
		call := func() error {
			return r.do(func(context.Context) error {
				workers <- struct{}{}
				time.Sleep(latency)
				<-workers
				return nil
			})
		}
		traffic(2, 2*time.Minute, call)
		var callers sync.WaitGroup
		callers.Go(func() { traffic(12, 2*time.Minute, call) })
		r.pass(2 * time.Minute)
		for r.b.Status().Queued > 0 {
			r.pass(100 * ms)
		}
		between(r, r.b.Status().Limit, 8, 24)
		callers.Go(func() { traffic(1, time.Minute, call) })
		lasted := took(func() {
			for i := 0; i < 600 && r.b.Status().Limit > 0; i++ {
				r.pass(100 * ms)
			}
		})
		callers.Wait()
		// Under the limit, latency is up to twice the usual.
		between(r, lasted, 3*latency, 6*latency)
	})
}

func TestRefusalsAreHintsOfOverload(t *testing.T) {
	for _, status := range []panel.HTTPStatus{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		byDefault(t, oneSecondTimeout, func(r *rig) {
			d := newBackend()
			d.refusal = status
			r.load(d, 200, 5*time.Second)
			served, _ := r.load(d, 1600, 10*time.Second)
			between(r, served, 380, 440)
			between(r, r.b.Status().Totals.Failures, 1, 1200) // of the 12,000 that it would refuse
		})
	}
}

func TestADependencyThatRefusesWithNoQueueIsKeptBusy(t *testing.T) {
	const length = 30 * time.Second
	for slots, latency := range map[int]time.Duration{4: 100 * ms, 10: 20 * ms, 30: 500 * ms, 100: 200 * ms} {
		byDefault(t, "", func(r *rig) {
			workers, capacity := make(chan struct{}, slots), float64(slots)/latency.Seconds()
			serve := func(context.Context) error {
				select {
				case workers <- struct{}{}:
					time.Sleep(latency)
					<-workers
					return nil
				default:
					time.Sleep(ms)
					return panel.HTTPStatus(http.StatusTooManyRequests)
				}
			}
			call := func() error {
				ctx, cancel := context.WithTimeout(r.Context(), 10*latency)
				defer cancel()
				return r.b.Do(ctx, serve)
			}
			traffic(capacity/2, 10*time.Second, call)
			served, _ := traffic(3*capacity, length, call)
			unwrapped, _ := traffic(3*capacity, length, func() error { return serve(r.Context()) })
			between(r, served/unwrapped, .94, 1.2)
			equal(r, r.b.Status().Totals.Rejected, 0)
		})
	}
}

func TestWorkersThatWaitForTheirAnswersAreNeverShed(t *testing.T) {
	for _, workers := range []int{1, 50, 300, 2000} {
		byDefault(t, "", func(r *rig) {
			d, began := newBackend(), time.Now()
			r.load(d, 100, time.Second)
			var callers sync.WaitGroup
			for range workers {
				callers.Go(func() {
					for range max(6000/workers/max(10/workers, 1), 5) {
						if err := r.do(d.serve); err != nil {
							r.Errorf("one of %d workers got %v after %v", workers, err, time.Since(began))
							return
						}
					}
				})
			}
			callers.Wait()
		})
	}
}

func TestTrafficComesBackGraduallyAfterATrip(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		d := newBackend()
		r.load(d, 250, 5*time.Second)
		r.times(10, errDown)
		r.pass(100 * ms)
		r.is(r.do(d.serve), nil)
		d.peak.Store(0)
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { r.is(r.do(d.serve), nil) })
		}
		callers.Wait()
		between(r, d.peak.Load(), 8, 30)
	})
}

func TestThePoolsMembersShareOneLimit(t *testing.T) {
	byDefault(t, oneSecondTimeout+"circuit-breaker.default.pool = shared, breaker-panel.pools.shared.max-concurrent-calls = auto", func(r *rig) {
		var turn atomic.Int64
		d, members := newBackend(), []*panel.Breaker{r.b, r.p.Breaker("c"), r.p.Breaker("d")}
		call := func() error { return members[turn.Add(1)%3].Do(r.Context(), d.serve) }
		traffic(250, 5*time.Second, call)
		served, _ := traffic(1200, 10*time.Second, call)
		between(r, served, 390, 440)
		d.peak.Store(0)
		traffic(1200, time.Second, call)
		between(r, d.peak.Load(), 8, 24)
	})
}

func TestShadowModeShowsTheLimitAndHoldsNothingBack(t *testing.T) {
	byDefault(t, "circuit-breaker.default.force = closed", func(r *rig) {
		d := newBackend()
		r.load(d, 250, 5*time.Second)
		served, shed := r.load(d, 1200, 2*time.Second)
		between(r, served, 1100, 1300)
		equal(r, shed, 0)
		between(r, r.b.Status().Activity.WouldReject, 1000, 2500)
		equal(r, r.b.Status().History[0].Cause, panel.CauseLimit)
	})
}

// A request's context has no deadline. It is cancelled when the client leaves.
func TestTheLimitLearnsHowLongCallersWaitBeforeTheyCancel(t *testing.T) {
	for _, onServer := range []bool{false, true} {
		for _, patience := range []time.Duration{300 * ms, time.Second, 30 * time.Second} {
			t.Run(fmt.Sprint(patience, " on a server: ", onServer), func(t *testing.T) {
				byDefault(t, "", func(r *rig) {
					d, b := newBackend(), r.b
					if onServer {
						b = r.p.ServerBreaker("server")
					}
					request := func() error {
						ctx, cancel := context.WithCancel(r.Context())
						defer time.AfterFunc(patience, cancel).Stop()
						return errors.Join(b.Do(ctx, d.serve), ctx.Err())
					}
					traffic(250, 5*time.Second, request)
					served, _ := traffic(1200, 20*time.Second, request)
					between(r, served, 360, 600) // 400, and what was still queued at the end
					equal(r, b.State(), panel.Closed)
				})
			})
		}
	}
}

// database/sql makes callers wait for a connection before the breaker sees them.
func TestTheLimitSeesABacklogInFrontOfIt(t *testing.T) {
	byDefault(t, "circuit-breaker.b.isolation = inline", func(r *rig) {
		db, err := sql.Open("sqlite", ":memory:")
		r.is(err, nil)
		defer db.Close()
		db.SetMaxOpenConns(60)
		db.SetMaxIdleConns(60)
		d := newBackend()
		query := func() error {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			conn, err := db.Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			return errors.Join(r.b.Do(ctx, d.serve), ctx.Err())
		}
		traffic(250, 5*time.Second, query)
		served, _ := traffic(1200, 20*time.Second, query)
		between(r, served, 390, 440)
	})
}

func TestTheLimitRisesQuicklyWhenCapacityArrives(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		d := newBackend()
		r.load(d, 250, 5*time.Second)
		r.load(d, 1200, 3*time.Second)
		unlimited := func() error { return r.do(sleeping(20*ms, nil)) }
		traffic(3000, 500*ms, unlimited)
		_, shed := traffic(3000, 2*time.Second, unlimited)
		equal(r, shed, 0)
		equal(r, r.b.Status().Limit, 0)
	})
}

func TestAbandonedWorkIsBounded(t *testing.T) {
	byDefault(t, "circuit-breaker.b { preset = adaptive, max-failures = off, call-timeout = 10ms }", func(r *rig) {
		var running atomic.Int64
		release := make(chan struct{})
		stuck := func(context.Context) error {
			running.Add(1)
			<-release
			return nil
		}
		for range 150 {
			for range 100 {
				go func() { _ = r.do(stuck) }()
			}
			r.pass(20 * ms)
		}
		between(r, running.Load(), 1, 10_000)
		r.is(r.do(returning(nil)), panel.ErrBulkheadFull)
		close(release)
		synctest.Wait()
		r.is(r.do(returning(nil)), nil)
	})
}

// useWorker holds one of the workers for the given time. It gives up when its caller does.
func useWorker(ctx context.Context, workers chan struct{}, work time.Duration) error {
	select {
	case workers <- struct{}{}:
		defer func() { <-workers }()
		return takes(work)(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestTheEndOfABacklogThatTheLimitHasStoppedIsNoOutage(t *testing.T) {
	for _, surge := range []float64{450, 500, 550, 600} {
		byDefault(t, oneSecondTimeout, func(r *rig) {
			workers := make(chan struct{}, 8)
			call := func() error {
				return r.do(func(ctx context.Context) error {
					return useWorker(ctx, workers, 55*ms)
				})
			}
			traffic(100, 8*time.Second, call)
			served, _ := traffic(surge, 10*time.Second, call)
			between(r, served, 135, 170)
			equal(r, r.b.Status().Totals.Rejected, 0)

			// A hang under the limit still opens the circuit.
			traffic(surge, 5*time.Second, func() error { return r.do(takes(time.Hour)) })
			equal(r, r.b.State(), panel.Open)
		})
	}
}

func TestASlowdownIsServedThoughCallersCancel(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		workers, latency := make(chan struct{}, 4), 20*ms
		request := func() error {
			ctx, cancel := context.WithCancel(r.Context())
			defer time.AfterFunc(2*time.Second, cancel).Stop()
			return r.b.Do(ctx, func(ctx context.Context) error {
				return useWorker(ctx, workers, latency)
			})
		}
		traffic(100, 8*time.Second, request)
		latency *= 10
		served, _ := traffic(100, 20*time.Second, request)
		between(r, served, 18.5, 22) // It can serve 20 a second.
	})
}

// The first limit is about the usual number of calls in flight, which is then far too few.
func TestALimitSoonMakesRoomForSlowerCalls(t *testing.T) {
	const seeds = 12
	var mean float64
	for seed := range uint64(seeds) {
		byDefault(t, "circuit-breaker.default.call-timeout = 3s", func(r *rig) {
			workers, median, random := make(chan struct{}, 12), 30*ms, rand.New(rand.NewPCG(seed, 0))
			var mu sync.Mutex // protects random
			call := func() error {
				mu.Lock()
				work := time.Duration(float64(median) * math.Exp(random.NormFloat64()/2))
				mu.Unlock()
				return r.do(func(ctx context.Context) error { return useWorker(ctx, workers, work) })
			}
			traffic(60, 10*time.Second, call)
			median *= 10
			served, _ := traffic(60, 10*time.Second, call)
			mean += served / seeds
		})
	}
	if mean < 33 {
		t.Errorf("%.1f calls a second were served, and the dependency can serve 35", mean)
	}
}

// A backlog that grows slowly looks like latency that drifts up, so the first limit is a mild one.
func TestASlightOverloadIsServedInFull(t *testing.T) {
	for name, slices := range map[string]time.Duration{"first come": 1, "time sharing": 5} {
		var mean, worst float64
		seeds := *shifts / 3
		for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
			random := rand.New(rand.NewPCG(seed, 0))
			draw := logUniform(random)
			median, spread, size := time.Duration(draw(5, 200)*float64(ms)), draw(.1, .8), int(draw(4, 32))
			capacity := float64(size) / median.Seconds() / math.Exp(spread*spread/2)
			h := &healthy{timeout: time.Duration(draw(8, 60) * float64(median)), spread: spread}
			byDefault(t, "", func(r *rig) {
				var served atomic.Int64
				workers := make(chan struct{}, size)
				send := func(load float64, length time.Duration) {
					served.Store(0)
					arrivals(random, load*capacity, length, func() {
						work := h.latency(random, median)
						h.callers.Go(func() {
							ctx, cancel := context.WithTimeout(r.Context(), h.timeout)
							defer cancel()
							if r.b.Do(ctx, func(context.Context) error {
								for range slices {
									_ = useWorker(context.Background(), workers, work/slices)
								}
								return nil
							}) == nil {
								served.Add(1)
							}
						})
					})
				}
				send(.7, 60*median)
				send(1+draw(.03, .4), 400*median)
				lost := 100 - 100*float64(served.Load())/(capacity*400*median.Seconds())
				mean, worst = mean+lost/float64(seeds), max(worst, lost)
				h.callers.Wait()
				for len(workers) > 0 {
					r.pass(h.timeout)
				}
			})
		}
		t.Logf("%s: lost %.2f%% of the capacity on average, and %.1f%% at worst", name, mean, worst)
		if mean > 5 {
			t.Errorf("%s: the mean loss is over 5%%", name)
		}
	}
}

// Each instance gets only a few answers before its calls would time out.
func TestInstancesWithFewCallsSeeTheirSharedQueueGrow(t *testing.T) {
	const seeds, instances = 8, 10
	var timeouts atomic.Int64
	for seed := range uint64(seeds) {
		byDefault(t, "circuit-breaker.default.call-timeout = 4s", func(r *rig) {
			h, random, workers := &healthy{spread: .5}, rand.New(rand.NewPCG(seed, 0)), make(chan struct{}, 8)
			send := func(median, length time.Duration) {
				arrivals(random, 50, length, func() {
					b, work := r.p.Breaker(fmt.Sprint(random.IntN(instances))), h.latency(random, median)
					h.callers.Go(func() {
						err := b.Do(r.Context(), func(context.Context) error { return useWorker(context.Background(), workers, work) })
						if errors.Is(err, panel.ErrTimeout) {
							timeouts.Add(1)
						}
					})
				})
			}
			send(100*ms, 20*time.Second)
			send(300*ms, 15*time.Second)
			h.callers.Wait()
			time.Sleep(time.Minute) // for the abandoned work
		})
	}
	if mean := timeouts.Load() / seeds; mean > 270 {
		t.Errorf("%d of about 750 calls timed out", mean)
	}
}
