package call

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// watchedCall is a call that has moved to the heap, beside its context, so that
// an alarm can count it when its time is up even though the work runs on.
type watchedCall struct {
	// mu protects call. It is held while the call is counted, so whoever loses the
	// race to finish it still returns only after any trip.
	mu   sync.Mutex
	call Call
	ctx  deadline.Context
}

// watch gives the call alarms if it needs any, and returns the context for its work.
func (c *Call) watch(h *Handle, o deadline.Options, t Traits) context.Context {
	mirrors := o.Mode&deadline.Mirrors != 0
	if mirrors && c.probe == 0 && (t&InParts == 0 || c.stripe == nil) {
		return c.caller
	}
	w := new(watchedCall)
	if w.begin(c, h, w, o); mirrors {
		return c.caller
	}
	return &w.ctx
}

func (w *watchedCall) begin(c *Call, h *Handle, owner deadline.Owner, o deadline.Options) {
	c.watched = w
	w.call = *c
	w.ctx.Begin(c.caller, h.Env.Watch, owner, o)
}

// lock returns the copy of the call that may be changed.
func (c *Call) lock() *Call {
	if c.watched == nil {
		return c
	}
	c.watched.mu.Lock()
	return &c.watched.call
}

func (c *Call) unlock() {
	if c.watched != nil {
		c.watched.mu.Unlock()
	}
}

// Alarm implements deadline.Owner. A paused call leaves at once, since its caller
// may never end it. If it was not interrupted, any answer has been good so far.
func (w *watchedCall) Alarm() {
	if paused := w.ctx.Paused(); paused || w.ctx.Reason() != deadline.None {
		soFar := outcome.Ignored
		if w.ctx.HasAnswer() {
			soFar = outcome.Success
		}
		w.call.finish(soFar, nil, paused)
	}
}

func (c *Call) progress() {
	if c.watched != nil {
		c.watched.ctx.Progress()
	}
}

// endContext ends the work's context, unless its result may still depend on it.
func (c *Call) endContext(outlive bool) {
	switch {
	case c.watched == nil:
	case outlive:
		c.watched.ctx.Outlive()
	default:
		c.watched.ctx.End()
	}
}

// explain makes the work's error match ErrTimeout too, if the time was up.
func (c *Call) explain(err error) error {
	if err == nil || !c.isTimedOut() || errors.Is(err, outcome.ErrTimeout) {
		return err
	}
	return c.timeoutError(err)
}

// cause is the error that an event gives for this call.
func (c *Call) cause(err error) error {
	if c.flags&timedOut != 0 {
		return c.timeoutError(nil)
	}
	return err
}

func (c *Call) isTimedOut() bool {
	if c.flags&timedOut != 0 || c.watched == nil {
		return c.flags&timedOut != 0
	}
	why := c.watched.ctx.Reason()
	return why == deadline.TimedOut || why == deadline.WentIdle
}

// timeoutError names the breaker and the limit that ended the call.
func (c *Call) timeoutError(err error) error {
	why := deadline.CallerLeft
	if c.watched != nil {
		why = c.watched.ctx.Check(c.gate.Ref.Clock.Now())
	}
	e := &outcome.TimeoutError{ID: c.gate.Ref.ID, Err: err}
	switch override := overrideOf(c.caller, c.gate.Ref); {
	case why == deadline.WentIdle:
		e.Limit = fmt.Sprint("idle-timeout = ", c.gate.Policy.IdleTimeout)
	case why != deadline.TimedOut:
		e.Limit = "the caller's deadline"
	case override != nil:
		e.Limit = fmt.Sprint("WithTimeout of ", override.timeout)
	case c.gate.Timeout == conf.Auto:
		e.Limit = fmt.Sprint("call-timeout = auto: no progress for ", max(conf.AutoTimeout, c.watched.ctx.Timeout()))
	default:
		e.Limit = fmt.Sprint("call-timeout = ", c.gate.Timeout)
	}
	return e
}
