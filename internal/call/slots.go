package call

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// takeSlots takes the call past each of the gate's limiters, and returns how long
// that took. If it fails, the call has been counted.
func (c *Call) takeSlots(h *Handle, timeout time.Duration, t Traits, notes *Notes) (waited time.Duration, err error) {
	mark := timeout != 0
	for i, l := range c.gate.Limiters {
		if t.skips(l) {
			continue
		}
		ok, crowded := l.Admit()
		if mark = mark || crowded; !ok {
			if waited, err = c.whenFull(h, i, timeout, waited, t, notes); err != nil {
				return 0, err
			}
		}
	}
	c.flags |= holdsSlots
	c.mark(mark)
	return waited, nil
}

func (t Traits) skips(l limit.Limiter) bool { return t&Unmetered != 0 && limit.HasTokens(l) }

// mark lets nested calls see that this one holds a slot or is a probe. That costs an
// allocation, so a run of very quick calls does without unless it is needed, as it is
// once slots are scarce. A call nested in such a one then takes its own.
func (c *Call) mark(needed bool) {
	if !c.gate.HasSlots && c.probe == 0 {
		return
	}
	if priority := PriorityOf(c.caller); needed || c.start != 0 || c.probe != 0 || priority != limit.Normal {
		c.caller, c.flags = &slotContext{Context: c.caller, ref: c.gate.Ref, priority: priority}, c.flags|marked
		c.hold(priority, 1)
	}
}

// whenFull takes the call past limiter i, whose Admit has not let it in.
func (c *Call) whenFull(h *Handle, i int, timeout, waited time.Duration, t Traits, notes *Notes) (time.Duration, error) {
	l := c.gate.Limiters[i]
	_, tuned := l.(limit.Tuner)
	if shadow := tuned && c.gate.Force == conf.ForceClosed; shadow || t&Continues != 0 {
		if l.Overdraw(); shadow && c.gate.Mode == gate.Pass {
			c.stripe.Count(metrics.WouldReject)
		}
		return waited, nil
	}
	r := limit.Request{Now: c.start, TimeLeft: clock.Never, MaxWait: c.gate.Policy.MaxWait, Priority: PriorityOf(c.caller), Connects: t&Connects != 0}
	if r.Now == 0 {
		r.Now = c.gate.Ref.Clock.Now()
	}
	if deadline, ok := c.caller.Deadline(); ok {
		r.TimeLeft = c.gate.Ref.Clock.Reading(deadline) - r.Now
	} else {
		r.Patient = tuned && (timeout == 0 || h.timeoutSetting(c.caller, c.gate) == conf.Auto)
	}
	callersTime := r.TimeLeft
	if timeout > 0 {
		r.TimeLeft = min(r.TimeLeft, timeout-waited)
	}
	if r.MaxWait > 0 {
		r.MaxWait = max(r.MaxWait-waited, 0)
	}
	var err error
	waiter, refusal := l.Enqueue(r)
	if waiter != nil {
		if r.Patient {
			r.TimeLeft = clock.Never
		}
		refusal, err = c.wait(l, waiter, r.TimeLeft, callersTime, r.Now)
		if waited += c.start - r.Now; notes != nil {
			notes.Queued = waited
		}
		if r.Patient {
			waited = 0 // Getting a slot is progress.
		}
	}
	if refusal != nil {
		c.outcome, err = refusal.Outcome, refusal.Err
		if c.gate.Ref.Sheds.Count(refusal.Reason, r.Priority); notes != nil {
			notes.ShedBy = refusal.Reason.String()
		}
	}
	if err != nil {
		for _, passed := range c.gate.Limiters[:i] {
			if !t.skips(passed) {
				passed.Abandon(nil)
			}
		}
		c.flags |= left
		c.record(err, 0, 0)
	}
	return waited, err
}

// admitAtOnce takes an extra attempt past all of the limiters or none, with no waiting.
func admitAtOnce(limiters []limit.Limiter, p limit.Priority, now time.Duration) bool {
	for i, l := range limiters {
		if ok, _ := l.Admit(); !ok {
			if _, refusal := l.Enqueue(limit.Request{Now: now, Priority: p}); refusal != nil {
				abandonAll(limiters[:i])
				return false
			}
		}
	}
	return true
}

