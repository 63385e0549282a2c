package deadline

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
)

// Pause and Resume run for every row and every Read, so they do not read the
// clock. They change Context.progress, and the timer looks whether it has changed.
const (
	paused   = 1 << iota // nobody is waiting for the dependency
	answered             // the answer has begun
	heeded               // the work has had a way to learn that the context has ended
	oneStep              // the unit of the count of Resumes
)

// checksPerWait makes a wait for progress end at most 3% late.
const checksPerWait = 32

// Answered notes that the answer has begun, so that the idle timeout applies.
func (c *Context) Answered() { c.progress.Or(answered) }

// HasAnswer reports whether Answered has been called.
func (c *Context) HasAnswer() bool { return c.progress.Load()&answered != 0 }

// Progress starts the wait for progress again, and leaves a pause as it is.
func (c *Context) Progress() { c.progress.Add(oneStep) }

// Pause stops the wait for progress.
func (c *Context) Pause() { c.progress.Or(paused) }

// Paused reports whether Pause came after the last Resume.
func (c *Context) Paused() bool { return c.progress.Load()&paused != 0 }

// Resume begins a new wait for progress.
func (c *Context) Resume() {
	if c.Paused() {
		c.progress.Add(oneStep - paused)
	}
	if c.state.Load()&dormant != 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.state.And(^uint32(dormant))&unwatched == 0 {
			c.setTimer(c.watch.clock.Now())
		}
	}
}

// longestWait is how long the call may now go without progress, or 0 for ever.
func (c *Context) longestWait(progress uint32) (time.Duration, Reason) {
	switch {
	case c.alarms.idle > 0 && progress&answered != 0:
		return c.alarms.idle, WentIdle
	case c.is(Renewable) && c.state.Load()&lifted == 0:
		return c.timeout, TimedOut
	}
	return 0, None
}

func (c *Context) nextProgressCheck(now time.Duration) time.Duration {
	shortest, _ := c.longestWait(answered)
	if shortest == 0 {
		return clock.Never
	}
	next := now + max(shortest/checksPerWait, lag)
	if wait, _ := c.longestWait(c.alarms.seenProgress); wait > 0 {
		next = min(next, clock.Add(c.alarms.seenAt, wait))
	}
	return next
}

// checkProgress returns a reason if the call has waited too long.
func (c *Context) checkProgress(now time.Duration) Reason {
	a, progress := c.alarms, c.progress.Load()
	if progress != a.seenProgress {
		a.seenProgress, a.seenAt = progress, now
	}
	wait, reason := c.longestWait(progress)
	if wait == 0 || now-a.seenAt < wait {
		return None
	}
	if progress&paused == 0 {
		return reason
	}
	if c.Due() != clock.Never {
		a.seenAt = now
		return None
	}
	// The caller may never come back, so the timer stops. Resume changes progress
	// before it looks for this flag, so one of the two notices the other.
	if c.state.Or(dormant); c.progress.Load() != progress {
		c.state.And(^uint32(dormant))
	}
	return None
}
