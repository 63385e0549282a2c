package panel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// flight is one call whose result several callers wait for. It runs under a
// context that is none of theirs. The last of them to give up ends that context
// and stays for the result, so for that one it is an ordinary call.
type flight[T any] struct {
	context.Context // gives the values, and ends by cancel
	cancel          context.CancelCauseFunc
	done            chan struct{}
	log             flightLog

	mu      sync.Mutex
	waiters int // those that have not given up
	landed  atomic.Bool

	// Written before it has landed.
	value T
	err   error
	crash *PanicError
}

// flightLog is how a flight and the request log tell each other of events.
type flightLog struct {
	taken  atomic.Bool
	events events
}

// takeLog gives the log to the flight's own call, and not to those that its
// fallback makes under the same context.
func (f *flight[T]) takeLog() *flightLog {
	if f.log.taken.Swap(true) {
		return nil
	}
	return &f.log
}

// begin readies a flight with its first waiter. If that one cannot give up, the
// context never has to end.
func (f *flight[T]) begin(values context.Context, canGiveUp bool) {
	f.Context, f.done, f.waiters = values, make(chan struct{}), 1
	if canGiveUp {
		f.Context, f.cancel = context.WithCancelCause(context.WithoutCancel(values))
	}
}

// Err is that of the last caller to give up, so that its deadline is judged as one.
func (f *flight[T]) Err() error {
	if f.Context.Err() == nil {
		return nil
	}
	return context.Cause(f.Context)
}

// Value finds the flight under itself, for a call to see that it is inside it.
func (f *flight[T]) Value(key any) any {
	if key == any(f) {
		return f
	}
	return f.Context.Value(key)
}

// join adds a waiter, unless all earlier ones gave up and so ended the call.
func (f *flight[T]) join() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiters == 0 {
		return false
	}
	f.waiters++
	return true
}

// fly makes the call.
func (f *flight[T]) fly(b *Breaker, fn func(context.Context) (T, error), fallback fallbackFunc[T]) {
	returned := false
	defer func() {
		if !returned {
			f.crash = newPanicError(recover())
		}
		f.land()
	}()
	f.value, f.err = run(f, b, work[T]{call: fn}, fallback)
	returned = true
}

func (f *flight[T]) land() {
	f.landed.Store(true)
	close(f.done)
}

// wait reports whether the result is there. If not, ctx has ended and others
// are still waiting. givingUp, if not nil, is called when ctx ends first.
func (f *flight[T]) wait(ctx context.Context, givingUp func()) bool {
	if !f.landed.Load() {
		select {
		case <-f.done:
		case <-ctx.Done():
			if givingUp != nil {
				givingUp()
			}
			if f.giveUp(ctx.Err()) {
				return false
			}
			<-f.done
		}
	}
	if f.crash != nil {
		f.crash.raise()
	}
	return true
}

// giveUp reports whether the caller may go.
func (f *flight[T]) giveUp(why error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.landed.Load() {
		return false
	}
	if f.waiters--; f.waiters == 0 {
		f.cancel(why)
	}
	return f.waiters > 0
}

// leftEarly answers a caller that gave up on a flight which others wait for.
func leftEarly[T any](ctx context.Context, b *Breaker, fallback fallbackFunc[T]) (value T, err error) {
	actor, _ := b.live()
	if fallback == nil || actor == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return value, ctx.Err()
	}
	t := ticket{handle: b}
	t.Gate = actor.Gate()
	return fallBack(ctx, &t, nil, fallback, value, Timeout, ctx.Err())
}
