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

// takeSlots gets a slot from each of the gate's limiters, and returns how long
// that took. If it fails, the call has been counted.
func (c *Call) takeSlots(timeout time.Duration, t Traits) (waited time.Duration, err error) {
	// Marking the context costs an allocation. A run of very quick calls does
	// without while slots are plenty: a call nested in one then takes its own.
	mark := c.start != 0 || c.probe != 0 || timeout != 0
	for i, l := range c.gate.Limiters {
		ok, crowded := l.Admit()
		if mark = mark || crowded; !ok {
			if waited, err = c.whenFull(i, timeout, waited, t); err != nil {
				return 0, err
			}
		}
	}
	if c.flags |= holdsSlots; mark {
		c.caller = &slotContext{Context: c.caller, ref: c.gate.Ref}
		c.flags |= marked
	}
	return waited, nil
}

// whenFull gets a slot from limiter i, which has none free.
func (c *Call) whenFull(i int, timeout, waited time.Duration, t Traits) (time.Duration, error) {
	l := c.gate.Limiters[i]
	_, tuned := l.(limit.Tuner)
	if shadow := tuned && c.gate.Force == conf.ForceClosed; shadow || t&Continues != 0 {
		if l.Overdraw(); shadow && c.gate.Mode == gate.Pass {
			c.stripe.Count(metrics.WouldReject)
		}
		return waited, nil
	}
	waited, err := c.queue(l, timeout, waited, t)
	if err != nil {
		releaseAll(c.gate.Limiters[:i])
		c.flags |= left
		c.record(err, 0, 0)
	}
	return waited, err
}

func (c *Call) releaseSlots() {
	if c.flags&marked != 0 {
		c.caller.(*slotContext).released.Store(true)
	}
	releaseAll(c.gate.Limiters)
}

func releaseAll(limiters []limit.Limiter) {
	for _, l := range limiters {
		l.Release()
	}
}

// queue waits for a slot, and adds that time to what the call has waited before.
// If it gets none, it sets the call's outcome.
func (c *Call) queue(l limit.Limiter, timeout, before time.Duration, t Traits) (time.Duration, error) {
	callersTime := clock.Never
	if deadline, ok := c.caller.Deadline(); ok {
		callersTime = time.Until(deadline)
	}
	timeLeft := callersTime
	if timeout > 0 {
		timeLeft = min(timeLeft, timeout-before)
	}
	waiter, refusal := l.Enqueue(limit.Request{TimeLeft: timeLeft, Connects: t&Connects != 0})
	if waiter == nil {
		return 0, c.shed(refusal)
	}
	ref := c.gate.Ref
	ref.Queued.Add(1)
	defer ref.Queued.Add(-1)
	joined, maxWait := ref.Clock.Now(), clock.Never
	var expired <-chan time.Time
	if waiter.MaxWait < callersTime {
		timer := time.NewTimer(waiter.MaxWait)
		defer timer.Stop()
		maxWait, expired = waiter.MaxWait, timer.C
	}
	for ready := false; ; {
		// Several things may have happened at once, so the select's choice is no guide.
		replaced := ref.Replaced()
		c.start = ref.Clock.Now()
		waited := c.start - joined
		err := c.turnedAway()
		if ready && waited > timeLeft/10 {
			c.flags |= shortened
		}
		if err == nil && (waited >= maxWait || c.flags&shortened != 0 && c.shouldGiveWay(l, timeLeft-waited)) {
			err = c.shed(waiter.Expired)
		}
		if err != nil {
			l.Abandon(waiter)
			return 0, err
		}
		if ready {
			return before + waited, nil
		}
		select {
		case <-waiter.Ready:
			ready = true
		case <-replaced:
		case <-expired:
		case <-c.caller.Done():
		case <-ref.Stopped:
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

func (c *Call) shed(why *limit.Refusal) error {
	c.outcome = outcome.Shed
	c.gate.Ref.CountShed(why.Reason)
	return why.Err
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
	return (g.Limiters != nil || g.Probing) && ctx.Value(slotKey{g.Ref}) != nil
}
