package panel

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// isolatedCall is a call whose work runs on a worker, so that the caller can
// walk away. The worker and the grace timer race to wake the caller.
type isolatedCall[T any] struct {
	trackedCall
	work   work[T]
	worker *workers.Worker
	fate   atomic.Uint32

	// Written by the worker, and read by the caller only if delivered.
	err   error
	crash *PanicError
	value T
}

const (
	running = iota
	delivered
	abandoned
)

func isolate[T any](ctx context.Context, t *ticket, a admission, w work[T]) (value T, outcome Outcome, err error) {
	pool := t.handle.panel.workers
	c := &isolatedCall[T]{work: w, worker: pool.Get()}
	c.begin(ctx, t, a, c)
	c.worker.Do(c)

	if c.fate.Load() == abandoned {
		c.worker.Dismiss()
		if c.outcome == Timeout {
			return value, Timeout, ErrTimeout
		}
		return value, c.outcome, ctx.Err()
	}
	if c.crash != nil {
		c.worker.Dismiss()
		c.crash.raise()
	}
	pool.Put(c.worker)
	value, c.value = c.value, value // The context may be kept; the value need not be.
	return value, c.outcome, c.err
}

// Run is the worker's side.
func (c *isolatedCall[T]) Run() {
	pprof.SetGoroutineLabels(c.Parent()) // or profiles would credit the worker's first caller
	returned := false
	defer func() {
		if !returned {
			c.crash = newPanicError(recover())
		}
		switch {
		case c.fate.CompareAndSwap(running, delivered):
			c.worker.Wake()
		case c.crash != nil:
			c.handle.panel.logPanic("a call whose caller had left", c.handle.id, c.crash)
		default:
			discard(c.handle, c.value)
		}
	}()
	c.value, _, c.err = perform(&c.trackedCall, &c.ticket, tracked, &c.trackedCall, c.work)
	returned = true
}

// Interrupted gives the work a moment to heed its context, so that it is not
// left racing with its caller, and then lets the caller go.
func (c *isolatedCall[T]) Interrupted(reason deadline.Reason) {
	c.trackedCall.Interrupted(reason)
	if c.fate.Load() != running {
		return
	}
	given := min(c.handle.panel.clock.Now(), c.Due()) - c.Started()
	time.AfterFunc(max(given/100, time.Millisecond), func() {
		if c.mayAbandon() && c.fate.CompareAndSwap(running, abandoned) {
			c.worker.Wake()
		}
	})
}

// mayAbandon is false if the work ended first, and only its delivery is slow.
func (c *trackedCall) mayAbandon() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.left
}
