// Package deadline is the context of one call. It does what
// context.WithTimeout does, but puts off everything costly (reading the clock,
// a timer, a channel, watching the parent) until the call turns out to need it.
package deadline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/tray"
)

// Reason is why a call was interrupted.
type Reason uint8

// The reasons. The first to happen stands.
const (
	None Reason = iota
	TimedOut
	CallerLeft
)

// Owner is told once of an interruption, on a goroutine other than the call's.
type Owner interface{ Interrupted() }

// Options describe a call.
type Options struct {
	Start   time.Duration // a clock reading, or 0 if the clock was not read
	Timeout time.Duration // 0 for none
	// Which interruptions end the context. The owner hears of both regardless.
	EndOnTimeout, EndWithCaller bool
}

// Context is begun in place, so that it can share its owner's allocation.
type Context struct {
	parent  context.Context
	owner   Owner
	watch   *Watch
	timeout time.Duration
	start   int64 // atomic once shared; not an atomic.Int64, which Begin would pay to set
	done    chan struct{}
	alarms  *alarms

	mu    sync.Mutex
	state atomic.Uint32 // flags; written under mu, except by End while none is set
	slot  tray.Slot

	endOnTimeout, endWithCaller bool
}

const (
	reasonMask = 3
	cancelled  = 1 << (iota + 1)
	exceeded
	hasChannel
	hasAlarms // or is otherwise in a state that End must lock for
	lifted    // the timeout no longer applies
	unwatched // no alarm is to be set again
	ended     = cancelled | exceeded
)

// Begin readies a zero Context. The owner may be nil.
func (c *Context) Begin(parent context.Context, w *Watch, owner Owner, o Options) {
	c.parent, c.watch, c.owner, c.timeout = parent, w, owner, o.Timeout
	c.endOnTimeout, c.endWithCaller = o.EndOnTimeout, o.EndWithCaller
	c.start = int64(o.Start)
	if 0 < o.Timeout && o.Timeout < 2*lag {
		c.setAlarms()
		return
	}
	c.slot = w.young.Put(c)
}

// Parent is the caller's context.
func (c *Context) Parent() context.Context { return c.parent }

// Started is when the call began. If the clock was not read then, it is a
// moment up to lag later, so the timeout is never early.
func (c *Context) Started() time.Duration {
	if atomic.LoadInt64(&c.start) == 0 {
		atomic.CompareAndSwapInt64(&c.start, 0, int64(c.watch.clock.Now()))
	}
	return time.Duration(atomic.LoadInt64(&c.start))
}

// Due is the clock reading at which the timeout passes.
func (c *Context) Due() time.Duration {
	if c.timeout == 0 || c.state.Load()&lifted != 0 {
		return clock.Never
	}
	return clock.Add(c.Started(), c.timeout)
}

// Deadline implements context.Context.
func (c *Context) Deadline() (deadline time.Time, ok bool) {
	if c.endWithCaller {
		deadline, ok = c.parent.Deadline()
	}
	if due := c.Due(); c.endOnTimeout && due != clock.Never {
		if own := c.watch.clock.Time(due); !ok || own.Before(deadline) {
			return own, true
		}
	}
	return deadline, ok
}

// mirrors reports whether c ends exactly when its parent does.
func (c *Context) mirrors() bool { return c.timeout == 0 && c.endWithCaller }

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} {
	if c.mirrors() {
		return c.parent.Done()
	}
	if c.state.Load()&hasChannel == 0 {
		if c.timeout < preciseBelow {
			c.Started()
		}
		c.mu.Lock()
		if c.done == nil {
			c.done = make(chan struct{})
			if c.state.Or(hasChannel)&ended != 0 {
				close(c.done)
			}
		}
		c.mu.Unlock()
	}
	return c.done
}

// Err implements context.Context.
func (c *Context) Err() error {
	if c.mirrors() {
		return c.parent.Err()
	}
	if c.state.Load()&(ended|reasonMask) == 0 && c.parent.Err() != nil && c.interrupt(CallerLeft) {
		go c.owner.Interrupted()
	}
	state := c.state.Load()
	if state&ended == 0 {
		return nil
	}
	if state&hasChannel != 0 {
		<-c.done // Whoever sees an error must find the channel closed.
	}
	if state&exceeded != 0 {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	if c.state.Load()&ended != 0 && c.Reason() != CallerLeft && !c.mirrors() {
		// This keeps context.Cause from finding a cause that the parent gets later.
		return context.WithoutCancel(c.parent).Value(key)
	}
	return c.parent.Value(key)
}

// AfterFunc lets package context derive contexts from c without a goroutine.
func (c *Context) AfterFunc(f func()) (stop func() bool) {
	if c.mirrors() {
		return context.AfterFunc(c.parent, f)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Or(hasAlarms)&ended != 0 {
		go f()
		return func() bool { return false }
	}
	followers := &c.needAlarms().followers
	element := followers.PushBack(f)
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		pending := c.state.Load()&ended == 0 && element.Value != nil
		if pending {
			followers.Remove(element)
			element.Value = nil
		}
		return pending
	}
}

// Check reports whether the call has been interrupted, without waiting for an
// alarm to say so. now is a clock reading, or 0 if the caller has none.
func (c *Context) Check(now time.Duration) Reason {
	if reason := c.Reason(); reason != None {
		return reason
	}
	if c.timeout != 0 && c.Timed() {
		if now == 0 {
			now = c.watch.clock.Now()
		}
		if now >= c.Due() {
			return TimedOut
		}
	}
	if c.parent.Err() != nil {
		return CallerLeft
	}
	return None
}

// Timed reports whether the call's start has been fixed.
func (c *Context) Timed() bool { return atomic.LoadInt64(&c.start) != 0 }

// End ends the context, as its cancel function would.
func (c *Context) End() {
	c.watch.young.Remove(c.slot, c)
	if !c.state.CompareAndSwap(0, cancelled|unwatched) {
		c.mu.Lock()
		c.endAndUnlock(cancelled)
	}
}

// Disowned reports whether the owner has heard nothing, and never will.
func (c *Context) Disowned() bool { return c.state.Load()&(unwatched|reasonMask) == unwatched }

// Outlive is End for a call whose result still depends on its context: that
// stays usable until the timeout.
func (c *Context) Outlive() {
	if c.timeout == 0 {
		c.watch.young.Remove(c.slot, c)
		c.mu.Lock()
		c.state.Or(unwatched)
		c.alarms.stop()
		c.mu.Unlock()
	}
}

// Lift takes the timeout away. The context still follows its parent.
func (c *Context) Lift() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Or(lifted)
	if c.alarms != nil && c.alarms.timer != nil {
		c.alarms.timer.Stop()
	}
}

// Reason is why the call was interrupted, as far as is known.
func (c *Context) Reason() Reason { return Reason(c.state.Load() & reasonMask) }

// endAndUnlock calls the followers after unlocking, since they call back.
func (c *Context) endAndUnlock(how uint32) {
	state := c.state.Load()
	if state&ended != 0 {
		c.mu.Unlock()
		return
	}
	c.state.Or(how | unwatched)
	if c.done != nil {
		close(c.done)
	}
	alarms := c.alarms
	alarms.stop()
	c.mu.Unlock()
	if alarms != nil {
		for e := alarms.followers.Front(); e != nil; e = e.Next() {
			e.Value.(func())()
		}
	}
}
