package panel

import (
	"context"
	"sync"
	"sync/atomic"
)

// flight is one call whose result several callers wait for. It runs under a
// context that is none of theirs, which ends only when all of them have left.
type flight[T any] struct {
	context.Context // gives the values, and ends by cancel
	cancel          context.CancelCauseFunc
	breaker         *Breaker
	collapsed       bool
	done            chan struct{}

	mu       sync.Mutex
	waiters  int
	deserted bool
	landed   atomic.Bool // written under mu

	// Written before it has landed.
	value  T
	err    error
	crash  *PanicError
	events events
}

// begin readies a flight with its first waiter. If that one cannot leave, the
// flight is never deserted.
func (f *flight[T]) begin(values context.Context, b *Breaker, canLeave bool) {
	f.Context, f.breaker, f.done, f.waiters = values, b, make(chan struct{}), 1
	if canLeave {
		f.Context, f.cancel = context.WithCancelCause(context.WithoutCancel(values))
	}
}

// Err is that of the last caller to leave, so that its deadline is judged as one.
func (f *flight[T]) Err() error {
	if f.Context.Err() == nil {
		return nil
	}
	return context.Cause(f.Context)
}

// join adds a waiter, unless all earlier ones gave up and so ended the call.
func (f *flight[T]) join() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.deserted {
		f.waiters++
	}
	return !f.deserted
}

// fly makes the call, and reports whether everyone had left by its end.
func (f *flight[T]) fly(w work[T], fallback fallbackFunc[T]) (deserted bool) {
	returned := false
	defer func() {
		if !returned {
			f.crash = newPanicError(recover())
		}
		f.mu.Lock()
		f.landed.Store(true)
		deserted = f.deserted
		f.mu.Unlock()
		close(f.done)
		if deserted && f.crash != nil {
			f.breaker.panel.logPanic("a call whose callers had left", f.breaker.id, f.crash)
		}
	}()
	f.value, f.err = run(f, f.breaker, w, fallback)
	returned = true
	return false
}

// wait returns nil once the result is there, or the error of a caller that left.
func (f *flight[T]) wait(ctx context.Context) error {
	if !f.landed.Load() {
		select {
		case <-f.done:
		case <-ctx.Done():
			if f.leave(ctx.Err()) {
				return ctx.Err()
			}
		}
	}
	if f.crash != nil {
		f.crash.raise()
	}
	return nil
}

// leave fails if the result has just come: someone must then take it.
func (f *flight[T]) leave(why error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.landed.Load() {
		return false
	}
	if f.waiters--; f.waiters == 0 {
		f.deserted = true
		f.cancel(why)
	}
	return true
}

// logged tells the flight how the request log saw it, and returns events to add.
func (f *flight[T]) logged(e events) events {
	f.events = e
	if f.collapsed {
		return eventCollapsed
	}
	return 0
}

// extraEvents is logged for the context that a call was made with, if a flight.
func extraEvents(ctx context.Context, e events) events {
	if f, ok := ctx.(interface{ logged(events) events }); ok {
		return f.logged(e)
	}
	return 0
}
