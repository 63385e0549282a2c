package panelredis_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/redistest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelredis"
)

func alone(s *redistest.Server) redis.UniversalOptions {
	return redis.UniversalOptions{Addrs: []string{s.Addr}}
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *redistest.Server){
		"as bare":       func(t *testing.T, s *redistest.Server) { sameAsBare(t, alone(s)) },
		"one call":      eachCommandOrPipelineIsOneCall,
		"troubles":      theServersTroublesAreFailures,
		"plain call":    aPlainCallKnowsItsAnswers,
		"bad argument":  anArgumentThatCannotBeEncodedIsIgnored,
		"detached":      aDeadlineThatEndsNothingHangsNobody,
		"refusals":      aRefusalIsNotRepeated,
		"let in":        aWatchThatWasLetInMayFinish,
		"one slot":      watchesDoNotQueueBehindThoseWhoWantTheirConnections,
		"cancelled":     aCancelledWatchLeavesNothingWatched,
		"blocking":      blockingCommandsAreNotCutOff,
		"blocked probe": aBlockingProbeClosesItAtOnce,
		"subscription":  aSubscriptionOutlastsEverything,
		"killed":        aKilledServerOpensIt,
		"frozen":        aFrozenServerTimesOutAndRepeatsNoWrite,
	} {
		t.Run(name, func(t *testing.T) { test(t, redistest.New(t)) })
	}
}

func eachCommandOrPipelineIsOneCall(t *testing.T, s *redistest.Server) {
	options := alone(s)
	options.DB, options.ClientName = 1, "test" // which lengthen the handshake
	r := open(t, "max-concurrent-calls = 1", options)
	for range 10 {
		at.Equal[error](r, r.rdb.Get(r.Context(), "missing").Err(), redis.Nil)
	}
	r.Is(waysToAdd["pipeline"](r.Context(), r.rdb, "n"), nil)
	r.Is(waysToAdd["transaction"](r.Context(), r.rdb, "n"), nil)
	r.Totals(panel.Totals{Successes: 12})
}

func theServersTroublesAreFailures(t *testing.T, s *redistest.Server) {
	r := open(t, "", alone(s))
	r.Is(s.Admin.ConfigSet(r.Context(), "maxmemory", "1").Err(), nil)
	for _, add := range waysToAdd {
		at.Equal(r, add(r.Context(), r.rdb, "n") != nil, true)
	}
	at.Equal(r, r.totals().Failures, uint64(len(waysToAdd)))
	r.Is(r.rdb.Get(r.Context(), "n").Err(), redis.Nil) // Reads still work, so it stays closed.

	r = open(t, "", redis.UniversalOptions{Addrs: []string{s.Addr}, DB: 99})
	at.Equal(r, r.rdb.Get(r.Context(), "n").Err() != nil, true)
	r.Totals(panel.Totals{Failures: 1})

	r.Is(s.Admin.ConfigSet(r.Context(), "requirepass", "secret").Err(), nil)
	r = open(t, "", alone(s))
	for range 3 {
		at.Equal(r, r.rdb.Get(r.Context(), "n").Err() != nil, true)
	}
	r.State(panel.Open)
}

func aPlainCallKnowsItsAnswers(t *testing.T, s *redistest.Server) {
	r := open(t, adaptive, alone(s))
	run := func(command ...any) {
		_ = r.Breaker().Do(r.Within(time.Minute), func(ctx context.Context) error { return s.Admin.Do(ctx, command...).Err() })
	}
	r.Is(s.Admin.ConfigSet(r.Context(), "maxmemory", "1").Err(), nil)
	run("get", "missing")
	run("nonesuch")
	run("set", "a", 1)
	r.Totals(panel.Totals{Successes: 2, Failures: 1})
}

type unencodable struct{}

func (unencodable) MarshalBinary() ([]byte, error) { return nil, errors.New("the caller's own") }

