package deadline

import (
	"container/list"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/shortlist"
)

// lag is the longest that a call runs without alarms of its own. Beside a call
// that lasts so long, setting them costs nothing.
const lag = time.Millisecond

// preciseBelow is the timeout under which lag and a timer's own delay could add
// up to over 1%. Waiting on such a context fixes its start there and then.
const preciseBelow = 250 * time.Millisecond

// Reason is why a call was interrupted.
type Reason uint8

// The reasons. The first to happen stands.
const (
	None Reason = iota
	TimedOut
	WentIdle
	CallerLeft
)

// Owner is the call that a context belongs to.
type Owner interface {
	// Alarm runs on a goroutine of its own when the call has been interrupted, or
	// has stayed paused for as long as it may go without progress.
	Alarm()
}

// Watch sets the alarms of all of a panel's calls that last, with one timer.
type Watch struct {
	clock *clock.Clock
	young *shortlist.List[Context]
	kept  keptContexts
}

// NewWatch returns a watch that reads the given clock.
func NewWatch(c *clock.Clock) *Watch {
	return &Watch{clock: c, young: shortlist.New(lag, (*Context).setAlarms)}
}

// Clock is the clock that it reads.
func (w *Watch) Clock() *clock.Clock { return w.clock }

// Close stops the shared timer. Calls keep their deadlines.
func (w *Watch) Close() { w.young.Close() }

// alarms are the parts of a Context that most calls never need.
type alarms struct {
	timer      *time.Timer
	stopParent func() bool
	children   list.List // of func(), from AfterFunc; once handed over, of their stop functions

	idle         time.Duration
	seenProgress uint32
	seenAt       time.Duration

	standard       context.Context
	cancelStandard context.CancelCauseFunc
}

func (a *alarms) stop() {
	if a != nil && a.timer != nil {
		a.timer.Stop()
	}
	if a != nil && a.stopParent != nil {
		a.stopParent()
	}
}

func (c *Context) needAlarms() *alarms {
	if c.alarms == nil {
		c.alarms = new(alarms)
	}
	return c.alarms
}

// Started is when the call began. If the clock was not read then, it is a
// moment up to lag later, so the timeout is never early.
func (c *Context) Started() time.Duration {
	if !c.Timed() {
		atomic.CompareAndSwapInt64(&c.start, 0, int64(c.watch.clock.Now()))
	}
	return time.Duration(atomic.LoadInt64(&c.start))
}

// Timed reports whether the call's start has been fixed.
func (c *Context) Timed() bool { return atomic.LoadInt64(&c.start) != 0 }

// Timeout is the one that the context began with.
func (c *Context) Timeout() time.Duration { return c.timeout }

// Due is the clock reading at which a timeout that is not renewable passes.
func (c *Context) Due() time.Duration {
	if c.timeout == 0 || c.is(Renewable) || c.state.Load()&lifted != 0 {
		return clock.Never
	}
	return clock.Add(c.Started(), c.timeout)
}

// Reason is why the call was interrupted, as far as the alarms have seen.
func (c *Context) Reason() Reason { return Reason(c.state.Load() & reasonMask) }

// Check is Reason, but does not wait for the timer. now is a clock reading, or
// 0 if the call is not timed.
func (c *Context) Check(now time.Duration) Reason {
	if c.Reason() == None && now != 0 && now >= c.Due() {
		return TimedOut
	}
	return c.Reason()
}

// Renewable reports whether progress renews the timeout.
func (c *Context) Renewable() bool { return c.is(Renewable) }

// Lift takes a provisional timeout away. The idle timeout stays.
func (c *Context) Lift() {
	if c.is(Provisional) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.state.Or(lifted)
	}
}

func (c *Context) setAlarms() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Or(inUse)&unwatched != 0 {
		return
	}
	c.needAlarms().seenAt = c.Started()
	c.setTimer(c.watch.clock.Now())
	if c.parent.Done() != nil {
		c.alarms.stopParent = context.AfterFunc(c.parent, func() { c.ring(CallerLeft) })
	}
}

func (c *Context) setTimer(now time.Duration) {
	a, due := c.alarms, min(c.Due(), c.nextProgressCheck(now))
	switch {
	case due == clock.Never:
	case a.timer == nil:
		a.timer = time.AfterFunc(max(due-now, 1), c.timerFired)
	default:
		a.timer.Reset(max(due-now, 1))
	}
}

func (c *Context) timerFired() {
	c.mu.Lock()
	now, reason := c.watch.clock.Now(), TimedOut
	if now < c.Due() {
		reason = c.checkProgress(now)
	}
	state := c.state.Load()
	if reason == None && state&(unwatched|dormant) == 0 {
		c.setTimer(now)
	}
	c.mu.Unlock()
	if reason != None {
		c.ring(reason)
	} else if state&dormant != 0 {
		c.owner.Alarm()
	}
}

func (c *Context) ring(r Reason) {
	if c.interrupt(r) {
		c.owner.Alarm()
	}
}

// interrupt records r and reports whether the owner is yet to be told.
func (c *Context) interrupt(r Reason) (tell bool) {
	if r == CallerLeft && c.watch.clock.Now() >= c.Due() {
		r = TimedOut // Its timer is about to fire.
	}
	c.mu.Lock()
	state := c.state.Or(inUse)
	if state&unwatched != 0 || r == TimedOut && state&lifted != 0 {
		c.mu.Unlock()
		return false
	}
	first := state&reasonMask == 0
	if first {
		c.state.Or(uint32(r))
	}
	switch {
	case r != CallerLeft && c.is(EndsOnTimeout):
		c.endAndUnlock(exceeded)
	case r != CallerLeft:
		// The work is meant to run on, and its caller's context will soon end.
		c.state.Or(unwatched)
		c.alarms.stop()
		c.mu.Unlock()
	case !c.is(EndsWithCaller):
		c.mu.Unlock()
	case errors.Is(c.parent.Err(), context.DeadlineExceeded):
		c.endAndUnlock(exceeded | byParent)
	default:
		c.endAndUnlock(cancelled | byParent)
	}
	return first && c.owner != nil
}
