package actors

import (
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// A message is applied inside the actor, once that has caught up with the
// counters and the clock. Answers go into the message's own fields.
type message interface{ apply(k *keeper) }

// request is the envelope of every message.
type request struct {
	message
	answered chan struct{} // nil if nobody waits
	applied  bool
}

// IgnoreDeadLetterLogging keeps protoactor from starting a goroutine for a
// message that raced with a stop.
func (*request) IgnoreDeadLetterLogging() {}

// alarm comes from the actor's own timer. Catching up is all that it asks for.
type alarm struct{}

func (alarm) apply(k *keeper) { k.alarmAt = 0 }

type wake struct{}

func (wake) apply(k *keeper) { k.wake() }

// judge comes from a call that used up an allowance or completed a streak.
type judge struct {
	epoch  *epoch
	streak uint64
	err    error
}

func (m *judge) apply(k *keeper) {
	// The streak travels in the message: a success may have cleared it since.
	if m.epoch == k.epoch && reached(m.streak, k.policy.MaxFailures) {
		k.moved(k.machine.Open(k.moment(), 0, circuit.CauseMaxFailures), m.err)
	}
}

type startProbe struct {
	callTimeout time.Duration
	id          circuit.ProbeID
}

func (m *startProbe) apply(k *keeper) {
	if k.force() != conf.ForceOpen {
		m.id = k.machine.StartProbe(k.moment(), m.callTimeout)
	}
}

type endProbe struct {
	id   circuit.ProbeID
	kind metrics.Kind
	err  error
}

func (m *endProbe) apply(k *keeper) {
	if k.machine.EndProbe(m.id) && m.kind != metrics.Neither {
		k.moved(k.machine.Probed(k.moment(), m.kind == metrics.Good), m.err)
	}
}

type trip struct{}

func (trip) apply(k *keeper) {
	k.machine.Open(k.moment(), 0, circuit.CauseTrip)
	k.commanded(circuit.CauseTrip)
}

type borrow struct{ extra time.Duration }

func (m borrow) apply(k *keeper) {
	if k.state == circuit.Closed {
		k.moved(k.machine.Open(k.moment(), m.extra, circuit.CauseFleet), nil)
	}
}

type reset struct{}

func (reset) apply(k *keeper) {
	k.commanded(k.machine.Close(circuit.CauseReset))
	k.epoch.streak.Store(0)
	k.books.health.Clear()
}

type tell struct{ healthy bool }

func (m tell) apply(k *keeper) {
	if !k.policy.Enabled {
		return
	}
	k.wake()
	stripe := k.breaker.counters.Stripe()
	stripe.Count(metrics.Started)
	verdict := judge{epoch: k.epoch}
	switch closed := k.state == circuit.Closed; {
	case m.healthy && closed:
		stripe.Count(metrics.Successes)
		k.epoch.succeed()
	case m.healthy:
		stripe.Count(metrics.LateSuccesses)
	case closed:
		stripe.Count(metrics.Failures)
		_, verdict.streak = k.epoch.fail(k.policy.MaxFailures)
	default:
		stripe.Count(metrics.Failures)
	}
	k.collect(nil)
	if k.state == circuit.HalfOpen {
		k.moved(k.machine.Probed(k.moment(), m.healthy), nil)
	}
	verdict.apply(k)
}

type force struct{ to conf.Force }

func (m force) apply(k *keeper) {
	k.byHand = m.to
	k.commanded(causeOf(m.to))
}

type reconfigure struct{ policy *Policy }

func (m reconfigure) apply(k *keeper) {
	before := k.force()
	k.policy = m.policy
	k.books.expire(k.now, k.policy)
	if k.tickAt != 0 {
		k.tickAt = min(k.tickAt, k.nextTick())
	}
	if k.force() != before {
		k.commanded(causeOf(k.force()))
	}
}

func causeOf(f conf.Force) circuit.Cause {
	switch f {
	case conf.ForceOpen:
		return circuit.CauseForceOpen
	case conf.ForceClosed:
		return circuit.CauseForceClosed
	}
	return circuit.CauseRelease
}

type patience struct {
	p99   time.Duration
	known bool
}

func (m *patience) apply(k *keeper) {
	summary := k.books.summary()
	m.p99, m.known = summary.successP99, summary.anySuccess
}

type describe struct{ into *Status }

func (m describe) apply(k *keeper) { k.describe(m.into) }

type retire struct{ retired bool }

func (m *retire) apply(k *keeper) {
	if k.force() != conf.ForceNone {
		return
	}
	// Shut the gate, then look: a caller either is counted or sees the gate.
	k.retired = true
	k.publish()
	k.retired = !k.breaker.Busy()
	m.retired = k.retired
}

type stop struct{}

func (stop) apply(k *keeper) { k.retired = true }
