package call

import (
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// isolatedCall is a call whose work runs on a worker, so that the caller can walk away.
type isolatedCall struct {
	watchedCall
	task workers.Task
}

// job is the worker's side of an isolated call. It serves the worker's next caller
// too, unless an alarm can still reach it.
type job[T any] struct {
	isolatedCall
	handle *Handle
	traits Traits
	work   Work[T]

	// Written by the worker, and read by the caller only if it waited.
	value  T
	result Result
}

func isolate[T any](c *Call, h *Handle, o deadline.Options, t Traits, w Work[T]) (value T, r Result) {
	worker := h.Env.Workers.Get()
	j, ok := worker.Spare.(*job[T])
	if !ok {
		j = new(job[T])
		worker.Spare = j
	}
	j.handle, j.traits, j.work = h, t, w
	j.take(c, new(deadline.Context))
	c.ctx.Begin(c.caller, h.Env.Watch, &j.isolatedCall, o)
	if !worker.Do(&j.task, j) {
		c = c.lock()
		defer c.unlock()
		if r = c.result(nil); c.isTimedOut() {
			r.Err = c.timeoutError(nil)
		} else {
			r.Err = c.caller.Err()
		}
		return value, r
	}
	value, r = j.value, j.result
	if c.ctx.Disown() {
		*j = job[T]{}
	} else {
		j.work, j.value, j.result, worker.Spare = Work[T]{}, *new(T), Result{}, nil
	}
	h.Env.Workers.Put(worker)
	if crash, ok := r.Err.(*Panic); ok { //nolint:errorlint // It is never wrapped.
		h.Env.Raise(crash)
	}
	return value, r
}

// Run implements workers.Job.
func (j *job[T]) Run() {
	pprof.SetGoroutineLabels(j.call.caller) // or profiles would credit the worker's first caller
	returned := false
	defer func() {
		if !returned {
			j.result.Err = Recovered(recover())
		}
	}()
	j.value, j.result = perform(j.call.ctx, &j.call, j.handle, j.traits, j.work)
	returned = true
}

// Abandoned disposes of a result that came after the caller had left.
func (j *job[T]) Abandoned() {
	j.call.gate.Ref.Abandoned.Add(-1)
	if p, ok := j.result.Err.(*Panic); ok { //nolint:errorlint // It is never wrapped.
		j.handle.Env.logPanic("a call whose caller had left", j.handle.ID, p)
	}
	Discard(j.handle, j.value)
}

// Alarm counts the call, gives the work a moment to heed its context so that it
// is not left racing with its caller, and then lets the caller go.
func (c *isolatedCall) Alarm() {
	c.watchedCall.Alarm()
	had := min(c.call.gate.Ref.Clock.Now(), c.call.ctx.Due()) - c.call.ctx.Started()
	time.AfterFunc(max(had/100, time.Millisecond), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.call.flags&left != 0 {
			return
		}
		if ref := c.call.gate.Ref; ref.Abandoned.Add(1) == limit.ManyAbandoned {
			ref.Ask(gate.Wake{})
		}
		c.task.Abandon()
	})
}

// Panic is a panic on its way to another goroutine. A nil Value stands for runtime.Goexit.
type Panic struct {
	Value any
	Stack []byte
}

// Recovered must be called by a deferred function, while the stack is whole.
func Recovered(value any) *Panic { return &Panic{value, debug.Stack()} }

func (p *Panic) Error() string {
	if p.Value == nil {
		return "runtime.Goexit"
	}
	return fmt.Sprint(p.Value)
}

// Survive is deferred to log a panic in users' code that has no caller to go to.
func (e *Env) Survive(where, id string) {
	if value := recover(); value != nil {
		e.logPanic(where, id, Recovered(value))
	}
}

func (e *Env) logPanic(where, id string, p *Panic) {
	e.Logger.Error("panic in "+where, "breaker", redact.Text(id), "panic", redact.Text(p.Error()), "stack", string(p.Stack))
}
