package deadline

import (
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/tray"
)

// lag is the longest that a call runs without alarms of its own. Beside a call
// that lasts so long, setting them costs nothing.
const lag = time.Millisecond

// preciseBelow is the timeout under which lag and a timer's own delay could add
// up to over 1%. Waiting on such a context fixes its start there and then.
const preciseBelow = 250 * time.Millisecond

// Watch looks after the young calls of a whole panel with one timer.
type Watch struct {
	clock *clock.Clock
	young *tray.Tray[Context]
}

// NewWatch returns a watch that reads the given clock.
func NewWatch(c *clock.Clock) *Watch {
	return &Watch{clock: c, young: tray.New(lag, (*Context).setAlarms)}
}

// Close stops the shared timer. Calls keep their deadlines.
func (w *Watch) Close() { w.young.Close() }

// alarms are the parts of a Context that most calls never need.
type alarms struct {
	timer      *time.Timer
	stopParent func() bool
	followers  list.List // of func(), from AfterFunc
}

func (a *alarms) stop() {
	if a == nil {
		return
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.stopParent != nil {
		a.stopParent()
	}
}

func (c *Context) needAlarms() *alarms {
	if c.alarms == nil {
		c.alarms = new(alarms)
	}
	return c.alarms
}

func (c *Context) setAlarms() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Or(hasAlarms)&unwatched != 0 {
		return
	}
	a := c.needAlarms()
	if due := c.Due(); due != clock.Never {
		a.timer = time.AfterFunc(max(due-c.watch.clock.Now(), 1), func() { c.ring(TimedOut) })
	}
	if c.parent.Done() != nil {
		a.stopParent = context.AfterFunc(c.parent, func() { c.ring(CallerLeft) })
	}
}

// ring is an alarm going off, on a goroutine of its own.
func (c *Context) ring(r Reason) {
	if c.interrupt(r) {
		c.owner.Interrupted()
	}
}

// interrupt records r and reports whether the owner is yet to be told.
func (c *Context) interrupt(r Reason) (tell bool) {
	how := uint32(exceeded)
	if r == CallerLeft {
		if c.watch.clock.Now() >= c.Due() {
			r = TimedOut // Its timer is about to fire.
		} else if !errors.Is(c.parent.Err(), context.DeadlineExceeded) {
			how = cancelled
		}
	}
	c.mu.Lock()
	state := c.state.Or(hasAlarms) // which keeps End from slipping past the lock
	if state&unwatched != 0 || r == TimedOut && state&lifted != 0 {
		c.mu.Unlock()
		return false
	}
	first := state&reasonMask == 0
	if first {
		c.state.Or(uint32(r))
	}
	switch {
	case r == TimedOut && c.endOnTimeout, r == CallerLeft && c.endWithCaller:
		c.endAndUnlock(how)
	case r == TimedOut:
		// The work is meant to run on, and its caller's context will soon end.
		c.state.Or(unwatched)
		c.alarms.stop()
		c.mu.Unlock()
	default:
		c.mu.Unlock()
	}
	return first && c.owner != nil
}
