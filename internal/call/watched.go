package call

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/redact"
)

// watchedCall is a call that has moved to the heap, so that an alarm of its context
// can count it when its time is up even though the work runs on.
type watchedCall struct {
	// mu protects call. It is held while the call is counted, so whoever loses the
	// race to finish it still returns only after any trip.
	mu   sync.Mutex
	call Call
}

// needsWatch reports whether anything but the work itself can end the call.
func (c *Call) needsWatch(o deadline.Options, t Traits) bool {
	return o.Mode&deadline.Mirrors == 0 || c.probe != 0 || t&InParts != 0 && c.stripe != nil
}

// watch gives the call alarms, and returns the context for its work.
func (c *Call) watch(h *Handle, o deadline.Options) context.Context {
	w := new(struct {
		watchedCall
		ctx deadline.Context
	})
	w.take(c, &w.ctx)
	if w.ctx.Begin(c.caller, h.Env.Watch, &w.watchedCall, o); o.Mode&deadline.Mirrors != 0 {
		return c.caller
	}
	return &w.ctx
}

func (w *watchedCall) take(c *Call, ctx *deadline.Context) {
	// Copying the fields one by one is quicker, since they were written a moment ago.
	c.ctx = ctx
	w.call.caller, w.call.gate, w.call.stripe, w.call.start, w.call.ctx = c.caller, c.gate, c.stripe, c.start, ctx
	w.call.probe, w.call.weight, w.call.flags = c.probe, c.weight, c.flags
}

func (c *Call) watched() *watchedCall {
	if isolated, ok := c.ctx.Owner().(*isolatedCall); ok {
		return &isolated.watchedCall
	}
	return c.ctx.Owner().(*watchedCall)
}

// lock returns the copy of the call that may be changed.
func (c *Call) lock() *Call {
	if c.ctx == nil {
		return c
	}
	w := c.watched()
	w.mu.Lock()
	return &w.call
}

func (c *Call) unlock() {
	if c.ctx != nil {
		c.watched().mu.Unlock()
	}
}

// Alarm implements deadline.Owner. A paused call leaves at once, since its caller
// may never end it. If it was not interrupted, any answer has been good so far.
func (w *watchedCall) Alarm() {
	ctx := w.call.ctx
	if paused := ctx.Paused(); paused || ctx.Reason() != deadline.None {
		soFar := outcome.Ignored
		if ctx.HasAnswer() {
			soFar = outcome.Success
		}
		w.call.finish(soFar, nil, paused)
	}
}

func (c *Call) progress() {
	if c.ctx != nil {
		c.ctx.Progress()
	}
}

// endContext ends a call's or an attempt's context, unless a result may still depend on it.
func endContext(ctx *deadline.Context, outlive bool) {
	switch {
	case ctx == nil:
	case outlive:
		ctx.Outlive()
	default:
		ctx.End()
	}
}

// explain makes the work's error match ErrTimeout too, if the time was up.
func (c *Call) explain(err error) error {
	if err == nil || !c.isTimedOut() || errors.Is(err, outcome.ErrTimeout) {
		return err
	}
	return c.timeoutError(err)
}

var errUnanswered = fmt.Errorf("no call was answered before its caller gave up: %w", context.Canceled)

// cause is the error that an event gives for this call. No other reaches the
// actor, so this keeps secrets out of events, statuses and logs.
func (c *Call) cause(err error) error {
	if c.flags&timedOut != 0 {
		return c.timeoutError(nil)
	}
	if c.outcome == outcome.Unanswered {
		return errUnanswered
	}
	return redact.Error(err)
}

func (c *Call) isTimedOut() bool {
	if c.flags&timedOut != 0 || c.ctx == nil {
		return c.flags&timedOut != 0
	}
	why := c.ctx.Reason()
	return why == deadline.TimedOut || why == deadline.WentIdle
}

// timeoutError names the breaker and the limit that ended the call.
func (c *Call) timeoutError(err error) error {
	why := deadline.CallerLeft
	if c.ctx != nil {
		why = c.ctx.Check(c.gate.Ref.Clock.Now())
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
		e.Limit = fmt.Sprint("call-timeout = auto: no progress for ", max(conf.AutoTimeout, c.ctx.Timeout()))
	default:
		e.Limit = fmt.Sprint("call-timeout = ", c.gate.Timeout)
	}
	return e
}
