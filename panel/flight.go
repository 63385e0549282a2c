package panel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// flight is one call whose result several callers wait for. It runs under a
// context that is none of theirs. The last of them to give up ends that context
// and stays for the result, so for that one it is an ordinary call.
type flight[T any] struct {
	context.Context // gives the values, and ends by cancel
	cancel          context.CancelCauseFunc
	log             flightLog

	mu       sync.Mutex    // protects waiters, deadline and done
	waiters  int           // those that have not given up
	deadline time.Time     // the latest of theirs
	done     chan struct{} // nil until one of them has to wait
	finished atomic.Bool
	// priority is the highest of the waiters', so that none is shed for another's sake.
	priority atomic.Int32

	// Written before it has finished.
	value T
	err   error
	crash *call.Panic
}

// flightLog is how a flight and the request log tell each other of events.
type flightLog struct {
	// taken gives the log to the flight's own call, and not to those made inside it.
	taken  atomic.Bool
	events events
}

type flightLogKey struct{}

// begin readies a flight with its first waiter. If none can give up, the
// context never has to end.
func (f *flight[T]) begin(values, waiter context.Context, canGiveUp bool) {
	f.waiters = 1
	f.deadline, _ = waiter.Deadline()
	f.priority.Store(int32(call.PriorityOf(waiter)))
	f.Context = values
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

func (*flight[T]) String() string { return "breakerpanel.flight" }

// Value finds the flight under itself, for a call to see that it is inside it.
func (f *flight[T]) Value(key any) any {
	if key == any(f) {
		return f
	}
	if key == any(flightLogKey{}) {
		return &f.log
	}
	if key == any(call.PriorityKey{}) {
		return limit.Priority(f.priority.Load())
	}
	return f.Context.Value(key)
}

// join adds a waiter, unless all earlier ones gave up and so ended the call.
func (f *flight[T]) join(waiter context.Context) bool {
	if f.finished.Load() { // waiters no longer changes.
		return f.waiters > 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiters == 0 || f.finished.Load() {
		return f.waiters > 0
	}
	f.waiters++
	if priority := int32(call.PriorityOf(waiter)); priority > f.priority.Load() {
		f.priority.Store(priority)
	}
	if deadline, ok := waiter.Deadline(); ok && deadline.After(f.deadline) {
		f.deadline = deadline
	}
	return true
}

// run makes the call.
func (f *flight[T]) run(b *Breaker, fn func(context.Context) (T, error), fallback fallbackFunc[T]) {
	returned := false
	defer func() {
		if !returned {
			f.crash = call.Recovered(recover())
		}
		f.finish()
	}()
	f.value, f.err = run(f.withTime(b), b, call.Work[T]{WithValue: fn}, fallback)
	returned = true
}

// withTime lets the waiters' own deadline stand under call-timeout = auto.
func (f *flight[T]) withTime(b *Breaker) context.Context {
	f.mu.Lock()
	deadline := f.deadline
	f.mu.Unlock()
	if ref, _ := b.handle.Live(); !deadline.IsZero() && ref != nil && ref.Gate().Timeout == conf.Auto {
		if left := time.Until(deadline); left > conf.AutoTimeout {
			return b.WithTimeout(f, left)
		}
	}
	return f
}

func (f *flight[T]) finish() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finished.Store(true); f.done != nil {
		close(f.done)
	}
}

// pending returns a channel that is closed when the flight finishes, or nil if it has finished.
func (f *flight[T]) pending() <-chan struct{} {
	if f.finished.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil && !f.finished.Load() {
		f.done = make(chan struct{})
	}
	return f.done
}

// wait reports whether the result is there. If not, ctx has ended and others are still
// waiting. done is as from pending. givingUp, if not nil, is called when ctx ends first.
func (f *flight[T]) wait(ctx context.Context, done <-chan struct{}, givingUp func()) bool {
	switch {
	case done == nil:
	case ctx.Done() == nil: // A select would take a fifth longer.
		<-done
	default:
		select {
		case <-done:
		case <-ctx.Done():
			if givingUp != nil {
				givingUp()
			}
			if f.giveUp(ctx.Err()) {
				return false
			}
			<-done
		}
	}
	if f.crash != nil {
		raise(f.crash)
	}
	return true
}

// giveUp reports whether the caller may go.
func (f *flight[T]) giveUp(why error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finished.Load() {
		return false
	}
	if f.waiters--; f.waiters == 0 {
		f.cancel(why)
	}
	return f.waiters > 0
}

// leftEarly answers a caller that gave up on a flight which others wait for.
func leftEarly[T any](ctx context.Context, b *Breaker, fallback fallbackFunc[T]) (value T, err error) {
	ref, _ := b.handle.Live()
	if fallback == nil || ref == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return value, ctx.Err()
	}
	return fallBack(ctx, b, nil, fallback, value, call.Result{Outcome: outcome.Timeout, Err: ctx.Err(), Gate: ref.Gate()})
}
