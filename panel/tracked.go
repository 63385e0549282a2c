package panel

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

// trackedCall is a call with a context of its own: one with a timeout, a
// bulkhead place or a probe's. Its work and its alarms race to count it, and
// the first wins.
type trackedCall struct {
	*deadline.Context
	ticket

	mu      sync.Mutex
	outcome Outcome     // 0 until counted
	left    bool        // it has given back its place
	paused  atomic.Bool // nobody is waiting for the work: see Permit.Pause
}

// track begins a call whose work runs on the caller's goroutines.
func track(ctx context.Context, t *ticket, a admission) *trackedCall {
	both := new(struct {
		call trackedCall
		own  deadline.Context
	})
	both.call.begin(ctx, &both.own, t, a, &both.call)
	return &both.call
}

func (c *trackedCall) begin(ctx context.Context, own *deadline.Context, t *ticket, a admission, owner deadline.Owner) {
	c.Context, c.ticket = own, *t
	own.Begin(ctx, t.handle.panel.watch, owner, deadline.Options{
		Start: a.start, Timeout: a.timeout,
		EndOnTimeout: t.Gate.CancelOnTimeout, EndWithCaller: t.Gate.Plain || t.Gate.Policy.CancelWithCaller,
	})
}

// forWork is the context that the work gets: c itself if that may hold a place.
func (c *trackedCall) forWork() context.Context {
	if c.Gate.Plain {
		return c.Context
	}
	return c
}

// placeKey finds, in a context, the running call that holds a place of a breaker.
type placeKey struct{ actor *actors.Breaker }

// Value implements context.Context.
func (c *trackedCall) Value(key any) any {
	if k, ok := key.(placeKey); ok && k.actor == c.Gate.Breaker && c.holdsPlace() {
		return c
	}
	return c.Context.Value(key)
}

func (c *trackedCall) holdsPlace() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.nested && !c.left && (c.Gate.Policy.Bulkhead != nil || c.IsProbe() && c.outcome == 0)
}

// nested reports whether a call would wait for a place that its own caller holds.
func nested(ctx context.Context, gate *actors.Gate) bool {
	return (gate.Policy.Bulkhead != nil || gate.State == HalfOpen) && ctx.Value(placeKey{gate.Breaker}) != nil
}

// Interrupted counts the call when its time is up, even if the work runs on.
func (c *trackedCall) Interrupted() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(result{Outcome: Ignored}, c.paused.Load())
}

// settle counts the call unless that is done, and returns the outcome that stands.
func (c *trackedCall) settle(r result, leaving bool) Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(r, leaving)
	return c.outcome
}

func (c *trackedCall) count(r result, leaving bool) {
	if c.left {
		return
	}
	first := c.outcome == 0
	if first {
		c.judge(&r)
		c.outcome = r.Outcome
	}
	switch c.left = leaving; {
	case c.nested:
		return
	case first && leaving:
		c.Report(r)
	case first:
		c.Linger()
		c.Report(r)
	case leaving:
		c.Leave()
	}
	// The place is freed last, so that the next in the queue sees a trip.
	if leaving && c.Gate.Policy.Bulkhead != nil {
		c.Gate.Policy.Bulkhead.Leave()
	}
}

// judge lets an interruption overrule the work's own result.
func (c *trackedCall) judge(r *result) {
	if c.Start != 0 || c.Timed() {
		r.Began, r.End = c.Started(), c.handle.panel.clock.Now()
	}
	reason := c.Check(r.End)
	switch {
	case reason != deadline.None && c.paused.Load():
		r.Outcome = Ignored
	case reason == deadline.TimedOut:
		timedOut(r)
	case reason == deadline.CallerLeft || callerRanOut(c.Parent(), r):
		c.callerLeft(c.Parent(), c.Started(), r)
	}
}

// close ends the context, unless the result still depends on it.
func (c *trackedCall) close(outlive bool) {
	if outlive {
		c.Outlive()
	} else {
		c.End()
	}
}

// pause runs twice for each row or Read, so it takes no lock unless interrupted.
// An interruption whose alarm is still on its way belongs to the time before
// this change; one that was counted already frees the place now.
func (c *trackedCall) pause(paused bool) {
	if c.Reason() == deadline.None {
		c.paused.Store(paused)
		if c.Reason() == deadline.None { // Any later alarm sees the change.
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(result{Outcome: Ignored}, c.paused.Load() || paused)
	c.paused.Store(paused)
}

func (c *trackedCall) timedOut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Reason() != deadline.None {
		c.count(result{Outcome: Ignored}, c.paused.Load()) // Its alarm may still be on its way.
	}
	return c.outcome == Timeout || c.Reason() == deadline.TimedOut
}

func (c *trackedCall) running() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.left
}
