package actors

import (
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
)

const (
	// maxTick is the longest that an awake actor leaves its counters undrained.
	maxTick = time.Second
	// historyLength is how many transitions a Status lists.
	historyLength = 16
)

// keeper is the actor: the only writer of a breaker's state.
type keeper struct {
	breaker *Breaker
	policy  *Policy
	byHand  conf.Force
	machine circuit.Machine
	books   books

	// state is the machine's, or Open while forced so.
	state       circuit.State
	since       time.Time
	epoch       *epoch
	history     []Event
	transitions [3]uint64
	unsent      []Event

	now     time.Duration
	tickAt  time.Duration // 0 while asleep
	timer   *time.Timer
	alarmAt time.Duration // what the timer is set for, or 0
	retired bool

	firstUseAt time.Duration
}

func newKeeper(b *Breaker, policy *Policy) *keeper {
	k := &keeper{breaker: b, policy: policy, byHand: conf.ForceNone, epoch: new(epoch), since: time.Now(), now: b.clock.Now()}
	k.books.born = k.now
	if policy.Force == conf.ForceOpen {
		k.state = circuit.Open
	}
	b.lastUsed.Store(int64(k.now))
	k.publish()
	return k
}

// Receive implements actor.Actor.
func (k *keeper) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *request:
		if k.retired {
			return
		}
		// A fault in one step must not skip the next: the gate would freeze.
		k.safely(func() { k.handle(m.message) })
		k.safely(k.settle)
		if m.applied = true; m.answered != nil {
			close(m.answered)
		}
		if k.retired {
			ctx.Stop(ctx.Self())
		}
	case *actor.Stopped:
		k.breaker.final = new(Status)
		k.safely(func() { k.describe(k.breaker.final) })
		close(k.breaker.stopped)
	}
}

func (k *keeper) safely(step func()) {
	defer func() {
		if fault := recover(); fault != nil {
			// The logger is users' code, which could block the actor.
			go k.breaker.system.logger.Error("breaker actor recovered from a fault",
				"breaker", k.breaker.id, "fault", fault, "stack", string(debug.Stack()))
		}
	}()
	step()
}

func (k *keeper) handle(m message) {
	var lastErr error
	if j, ok := m.(*judge); ok {
		lastErr = j.err
	}
	// What was counted belongs to the bucket that was current at the last
	// message, so the books are made up before time moves on.
	before := k.now
	k.now = k.breaker.clock.Now()
	k.collectAt(before, lastErr)
	k.books.expire(k.now, k.policy)
	if k.tickAt != 0 && k.now >= k.tickAt {
		k.tick()
	}
	k.advance()
	m.apply(k)
	k.advance()
}

func (k *keeper) collect(lastErr error) { k.collectAt(k.now, lastErr) }

// collectAt drains the counters, and judges the window if calls have joined it.
func (k *keeper) collectAt(at time.Duration, lastErr error) {
	used, evidence := k.books.drain(k.breaker, k.epoch, at, k.policy)
	if used && k.breaker.LastUsed() < at { // No timed call has said when.
		k.breaker.lastUsed.Store(int64(k.now))
	}
	if evidence && k.state == circuit.Closed {
		if cause := k.books.healthSum().Tripped(&k.policy.Settings); cause != "" {
			k.moved(k.machine.Open(k.moment(), 0, cause), lastErr)
		}
	}
}

func (k *keeper) advance() {
	if k.force() != conf.ForceOpen {
		k.moved(k.machine.Advance(k.moment()), nil)
	}
}

func (k *keeper) wake() {
	k.noteUse()
	k.books.active = true // So that the waker is not put back to sleep before it calls.
	if k.tickAt == 0 {
		k.tickAt = k.nextTick()
	}
}

// tick puts the actor to sleep if nothing has happened since the last one.
func (k *keeper) tick() {
	k.breaker.sampler.Restart()
	k.tickAt = 0
	if k.books.active {
		k.tickAt = k.nextTick()
	}
	k.books.active = false
}

func (k *keeper) nextTick() time.Duration {
	return k.now + min(maxTick, k.books.untilNextBucket(k.now, k.policy))
}

func (k *keeper) noteUse() {
	if k.breaker.FirstUse() == 0 {
		k.breaker.firstUse.Store(k.breaker.system.firstUses.Add(1))
		k.firstUseAt = k.now
	}
}

func (k *keeper) force() conf.Force {
	if k.byHand != conf.ForceNone {
		return k.byHand
	}
	return k.policy.Force
}

func (k *keeper) moment() circuit.Moment {
	return circuit.Moment{Now: k.now, Chance: rand.Float64(), Settings: &k.policy.Settings}
}