func anArgumentThatCannotBeEncodedIsIgnored(t *testing.T, s *redistest.Server) {
	r := open(t, "", alone(s))
	at.Equal(r, r.rdb.Set(r.Context(), "n", unencodable{}, 0).Err().Error(), "the caller's own")
	_, _ = r.rdb.Pipelined(r.Context(), func(pipe redis.Pipeliner) error { return pipe.Set(r.Context(), "n", unencodable{}, 0).Err() })
	r.Totals(panel.Totals{Ignored: 2})
}

// detached hides the end of a context, but not its deadline.
type detached struct{ context.Context }

func (detached) Done() <-chan struct{} { return nil }
func (detached) Err() error            { return nil }

func aDeadlineThatEndsNothingHangsNobody(t *testing.T, s *redistest.Server) {
	r := open(t, "call-timeout = auto", alone(s))
	r.failsSoon(func() error { return r.rdb.Ping(detached{r.Within(0)}).Err() }, context.DeadlineExceeded)
}

func aRefusalIsNotRepeated(t *testing.T, s *redistest.Server) {
	r := open(t, "", alone(s))
	r.Breaker().Trip()
	for _, add := range waysToAdd {
		r.Is(add(r.Context(), r.rdb, "n"), panel.ErrOpen)
	}
	r.Is(r.rdb.BLPop(r.Context(), 0, "jobs").Err(), panel.ErrOpen)
	r.Totals(panel.Totals{Rejected: uint64(len(waysToAdd)) + 1})
	at.Equal(r, r.rdb.PoolStats().TotalConns, 0)
}

func aWatchThatWasLetInMayFinish(t *testing.T, s *redistest.Server) {
	r := open(t, "", alone(s))
	conn := r.rdb.(*redis.Client).Conn()
	defer conn.Close()
	r.Is(conn.Do(r.Context(), "multi").Err(), nil)
	r.Is(r.rdb.Watch(r.Context(), func(tx *redis.Tx) error {
		r.Breaker().Force(panel.ForceOpen)
		r.Is(tx.Get(r.Context(), "n").Err(), redis.Nil)
		r.Is(waysToAdd["transaction"](r.Context(), r.rdb, "n"), panel.ErrOpen)
		return addIn(r.Context(), tx.TxPipeline(), "n")
	}, "n"), nil)
	r.Is(errors.Join(conn.Do(r.Context(), "incr", "n").Err(), conn.Do(r.Context(), "exec").Err()), nil)
	at.Equal(r, s.Admin.Get(r.Context(), "n").Val(), "2")
}

