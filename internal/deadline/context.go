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
	"github.com/breakerpanel/breakerpanel/internal/shortlist"
)

// Mode is a set of options. It is fixed when a context begins.
type Mode uint8

const (
	// EndsOnTimeout makes the timeout end the context. The owner hears of it regardless.
	EndsOnTimeout Mode = 1 << iota
	// EndsWithCaller is the same for the end of the parent.
	EndsWithCaller
	// Mirrors makes the context end exactly when its parent does.
	Mirrors
	// Provisional means that the timeout may be lifted. Deadline leaves it out,
	// since a context's deadline must never change.
	Provisional
	// Renewable makes the timeout start again at each sign of progress.
	Renewable
	// Standard makes waiters use a context of the standard library.
	Standard
	// Kept makes End hand the context over to its parent, and not cancel it.
	Kept
	// CallersDeadline tells the owner that the parent's deadline stands in for a timeout.
	CallersDeadline
)

// Options describe a call.
type Options struct {
	Start   time.Duration // a clock reading, or 0 if the clock was not read
	Timeout time.Duration // 0 for none
	Idle    time.Duration // the longest wait for progress after Answered; 0 for none
	Mode    Mode
}

// Context is begun in place, so that it can share its owner's allocation.
type Context struct {
	parent  context.Context
	owner   Owner
	watch   *Watch
	timeout time.Duration
	start   int64 // accessed atomically; an atomic.Int64 would make Begin pay for a fence

	mu     sync.Mutex // protects done, alarms and writes to state
	done   chan struct{}
	alarms *alarms
	// state is read without the lock. The one write without it is EndUnused's, and only
	// while no flag is set, so all other writers first set a flag to keep it out.
	state    atomic.Uint32
	progress atomic.Uint32

	index shortlist.Index
	mode  Mode
}

// The low bits of Context.state hold a Reason, and the others these flags.
const (
	reasonMask = 3
	cancelled  = 1 << (iota + 1)
	exceeded
	byParent   // it was the parent that ended the context
	hasChannel // done has been made
	inUse      // another goroutine may be changing it, so End must take the lock
	lifted     // the timeout no longer applies
	unwatched  // no alarm is to be set again
	dormant    // the timer is stopped until Resume
	handedOver // the parent stands in for it
	ended      = cancelled | exceeded
)

// Begin readies a zero Context. The owner may be nil.
func (c *Context) Begin(parent context.Context, w *Watch, owner Owner, o Options) {
	c.parent, c.watch, c.owner = parent, w, owner
	c.start, c.timeout, c.mode = int64(o.Start), o.Timeout, o.Mode
	if o.Idle > 0 {
		c.needAlarms().idle = o.Idle
	}
	if 0 < o.Timeout && o.Timeout < 2*lag {
		c.setAlarms()
	} else {
		c.index = w.young.Put(c)
	}
}

// Owner is the one given to Begin.
func (c *Context) Owner() Owner { return c.owner }

// Disown makes a context that is over forget its owner, and reports true, if no
// alarm has called the owner or ever will.
func (c *Context) Disown() bool {
	// Whatever calls the owner sets inUse first, and does nothing once unwatched is set.
	if c.state.Load()&(inUse|unwatched) != unwatched {
		return false
	}
	c.owner = nil
	return true
}

func (c *Context) is(m Mode) bool { return c.mode&m != 0 }

// String keeps fmt from reading the fields, which other goroutines write.
func (*Context) String() string { return "breakerpanel.call" }

// Deadline implements context.Context.
func (c *Context) Deadline() (deadline time.Time, ok bool) {
	if c.is(EndsWithCaller) {
		deadline, ok = c.parent.Deadline()
	}
	if own, has := c.ownDeadline(); has && (!ok || own.Before(deadline)) {
		c.progress.Or(heeded)
		return own, true
	}
	return deadline, ok
}