// hold tells the limiters who has their slots.
func (c *Call) hold(p limit.Priority, slots int) {
	for i := 0; p != limit.Normal && i < len(c.gate.Limiters); i++ {
		if l, ok := c.gate.Limiters[i].(limit.Slots); ok {
			l.Hold(p, slots)
		}
	}
}

func (c *Call) releaseSlots() {
	if c.flags&marked != 0 {
		mark := c.caller.(*slotContext)
		mark.released.Store(true)
		c.hold(mark.priority, -1)
	}
	releaseAll(c.gate.Limiters)
}

func releaseAll(limiters []limit.Limiter) {
	for _, l := range limiters {
		l.Release()
	}
}

func abandonAll(limiters []limit.Limiter) {
	for _, l := range limiters {
		l.Abandon(nil)
	}
}

// wait stays in a limiter's queue, and leaves the call's start at the end of that.
// If the call may not run, it returns the limiter's refusal or the error of turnedAway.
func (c *Call) wait(l limit.Limiter, waiter *limit.Waiter, timeLeft, callersTime, joined time.Duration) (refusal *limit.Refusal, err error) {
	ref := c.gate.Ref
	ref.Queued.Add(1)
	defer ref.Queued.Add(-1)
	defer waiter.Close()
	maxWait := clock.Never
	var expired <-chan time.Time
	if waiter.MaxWait < callersTime {
		maxWait, expired = waiter.MaxWait, waiter.StartTimer()
	}
	c.start = joined
	for ready := false; ; c.start = ref.Clock.Now() {
		// Several things may have happened at once, so the select's choice is no guide.
		replaced := ref.Replaced()
		waited := c.start - joined
		if ready && waited > timeLeft/10 {
			c.flags |= shortened
		}
		if waited >= maxWait {
			maxWait = waiter.Renew(c.start)
		}
		switch err = c.turnedAway(); {
		case err != nil:
		case ready && waiter.PushedOut != nil:
			refusal = waiter.PushedOut
		case waited >= maxWait, c.flags&shortened != 0 && c.shouldGiveWay(l, timeLeft-waited):
			refusal = waiter.Expired
		}
		if refusal != nil || err != nil {
			l.Abandon(waiter)
			return refusal, err
		}
		if ready {
			return nil, nil
		}
		select {
		case <-waiter.Ready:
			ready = true
		case <-replaced:
		case <-expired:
		case <-c.caller.Done():
		}
	}
}

// shouldGiveWay reports whether a call will probably run out of time, while others
// wait behind it. In a queue that never empties, running such calls would leave
// every call too little time.
func (c *Call) shouldGiveWay(l limit.Limiter, timeLeft time.Duration) bool {
	if _, queued := l.Load(); queued == 0 {
		return false
	}
	needed := new(gate.TimeNeeded)
	c.gate.Ref.Ask(needed)
	return timeLeft < needed.Time
}

// turnedAway says why a queued call can no longer run, if so, and sets its outcome.
func (c *Call) turnedAway() error {
	select {
	case <-c.gate.Ref.Stopped:
		c.outcome = outcome.Ignored
		return outcome.ErrShutdown
	default:
	}
	switch g := c.gate.Ref.Gate(); {
	case c.caller.Err() != nil:
		c.outcome = outcome.Cancelled
		return c.caller.Err()
	case g.Rejection == nil, g.Force == conf.ForceClosed, g.Mode == gate.Disabled, c.probe != 0 && g.Probing:
		return nil
	default:
		c.outcome = outcome.Rejected
		return g.Rejection
	}
}

// slotContext marks the work of a call that holds a slot or is a probe.
type slotContext struct {
	context.Context
	ref      *gate.Ref
	released atomic.Bool
	priority limit.Priority
}

type slotKey struct{ ref *gate.Ref }

func (*slotContext) String() string { return "breakerpanel.slot" }

func (s *slotContext) Value(key any) any {
	if k, ok := key.(slotKey); ok && k.ref == s.ref && !s.released.Load() {
		return s
	}
	return s.Context.Value(key)
}

// AfterFunc keeps the mark from hiding its parent's method of that name.
func (s *slotContext) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(s.Context, f) }

// Nested reports whether a call would wait for a slot that its own caller holds.
// Such a call runs as part of the outer one, with a timeout but no slot and no count.
func Nested(ctx context.Context, g *gate.Gate) bool {
	return (g.HasSlots || g.Probing) && ctx.Value(slotKey{g.Ref}) != nil
}