// moved follows a step of the machine, which has a cause if it moved.
func (k *keeper) moved(cause circuit.Cause, err error) {
	if cause != "" {
		k.record(cause, err)
	}
}

// commanded follows an act of control, which is recorded even if nothing moved.
func (k *keeper) commanded(cause circuit.Cause) {
	k.noteUse()
	k.breaker.lastUsed.Store(int64(k.now))
	if k.force() == conf.ForceOpen {
		k.machine.DropProbes()
	} else if k.state == circuit.Open {
		k.machine.Advance(k.moment()) // Its time may have run out under a force.
	}
	k.record(cause, nil)
}

func (k *keeper) record(cause circuit.Cause, err error) {
	to := k.machine.State()
	if k.force() == conf.ForceOpen {
		to = circuit.Open
	}
	event := Event{
		ID: k.breaker.id, From: k.state, To: to, Time: time.Now(), Cause: cause, Err: err,
		Streak: k.epoch.streak.Load(), Window: k.books.healthSum(), Totals: totalsOf(&k.books.counts),
	}
	if len(k.history) == historyLength {
		// The start of an outage stays for as long as the outage does.
		oldest := 0
		if k.history[0].From == circuit.Closed && !slices.ContainsFunc(k.history, func(e Event) bool { return e.To == circuit.Closed }) {
			oldest = 1
		}
		k.history = slices.Delete(k.history, oldest, oldest+1)
	}
	k.history = append(k.history, event)
	if to == k.state {
		return
	}
	if k.state == circuit.Open {
		k.breaker.system.recoveries.Add(1)
	}
	k.state, k.since, k.epoch = to, event.Time, new(epoch)
	k.transitions[to]++
	k.books.drained = circuit.Health{}
	if to == circuit.Closed {
		k.books.health.Clear()
	}
	k.unsent = append(k.unsent, event)
}

// settle ends every message: it tells callers, the timer and subscribers.
func (k *keeper) settle() {
	if k.allow() {
		// A success that came just before askAlways was set did not ask.
		k.collect(nil)
		k.allow()
	}
	k.publish()
	k.setTimer()
	events := k.unsent
	k.unsent = nil
	for _, event := range events {
		k.breaker.system.notify(event)
	}
}

// allow sets the allowances, and reports whether it began to hear of every call.
func (k *keeper) allow() bool {
	failures, slow := k.books.healthSum().Allowance(&k.policy.Settings)
	k.epoch.failures.limit.Store(k.books.drained.Failures + failures)
	k.epoch.slow.limit.Store(k.books.drained.Slow + slow)
	always := failures == 0 || slow == 0
	return !k.epoch.askAlways.Swap(always) && always
}

func (k *keeper) publish() {
	old := k.breaker.gate.Load()
	gate := Gate{Mode: k.mode(), State: k.state, Force: k.force(), Breaker: k.breaker, epoch: k.epoch}
	gate.setPolicy(k.policy)
	if k.state != circuit.Closed {
		rejection := OpenError{ID: k.breaker.id, until: k.nextProbe()}
		if old != nil && old.Rejection != nil && *old.Rejection == rejection {
			gate.Rejection = old.Rejection
		} else {
			gate.Rejection = new(rejection)
		}
	}
	if old == nil || *old != gate {
		k.breaker.publish(new(gate))
	}
}

func (k *keeper) mode() Mode {
	switch {
	case k.retired:
		return Retired
	case !k.policy.Enabled:
		return Disabled
	case k.tickAt == 0:
		return Asleep
	case k.state == circuit.Closed:
		return Pass
	case k.state == circuit.HalfOpen && k.machine.WantsProbe(&k.policy.Settings):
		return Probe
	case k.force() == conf.ForceClosed:
		return Shadow
	}
	return Reject
}

// nextProbe is when an open circuit turns half-open, or the zero time.
func (k *keeper) nextProbe() time.Time {
	if k.state != circuit.Open || k.force() == conf.ForceOpen {
		return time.Time{}
	}
	return k.breaker.clock.Time(k.machine.Due(&k.policy.Settings))
}

func (k *keeper) setTimer() {
	due := clock.Never
	if k.force() != conf.ForceOpen {
		due = k.machine.Due(&k.policy.Settings)
	}
	if k.tickAt != 0 {
		due = min(due, k.tickAt)
	}
	switch {
	case k.retired || due == clock.Never:
		if k.timer != nil {
			k.timer.Stop()
		}
		k.timer, k.alarmAt = nil, 0
	case k.timer == nil:
		k.timer, k.alarmAt = time.AfterFunc(due-k.now, k.ring), due
	case due != k.alarmAt:
		k.timer.Reset(due - k.now)
		k.alarmAt = due
	}
}

func (k *keeper) ring() { k.breaker.send(&request{message: alarm{}}) }
