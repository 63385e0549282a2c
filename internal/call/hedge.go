package call

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// Hedgeable is work of which two attempts may run at once.
type Hedgeable[T any] struct {
	Try func(context.Context) (T, Attempt)
	// Discard frees the result of an attempt that has lost to another.
	Discard func(loser, winner T)
}

// hedgeDelay is 0 unless the call's next attempt may be hedged.
func (c *Call) hedgeDelay() time.Duration {
	if c.gate.Mode != gate.Pass {
		return 0
	}
	return time.Duration(c.gate.Ref.HedgeDelay.Load())
}

// race is an attempt, and the hedge that joins it if it is slow.
type race[T any] struct {
	Hedgeable[T]
	handle  *Handle
	gate    *gate.Gate
	notes   *Notes
	parent  context.Context
	options deadline.Options
	// With isolated, the first attempt runs on a worker, and nobody waits for the loser.
	// Without, it runs on the caller's goroutine, and nothing outlasts the race.
	isolated bool
	task     workers.Task
	over     sync.WaitGroup

	mu            sync.Mutex // protects the rest
	first         runner[T]
	hedge, winner *runner[T]
	limiters      []limit.Limiter // that let the hedge in
}

// runner is one attempt of a race.
type runner[T any] struct {
	ctx     deadline.Context
	value   T
	attempt Attempt
	crash   *Panic
	ended   bool
}

// hedged makes an attempt, and a second if the first has not ended after delay. It
// returns the first good answer with its context, or else the first attempt's failure.
func hedged[T any](ctx context.Context, c *Call, h *Handle, t Traits, delay time.Duration, notes *Notes, work Hedgeable[T]) (T, *deadline.Context, Attempt) {
	r := &race[T]{
		Hedgeable: work, handle: h, gate: c.gate, notes: notes, parent: ctx,
		options: c.attemptOptions(t), isolated: !c.gate.Inline && t&Adapted == 0,
	}
	r.over.Add(1)
	r.first.ctx.Begin(ctx, h.Env.Watch, nil, r.options)
	defer h.Env.startHedgeTimer(delay, r).stop(h.Env)
	if !r.isolated {
		r.run(&r.first)
	} else if worker := h.Env.Workers.Get(); worker.Do(&r.task, r) {
		h.Env.Workers.Put(worker)
	}
	if r.over.Wait(); r.winner.crash != nil {
		r.winner.ctx.End()
		h.Env.Raise(r.winner.crash)
	}
	return r.winner.value, &r.winner.ctx, r.winner.attempt
}

// hedgeTimer starts a race's hedge. Few of them fire, and the others are used again.
type hedgeTimer struct {
	timer *time.Timer
	race  interface{ runHedge() }
}

func (e *Env) startHedgeTimer(delay time.Duration, r interface{ runHedge() }) *hedgeTimer {
	t, ok := e.hedgeTimers.Get().(*hedgeTimer)
	if !ok {
		t = &hedgeTimer{race: r}
		t.timer = time.AfterFunc(delay, func() { t.race.runHedge() })
		return t
	}
	t.race = r
	t.timer.Reset(delay)
	return t
}

func (t *hedgeTimer) stop(e *Env) {
	if t.timer.Stop() {
		t.race = nil
		e.hedgeTimers.Put(t)
	}
}

// Run implements workers.Job.
func (r *race[T]) Run() {
	pprof.SetGoroutineLabels(r.parent)
	r.run(&r.first)
}

// Abandoned implements workers.Job.
func (*race[T]) Abandoned() {}

func (r *race[T]) runHedge() {
	ref, spend := r.gate.Ref, new(gate.SpendHedge)
	if r.parent.Err() != nil || !ref.Ask(spend) || !spend.Granted {
		return
	}
	// A hedge is more load, so it needs its own slot and token, and leaves the last tokens to calls.
	limiters := ref.Gate().Limiters
	if !admitAtOnce(limiters, limit.Background, ref.Clock.Now()) {
		return
	}
	r.mu.Lock()
	if r.winner != nil {
		r.mu.Unlock()
		abandonAll(limiters)
		return
	}
	r.hedge, r.limiters, r.options.Start = new(runner[T]), limiters, ref.Clock.Now()
	r.hedge.ctx.Begin(r.parent, r.handle.Env.Watch, nil, r.options)
	ref.Abandoned.Add(1) // One of the two will be left behind.
	if ref.Count(metrics.Hedges); r.notes != nil {
		r.notes.Hedges.Add(1)
	}
	r.mu.Unlock()
	pprof.SetGoroutineLabels(r.parent)
	r.run(r.hedge)
}

func (r *race[T]) run(x *runner[T]) {
	returned, good := false, false
	defer func() {
		if !returned {
			x.crash = Recovered(recover())
		}
		r.end(x, good || !returned)
	}()
	x.value, x.attempt = r.Try(&x.ctx)
	good = x.attempt.Err == nil || x.attempt.Answered || classify(r.gate, outcome.Failure, x.attempt.Err).CountedAs() != outcome.Failure
	returned = true
}

// end settles the race as far as it can, now that x has returned.
func (r *race[T]) end(x *runner[T], decisive bool) {
	r.mu.Lock()
	x.ended = true
	hedge, wasDecided := r.hedge, r.winner != nil
	allEnded := r.first.ended && (hedge == nil || hedge.ended)
	switch {
	case wasDecided:
	case decisive:
		r.winner = x
	case allEnded:
		r.winner = &r.first
	}
	winner, decides := r.winner, r.winner != nil && !wasDecided
	if decides && winner == hedge {
		if r.gate.Ref.Count(metrics.HedgesWon); r.notes != nil {
			r.notes.HedgeWon.Store(true)
		}
	}
	r.mu.Unlock()
	if r.isolated && decides || !r.isolated && allEnded {
		defer r.over.Done()
	}
	if hedge == nil || winner == nil {
		return
	}
	loser := hedge
	if winner == hedge {
		loser = &r.first
	}
	if allEnded {
		r.dispose(loser, winner)
	}
	if loser.ctx.End(); r.isolated && winner == hedge {
		r.task.Abandon()
	}
}

// dispose cleans up once both attempts have returned.
func (r *race[T]) dispose(loser, winner *runner[T]) {
	defer releaseAll(r.limiters)
	defer r.gate.Ref.Abandoned.Add(-1)
	defer r.handle.Env.Survive("closing a result", r.handle.ID)
	if loser.crash != nil {
		r.handle.Env.logPanic("an attempt that had lost to its hedge", r.handle.ID, loser.crash)
	} else {
		r.Discard(loser.value, winner.value)
	}
}