func watchesDoNotQueueBehindThoseWhoWantTheirConnections(t *testing.T, s *redistest.Server) {
	options := alone(s)
	options.PoolSize = 2
	r := open(t, "max-concurrent-calls = 1, max-queued-calls = 100", options)
	var workers sync.WaitGroup
	for i := range 20 {
		workers.Go(func() {
			if err := waysToAdd["watch"](r.Context(), r.rdb, fmt.Sprint(i)); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	at.Equal(r, r.rdb.PoolStats().Timeouts, 0)
}

func aCancelledWatchLeavesNothingWatched(t *testing.T, s *redistest.Server) {
	r := open(t, "", alone(s))
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r.Is(r.rdb.Watch(ctx, func(*redis.Tx) error { cancel(); return nil }, "n"), nil)
	r.Is(s.Admin.Incr(r.Context(), "n").Err(), nil)
	r.Is(waysToAdd["transaction"](r.Context(), r.rdb, "n"), nil)
}

func blockingCommandsAreNotCutOff(t *testing.T, s *redistest.Server) {
	const timeout = 100 * time.Millisecond
	r := open(t, "call-timeout = 100ms, max-concurrent-calls = 4, slow-call-duration = 50ms, slow-call-rate = 50%, minimum-calls = 1", alone(s))
	ctx := r.Context()
	r.Is(s.Admin.XGroupCreateMkStream(ctx, "events", "streams", "$").Err(), nil)
	var waiters sync.WaitGroup
	waits := []func() error{
		func() error { return r.rdb.BLPop(ctx, 0, "jobs").Err() },
		func() error { return r.rdb.Do(ctx, "BRPOP", "jobs", 0).Err() },
		func() error { return r.rdb.BLPop(r.Within(3*timeout), 0, "jobs").Err() }, // The bare client ignores this deadline too.
		func() error { return r.rdb.XRead(ctx, &redis.XReadArgs{Streams: []string{"events", "$"}}).Err() },
		func() error {
			return r.rdb.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "streams", Consumer: "c", Streams: []string{"events", ">"}}).Err()
		},
		func() error {
			_, err := r.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BLPop(ctx, 0, "jobs").Err() })
			return err
		},
	}
	for i, wait := range waits {
		waiters.Go(func() {
			if err := wait(); err != nil {
				t.Errorf("wait %d: %v", i, err)
			}
		})
		r.Eventually("it to block", func() bool {
			return s.Admin.InfoMap(ctx, "clients").Item("Clients", "blocked_clients") == fmt.Sprint(i+1)
		})
	}
	time.Sleep(4 * timeout)
	r.Totals(panel.Totals{})
	r.Is(s.Admin.LPush(ctx, "jobs", 1, 2, 3, 4).Err(), nil)
	r.Is(s.Admin.XAdd(ctx, &redis.XAddArgs{Stream: "events", Values: []any{"a", 1}}).Err(), nil)
	waiters.Wait()
	r.Totals(panel.Totals{Successes: uint64(len(waits)) - 1, Ignored: 1}) // One came after its deadline.
	at.Equal(r, r.Breaker().Status().LatencyTotal.Count, 0)
	r.State(panel.Closed)
}

func aBlockingProbeClosesItAtOnce(t *testing.T, s *redistest.Server) {
	r := open(t, "reset-timeout = 1ms", alone(s))
	r.Breaker().Trip()
	r.Eventually("half-open", func() bool { return r.Breaker().State() == panel.HalfOpen })
	popped := make(chan error)
	go func() { popped <- r.rdb.BLPop(r.Context(), 0, "jobs").Err() }()
	r.Eventually("it to close", func() bool { return r.Breaker().State() == panel.Closed })
	r.Is(s.Admin.LPush(r.Context(), "jobs", 1).Err(), nil)
	r.Is(<-popped, nil)
	r.Totals(panel.Totals{Successes: 1})
}

func aSubscriptionOutlastsEverything(t *testing.T, s *redistest.Server) {
	r := open(t, "call-timeout = 1ms", alone(s))
	r.Breaker().Force(panel.ForceOpen)
	subscription := r.rdb.Subscribe(r.Context(), "news")
	defer subscription.Close()
	messages := subscription.Channel()
	for range 2 {
		r.Eventually("the subscriber", func() bool { return s.Admin.Publish(r.Context(), "news", "hello").Val() == 1 })
		at.Equal(r, (<-messages).Payload, "hello")
		r.Is(s.Admin.ClientKillByFilter(r.Context(), "type", "pubsub").Err(), nil)
	}
	r.Totals(panel.Totals{})
}

// opensAndCloses checks that the circuit of id opens under calls for key, and closes again after end.
func (r rig) opensAndCloses(id, key string, end func()) {
	r.Helper()
	r.Eventually("a rejection", func() bool {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { r.rdb.Get(r.Context(), key) })
		}
		callers.Wait()
		return r.Panel.Breaker(id).Status().Totals.Rejected > 0
	})
	end()
	r.Eventually("a write", func() bool { return r.rdb.Set(r.Context(), key, 0, 0).Err() == nil })
}

