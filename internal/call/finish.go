package call

import (
	"context"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// classify says what the work's error means, if it came in time. The lists
// decide, then the user's classifier, and else it is as presumed, unless
// only counted-errors are failures.
func classify(g *gate.Gate, presumed outcome.Outcome, err error) outcome.Outcome {
	if err == nil {
		return presumed
	}
	if classify := g.Policy.Classify; classify != nil {
		// Overloaded is a failure too, and keeps its hint.
		if o := classify(err); o != outcome.None && (o != outcome.Failure || presumed != outcome.Overloaded) {
			return o
		}
		if len(g.Policy.CountedErrors) > 0 && presumed.CountedAs() == outcome.Failure &&
			!errors.Is(err, outcome.ErrCountAsFailure) && !errors.Is(err, outcome.ErrTimeout) {
			return outcome.Success
		}
	}
	return presumed
}

// finish is the one ending of every call. The first to come here, of the work
// and its alarms, decides the outcome and counts it. With leave the work is over
// too. If the call moves the circuit, that has moved by the time finish returns.
func (c *Call) finish(o outcome.Outcome, err error, leave bool) Result {
	if c.ctx != nil {
		c = c.lock()
		defer c.unlock()
	}
	leave = leave && c.flags&left == 0
	if c.outcome != outcome.None {
		if leave {
			c.leave()
		}
		return c.result(err)
	}
	var start, end time.Duration
	if c.isTimed() {
		start, end = c.span()
	}
	if c.outcome = c.decide(o, start, end); leave {
		c.flags |= left
	}
	if c.stripe != nil {
		c.record(err, start, end)
	}
	if leave && c.flags&holdsSlots != 0 {
		c.releaseSlots() // last, so that the next in the queue sees a trip
	}
	return c.result(err)
}

// leave frees the slots of a call apart from counting it.
func (c *Call) leave() {
	c.flags |= left
	if c.outcome != outcome.None && c.stripe != nil {
		c.stripe.Count(metrics.Withdrawn)
	}
	if c.flags&holdsSlots != 0 {
		c.releaseSlots()
	}
}

// takeBack is finish for a call that is to leave no trace.
func (c *Call) takeBack() Result {
	c = c.lock()
	defer c.unlock()
	if c.flags&left == 0 {
		c.leave()
	}
	if c.outcome == outcome.None {
		if c.outcome = outcome.Ignored; c.stripe != nil {
			c.withdraw()
		}
		if c.probe != 0 {
			c.gate.Ref.Ask(gate.EndProbe{ID: c.probe, Ignored: true})
		}
	}
	return c.result(nil)
}

func (c *Call) isTimed() bool { return c.start != 0 || c.ctx != nil && c.ctx.Timed() }

// span is when the work began and ended, or zeros if the call is not timed.
func (c *Call) span() (start, end time.Duration) {
	if c.flags&streaming != 0 { // The rest of a stream's life is no latency.
		end = c.gate.Ref.Clock.Now()
		return end - c.start, end
	}
	if start = c.start; c.ctx != nil && c.ctx.Timed() {
		start = c.ctx.Started()
	}
	if start == 0 {
		return 0, 0
	}
	return start, c.gate.Ref.Clock.Now()
}

// decide lets an interruption overrule the work's own outcome.
func (c *Call) decide(o outcome.Outcome, start, end time.Duration) outcome.Outcome {
	why, paused := deadline.None, false
	if c.ctx != nil {
		why, paused = c.ctx.Check(end), c.ctx.Paused()
	}
	if why == deadline.None && (c.caller.Err() != nil || c.flags&hasDeadline != 0 && o.Evidence() == outcome.Unhealthy && c.pastDeadline()) {
		why = deadline.CallerLeft
	}
	switch {
	case why == deadline.None:
	case why == deadline.CallerLeft && c.flags&streaming != 0: // That is how a stream usually ends.
		return outcome.Success
	case paused: // The time went to the caller.
		return outcome.Ignored
	case why == deadline.CallerLeft && !c.callerWaitedEnough(start, end):
		if c.wasUnanswered(end - start) {
			return outcome.Unanswered
		}
		return outcome.Cancelled
	default:
		c.flags |= timedOut
		if o = outcome.Timeout; why == deadline.TimedOut && c.flags&shortened != 0 && !c.blame(end-start) {
			return outcome.Excused
		}
	}
	if end != 0 && o.Evidence() == outcome.Unhealthy && c.gate.Ref.Clock.Paused(start, end) {
		return outcome.Excused
	}
	return o
}

// pastDeadline catches a failure that comes just ahead of the context's own
// timer, as one from a socket's deadline can.
func (c *Call) pastDeadline() bool {
	callers, ok := c.caller.Deadline()
	return ok && time.Until(callers) <= 0
}

// callerWaitedEnough reports whether the end of the caller's context counts as a timeout.
func (c *Call) callerWaitedEnough(start, end time.Duration) bool {
	if start == 0 || errors.Is(c.caller.Err(), context.Canceled) || c.gate.Policy.CallerDeadline == conf.CallerDeadlineIgnore {
		return false
	}
	if callers, ok := c.caller.Deadline(); ok {
		end = min(end, c.gate.Ref.Clock.Reading(callers))
	}
	return c.blame(end - start)
}

// wasUnanswered reports whether a cancel counts against the circuit. Behind a server,
// callers have no deadline: their contexts are cancelled when their clients give up.
func (c *Call) wasUnanswered(had time.Duration) bool {
	p := c.gate.Policy
	if had < circuit.EnoughTime || p.MaxFailures != conf.Auto || p.CallerDeadline == conf.CallerDeadlineIgnore || !errors.Is(c.caller.Err(), context.Canceled) {
		return false
	}
	m := &gate.MissedDeadline{Had: had, Cancelled: true}
	c.gate.Ref.Ask(m)
	return m.Blame
}

func (c *Call) blame(had time.Duration) bool {
	m := &gate.MissedDeadline{Had: had}
	c.gate.Ref.Ask(m)
	return m.Blame
}

// record adds the outcome to the counters, and asks the actor if it could move the circuit.
func (c *Call) record(err error, start, end time.Duration) {
	ref, o := c.gate.Ref, c.outcome
	g := ref.Awake()
	slow := end != 0 && c.sample(start, end)
	if counted := o.CountedAs(); counted == outcome.Failure || counted == outcome.Timeout {
		c.sampleError(err)
	}
	if c.flags&left == 0 {
		c.stripe.Count(metrics.Started) // It stays in flight until it leaves.
	} else if o == outcome.Rejected {
		c.stripe.Count(metrics.Withdrawn) // It started before it queued.
	}
	current := g.Generation == c.gate.Generation && c.gate.Mode == gate.Pass
	if o == outcome.Success && !current {
		c.stripe.Count(metrics.LateSuccesses)
	} else {
		c.stripe.Count(metrics.Of(o))
	}
	if c.probe != 0 {
		ref.Ask(gate.EndProbe{ID: c.probe, Evidence: o.Evidence(), Ignored: o == outcome.Ignored, Slow: slow, Err: c.cause(err), Took: end - start})
	}
	if !current {
		if o == outcome.Success && c.probe == 0 && g.Mode == gate.Reject && g.Policy.ResetTimeout == conf.Auto {
			ref.Ask(gate.Wake{}) // This may be a reason to probe now.
		}
		return
	}
	failed := o.Evidence() == outcome.Unhealthy || o == outcome.Shed && g.Policy.ShedIsFailure
	slow = slow && (failed || o == outcome.Success || o == outcome.Cancelled)
	ask, streak := false, uint64(0)
	switch {
	case o.Evidence() == outcome.Healthy:
		ask, err = g.Generation.Succeed(), nil // A harmless error is not the cause of a trip.
	case failed:
		ask, streak = g.Generation.Fail(o == outcome.Timeout)
	case o == outcome.Cancelled && slow:
		g.Generation.SlowCancelled.Add(1)
	default:
		return
	}
	if slow {
		_, usedUp := g.Generation.Slow.Use()
		ask = ask || usedUp || g.Generation.AlwaysAsk.Load()
	}
	if g.Window != nil && (failed || slow) {
		bad := circuit.BadCall{Failed: failed, Slow: slow, Cancelled: o == outcome.Cancelled}
		ask = g.Window.Add(bad, &ref.Counters, g.Policy.Settings) || ask
	}
	if ask {
		ref.Ask(gate.Check{Generation: g.Generation, Streak: streak, Err: c.cause(err), Took: end - start, Overloaded: o == outcome.Overloaded})
	}
}

// lasting is long enough for an alarm to have fixed the start of a call with a deadline.
const lasting = 2 * time.Millisecond

// sample notes the call's duration and reports whether it was slow.
func (c *Call) sample(start, end time.Duration) (slow bool) {
	ref, took := c.gate.Ref, end-start
	if lasted := c.flags&hasDeadline != 0 && took >= lasting; lasted || c.weight != 0 {
		s := metrics.Sample{End: end, Took: took, InFlight: 1, Weight: c.weight, Outcome: c.outcome}
		if took >= metrics.Quick { // Concurrency peaks just before some call ends.
			s.InFlight = int32(ref.InFlight())
			if due := c.due(); due != clock.Never && c.flags&streaming == 0 {
				s.Allowed = float32((due - start).Seconds())
			}
		}
		if ref.MarkUsed(end); ref.Sampler.Add(s, lasted) {
			ref.Ask(gate.Wake{})
		}
	}
	return c.gate.TimeAll && took > c.gate.Policy.SlowCallDuration && !ref.Clock.Paused(start, end)
}
