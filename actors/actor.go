package actors

import (
	"runtime/debug"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/hedge"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

// maxTick is the longest that an awake actor leaves its counters undrained.
const maxTick = time.Second

// worthYielding is the least latency beside which the cost of Gate.Yields is small.
const worthYielding = 200 * time.Microsecond

// breakerActor is the only writer of a breaker's state. For each message it
// catches up with the counters and the clock, applies the message, and publishes.
type breakerActor struct {
	system *System
	ref    *gate.Ref
	policy *gate.Policy
	byHand conf.Force
	// forcedAt is when the force in effect was set.
	forcedAt time.Time

	machine     circuit.Machine
	misses      circuit.Misses
	usual       circuit.FailureShare
	lastSuccess circuit.LastSuccess
	tuning      limit.Tuning
	hedging     *hedge.Planner // nil while hedging is off
	stats       statistics
	verdict     verdict
	spare       []metrics.Sample

	lastHour *timeline.Log   // nil while there is nothing to remember
	sheds    *timeline.Sheds // those that lastHour has been given, or nil

	retired bool // beside state, so that the two share a word
	// state is the machine's, or Open while forced so.
	state       circuit.State
	since       time.Time
	generation  *gate.Generation
	history     []gate.Transition
	transitions [3]uint64
	unsent      []gate.Transition
	// rejectUntil is the time that the gate's Rejection was made for.
	rejectUntil time.Time

	// relapseUntil is a second after a probe last closed the circuit.
	relapseUntil time.Duration
	backlog      *backlog // nil unless one has led to the present limit

	now, firstUseAt time.Duration
	tickAt          time.Duration // 0 while asleep
	timer           *time.Timer
	timerAt         time.Duration // what the timer is set for, or 0
}

func newBreakerActor(system *System, ref *gate.Ref, policy *gate.Policy) *breakerActor {
	a := &breakerActor{
		system: system, ref: ref, policy: policy, byHand: conf.ForceNone,
		generation: new(gate.Generation), since: time.Now(), now: ref.Clock.Now(),
	}
	a.stats.born, a.forcedAt = a.now, a.since
	a.stats.emptyWindow(policy)
	if policy.Force == conf.ForceOpen {
		a.state = circuit.Open
	}
	ref.MarkUsed(a.now)
	a.tuneLimiters(nil, false)
	a.setHedgeDelay()
	a.judge(a.now)
	a.publishGate()
	return a
}

// Receive implements actor.Actor.
func (a *breakerActor) Receive(ctx actor.Context) {
	switch r := ctx.Message().(type) {
	case *gate.Request:
		if a.retired {
			return
		}
		// A fault in one step must not skip the next: the gate would freeze.
		a.safely(func() { a.handle(r.Message) })
		a.safely(a.publish)
		if r.Applied = true; r.Answered != nil {
			close(r.Answered)
		}
		if a.retired {
			ctx.Stop(ctx.Self())
		}
	case *actor.Stopped:
		a.ref.Final = &gate.Snapshot{Gate: a.ref.Gate()}
		a.safely(func() { a.describe(a.ref.Final) })
		a.ref.MarkStopped()
	}
}

// safely keeps a fault from protoactor, which would at last stop the actor.
func (a *breakerActor) safely(step func()) {
	defer func() {
		if fault := recover(); fault != nil {
			// The logger is users' code, which could block the actor.
			go a.system.host.Logger.Error("breaker actor recovered from a fault",
				"breaker", a.ref.ID, "fault", fault, "stack", string(debug.Stack()))
		}
	}()
	step()
}

func (a *breakerActor) handle(m gate.Message) {
	check, _ := m.(gate.Check)
	// What was counted belongs to the bucket that was current at the last
	// message, so it is filed before time moves on.
	before := a.now
	a.now = a.ref.Clock.Now()
	a.collect(before, check.Err)
	a.stats.expire(a.now, a.policy)
	a.judge(before)
	if a.tickAt != 0 && a.now >= a.tickAt {
		a.tick()
	}
	a.advance()
	a.apply(m)
	a.advance()
}

// collect drains the counters and samples, and applies the rate rules to them.
func (a *breakerActor) collect(at time.Duration, lastErr error) {
	growth, health := a.stats.addCounts(&a.ref.Counters, a.generation, at, a.policy)
	a.usual.Add(a.now, health, a.generation.Streak.Count.Load())
	if a.spare = a.ref.Sampler.Drain(a.now, a.spare); len(a.spare) > 0 {
		if a.stats.addSamples(a.spare, at, a.policy); a.hedging != nil {
			a.hedging.Add(a.spare)
			a.setHedgeDelay()
		}
		for _, s := range a.spare {
			if s.Outcome == outcome.Success {
				a.lastSuccess.Add(s.End, time.Duration(float64(s.Allowed)*float64(time.Second)))
				a.machine.LateSuccess(s.End, s.Took, a.tuning.Usual)
			}
		}
	} else {
		a.spare = nil // so that a quiet breaker keeps no buffers
	}
	if a.spare != nil || a.tickAt != 0 {
		a.tuneLimiters(a.spare, false)
	}
	a.remember(at, &growth, a.spare)
	if growth != (metrics.Counts{}) && a.ref.LastUsed() < at { // No timed call has said when.
		a.ref.MarkUsed(a.now)
	}
	if a.state == circuit.Closed {
		if cause := a.stats.tripped(health, a.policy); cause != "" {
			a.moved(a.machine.Open(a.moment(), cause), a.errorOfTrip(cause, lastErr))
		}
	}
}

func (a *breakerActor) wake() {
	a.noteUse()
	a.stats.active = true // so that the waker is not put back to sleep before it calls
	if a.tickAt == 0 {
		a.scheduleTick()
	}
}

// tick puts the actor to sleep if nothing has happened since the last one.
func (a *breakerActor) tick() {
	a.ref.Sampler.Restart()
	a.ref.Errors.Restart()
	if a.tickAt = 0; a.stats.active {
		a.scheduleTick()
	} else {
		a.spare, a.stats.cached = nil, nil
		a.tuneLimiters(nil, false)
		if a.state == circuit.Open && a.policy.ResetTimeout == conf.Auto {
			a.system.recoveries.Add(1)
		}
	}
	a.stats.active = false
}

func (a *breakerActor) scheduleTick() {
	a.tickAt = a.now + min(maxTick, a.stats.untilNextBucket(a.now, a.policy))
	a.ref.Clock.WatchForPauses(a.now)
}

func (a *breakerActor) noteUse() {
	if a.ref.FirstUse.Load() == 0 {
		a.ref.FirstUse.Store(a.system.firstUses.Add(1))
		a.firstUseAt = a.now
	}
}

// publish ends every message: it tells callers, the timer and subscribers.
func (a *breakerActor) publish() {
	if a.setAllowances() {
		// A success that came just before AlwaysAsk was set did not ask.
		a.collect(a.now, nil)
		a.setAllowances()
	}
	a.publishGate()
	a.setTimer()
	a.restTimeline()
	unsent := a.unsent
	a.unsent = nil
	for _, t := range unsent {
		a.system.host.Notify(a.ref.ID, t)
	}
}

// setAllowances reports whether it has just set AlwaysAsk.
func (a *breakerActor) setAllowances() bool {
	g := a.generation
	failures, slow := a.stats.healthSum(a.policy).Allowance(a.policy.Settings)
	always := failures == 0 || slow == 0
	if a.stats.lastCalls != nil { // That window tells callers itself when to ask.
		failures, slow = circuit.Unlimited, circuit.Unlimited
	}
	g.Failures.Limit.Store(a.stats.drained.Failures + failures)
	g.Slow.Limit.Store(a.stats.drained.Slow + slow)
	g.Streak.Limit.Store(a.longestStreak())
	return !g.AlwaysAsk.Swap(always) && always
}

func (a *breakerActor) publishGate() {
	old, until := a.ref.Gate(), a.nextProbe()
	g := gate.Gate{
		Mode: a.mode(), State: a.state, Probing: a.force() != conf.ForceOpen && a.machine.Probing(), Force: a.force(),
		Ref: a.ref, Generation: a.generation, Policy: a.policy, Rules: a.policy.Rules(), Limiters: a.limiters(), Window: a.stats.lastCalls,
		Yields: a.policy.Server && a.tuning.Usual >= worthYielding,
	}
	if old != nil && old.Mode == g.Mode && old.Probing == g.Probing && old.Force == g.Force && old.Yields == g.Yields &&
		old.Generation == g.Generation && old.Window == g.Window && old.Policy == g.Policy && len(old.Limiters) == len(g.Limiters) && a.rejectUntil.Equal(until) {
		return
	}
	if a.rejectUntil = until; a.state != circuit.Closed {
		g.Rejection = a.system.host.Rejection(a.ref.ID, until)
	}
	g.HasSlots = slices.ContainsFunc(g.Limiters, limit.HasSlots)
	g.Direct = g.Mode == gate.Pass && g.Timeout == 0 && a.policy.CancelWithCaller && !g.Attempts && !g.Yields ||
		g.Mode == gate.Reject && g.Limiters == nil && !g.Probing
	a.ref.Publish(new(g))
}

func (a *breakerActor) mode() gate.Mode {
	switch {
	case a.retired:
		return gate.Retired
	case !a.policy.Enabled:
		return gate.Disabled
	case a.tickAt == 0:
		return gate.Asleep
	case a.state == circuit.Closed:
		return gate.Pass
	case a.force() != conf.ForceOpen && a.machine.WantsProbe(a.policy.Settings):
		return gate.Probe
	case a.force() == conf.ForceClosed:
		return gate.Shadow
	}
	return gate.Reject
}

// timerFired is the message of the actor's own timer.
type timerFired struct{}

func (a *breakerActor) setTimer() {
	due := clock.Never
	if a.force() != conf.ForceOpen {
		due = a.machine.Due(a.policy.Settings)
	}
	if a.tickAt != 0 {
		due = min(due, a.tickAt)
		if a.tuning.Again > a.now {
			due = min(due, a.tuning.Again)
		}
	}
	switch {
	case a.retired || due == clock.Never:
		if a.timer != nil {
			a.timer.Stop()
		}
		a.timer, a.timerAt = nil, 0
	case a.timer == nil:
		a.timer, a.timerAt = time.AfterFunc(due-a.now, func() { a.ref.Tell(timerFired{}) }), due
	case due != a.timerAt:
		a.timer.Reset(due - a.now)
		a.timerAt = due
	}
}