func (c *Context) ownDeadline() (time.Time, bool) {
	if !c.is(EndsOnTimeout) || c.is(Provisional) || c.Due() == clock.Never {
		return time.Time{}, false
	}
	return c.watch.clock.Time(c.Due()), true
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} {
	if other := c.delegate(true); other != nil {
		return other.Done()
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
	if other := c.delegate(c.state.Load()&unwatched != 0); other != nil {
		// A cancel function can only end a context as cancelled, so a provisional
		// timeout is told by its cause.
		if c.is(Standard) && context.Cause(other) == context.DeadlineExceeded { //nolint:errorlint // It is our own cause.
			return context.DeadlineExceeded
		}
		return other.Err()
	}
	if c.state.Load()&(ended|reasonMask) == 0 && c.parent.Err() != nil && c.interrupt(CallerLeft) {
		go c.owner.Alarm()
	}
	state := c.state.Load()
	if state&ended == 0 {
		return nil
	}
	if state&hasChannel != 0 {
		<-c.done // Whoever sees an error must find the channel closed.
	}
	c.progress.Or(heeded)
	return errorOf(state)
}

// Heeded reports whether a timeout could have reached the work: it has asked for
// the channel or the deadline, or has been given an error.
func (c *Context) Heeded() bool {
	return c.is(EndsOnTimeout) && (c.state.Load()&hasChannel != 0 || c.progress.Load()&heeded != 0)
}

func errorOf(state uint32) error {
	if state&exceeded != 0 {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	// Package context asks for a value to find the nearest cancellable context.
	if other := c.delegate(false); other != nil && !c.is(Mirrors) {
		if value := other.Value(key); value != nil {
			return value
		}
	}
	if state := c.state.Load(); state&ended != 0 && state&byParent == 0 && !c.is(Mirrors) {
		// This keeps context.Cause from finding the cause of the parent's own end.
		return context.WithoutCancel(c.parent).Value(key)
	}
	return c.parent.Value(key)
}

// AfterFunc lets package context derive contexts from c without a goroutine.
func (c *Context) AfterFunc(f func()) (stop func() bool) {
	if other := c.delegate(true); other != nil {
		return context.AfterFunc(other, f)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Or(heeded)
	switch state := c.state.Or(inUse); {
	case state&ended != 0:
		go f()
		return func() bool { return false }
	case state&handedOver != 0:
		return context.AfterFunc(c.parent, f)
	}
	children := &c.needAlarms().children
	element := children.PushBack(f)
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if stop, moved := element.Value.(func() bool); moved {
			return stop()
		}
		pending := c.state.Load()&ended == 0 && element.Value != nil
		if pending {
			children.Remove(element)
			element.Value = nil
		}
		return pending
	}
}

// End ends the context, as its cancel function would.
func (c *Context) End() {
	if c.state.Load() == cancelled|unwatched || c.EndUnused() {
		return
	}
	c.watch.young.Remove(c.index, c)
	if c.parent.Err() != nil {
		c.interrupt(CallerLeft) // The parent ended first, so its error stands.
	}
	if c.is(Kept) {
		c.handOver()
	} else {
		c.mu.Lock()
		c.endAndUnlock(cancelled)
	}
}

// EndUnused is End for a context that nothing has waited on or set an alarm for. It
// reports whether the context was such a one. If so, no alarm will ever call the owner.
func (c *Context) EndUnused() bool {
	if c.state.Load() != 0 || c.is(Kept) || c.parent.Err() != nil || !c.state.CompareAndSwap(0, cancelled|unwatched) {
		return false
	}
	c.watch.young.Remove(c.index, c)
	return true
}

// handOver leaves the context to end with its parent alone. Done then returns the
// parent's channel: to close our own would take an entry in the parent for every
// finished call, and a parent may live for ever.
func (c *Context) handOver() {
	flags := uint32(unwatched)
	if c.is(EndsWithCaller) {
		flags |= handedOver
	}
	if c.state.CompareAndSwap(0, flags) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load()&(ended|handedOver) != 0 {
		return
	}
	c.state.Or(flags)
	if c.alarms.stop(); c.alarms != nil && flags&handedOver != 0 {
		for e := c.alarms.children.Front(); e != nil; e = e.Next() {
			e.Value = context.AfterFunc(c.parent, e.Value.(func()))
		}
	}
}

// endAndUnlock ends the children after unlocking, since they call back.
func (c *Context) endAndUnlock(how uint32) {
	if c.state.Load()&ended != 0 {
		c.mu.Unlock()
		return
	}
	c.state.Or(how | unwatched)
	if c.done != nil {
		close(c.done)
	}
	a := c.alarms
	a.stop()
	c.mu.Unlock()
	if a == nil {
		return
	}
	if a.standard != nil && how&byParent == 0 {
		a.cancelStandard(errorOf(how))
	}
	for e := a.children.Front(); e != nil; e = e.Next() {
		e.Value.(func())()
	}
}