func aKilledServerOpensIt(t *testing.T, s *redistest.Server) {
	r := open(t, adaptive, alone(s))
	s.Kill()
	r.opensAndCloses(at.ID, "n", s.Start)
	r.State(panel.Closed)
}

func aFrozenServerTimesOutAndRepeatsNoWrite(t *testing.T, s *redistest.Server) {
	timeoutsRepeatNoWrite(t, s, alone(s), "n")

	// Under call-timeout = auto the caller's deadline stands, which the bare client ignores.
	r := at.New(t, "b.call-timeout = auto")
	rdb := panelredis.NewClient(r.Panel, at.ID, &redis.Options{Addr: s.Addr})
	defer rdb.Close()
	var allowed time.Duration
	rdb.AddHook(spy(func(ctx context.Context) {
		if deadline, ok := ctx.Deadline(); ok {
			allowed = time.Until(deadline)
		}
	}))
	r.Is(rdb.Ping(r.Context()).Err(), nil)
	at.Equal(r, allowed.Round(5*time.Second), 10*time.Second)
	defer s.Freeze()()
	rig{r, rdb}.failsSoon(func() error { return rdb.Ping(r.Within(50 * time.Millisecond)).Err() }, context.DeadlineExceeded)
}

// timeoutsRepeatNoWrite freezes the server that has the key, under a client with many
// connections on which it could send a write again.
func timeoutsRepeatNoWrite(t *testing.T, s *redistest.Server, options redis.UniversalOptions, key string) {
	options.MinRetryBackoff, options.PoolSize = -1, 30
	r := open(t, "max-failures = 100", options)
	var warmers sync.WaitGroup
	for range 20 {
		warmers.Go(func() { r.rdb.Do(r.Context(), "blpop", "{"+key+"}empty", 0.05) })
	}
	warmers.Wait()
	r.Is(r.rdb.Set(r.Context(), key, 0, 0).Err(), nil)
	cfg, err := conf.Parse("circuit-breaker.b { max-failures = 100, call-timeout = 50ms }")
	r.Is(errors.Join(err, r.Panel.Reload(cfg)), nil)

	thaw := s.Freeze()
	defer thaw()
	for _, add := range waysToAdd {
		r.failsSoon(func() error { return add(r.Context(), r.rdb, key) }, panel.ErrTimeout)
	}
	thaw()
	var timeouts uint64
	for _, status := range r.Panel.Statuses() {
		timeouts += status.Totals.Timeouts
	}
	r.Is(s.Admin.Ping(r.Context()).Err(), nil)                                                                  // by when it has read what was waiting
	if n, _ := s.Admin.Get(r.Context(), key).Int(); n > len(waysToAdd)-1 || timeouts < uint64(len(waysToAdd)) { // Watch never got to write.
		t.Errorf("%d writes ran, with %d timeouts", n, timeouts)
	}
}

// spy is a hook that sees the context of each command.
type spy func(context.Context)

func (spy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (spy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook { return next }

func (s spy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		s(ctx)
		return next(ctx, cmd)
	}
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Server){
		"killed": (*redistest.Server).Kill,
		"frozen": func(s *redistest.Server) { s.Freeze() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sentinel, master, replica := redistest.NewSentinel(t)
			options := redis.UniversalOptions{MasterName: redistest.MasterName, Addrs: []string{sentinel.Addr}}
			sameAsBare(t, options)

			r := rig{Rig: at.New(t, "b { preset = adaptive, reset-timeout = auto, call-timeout = 200ms }")}
			r.rdb = panelredis.NewFailoverClient(r.Panel, at.ID, options.Failover())
			defer r.rdb.Close()
			r.Eventually("the master", func() bool { return r.rdb.Ping(r.Context()).Err() == nil })
			fail(master)
			r.opensAndCloses(at.ID, "n", func() {})
			at.Equal(r, replica.Admin.Get(r.Context(), "n").Val(), "0")
			r.State(panel.Closed)
		})
	}
}
