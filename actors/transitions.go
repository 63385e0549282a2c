package actors

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// historyLength is how many transitions a Status lists.
const historyLength = 16

func (a *breakerActor) force() conf.Force {
	if a.byHand != conf.ForceNone {
		return a.byHand
	}
	return a.policy.Force
}

func (a *breakerActor) moment() circuit.Moment {
	return circuit.Moment{Now: a.now, Chance: rand.Float64(), Settings: a.policy.Settings}
}

// longestStreak is how many failures in a row open the circuit.
func (a *breakerActor) longestStreak() uint64 {
	switch a.policy.MaxFailures {
	case 0:
		return circuit.Unlimited
	case conf.Auto:
		return a.usual.UnlikelyStreak()
	}
	return uint64(a.policy.MaxFailures)
}

// nextProbe is when an open circuit lets a probe in, or the zero time.
func (a *breakerActor) nextProbe() time.Time {
	if a.state != circuit.Open || a.force() == conf.ForceOpen {
		return time.Time{}
	}
	return a.ref.Clock.Time(a.machine.ProbeAt(a.policy.Settings))
}

// advance lets time pass for the machine, which stands still while forced open.
func (a *breakerActor) advance() {
	if a.force() != conf.ForceOpen {
		a.moved(a.machine.Advance(a.moment()), nil)
	}
}

// moved follows a step of the machine, which has a cause if it moved.
func (a *breakerActor) moved(cause circuit.Cause, err error) {
	if cause != "" {
		a.record(cause, err)
	}
}

// commanded follows an act of control, which is recorded even if nothing moved.
func (a *breakerActor) commanded(cause circuit.Cause) {
	a.noteUse()
	a.ref.MarkUsed(a.now)
	if a.force() == conf.ForceOpen {
		a.machine.DropProbes()
	} else if a.state == circuit.Open {
		a.machine.Advance(a.moment()) // Its time may have run out under a force.
	}
	a.record(cause, nil)
}

// announce tells subscribers of a change in the adaptive limit.
func (a *breakerActor) announce(cause circuit.Cause) {
	a.unsent = append(a.unsent, a.addToHistory(a.state, cause, nil))
}

func (a *breakerActor) addToHistory(to circuit.State, cause circuit.Cause, err error) gate.Transition {
	t := gate.Transition{
		From: a.state, To: to, Time: time.Now(), Cause: cause, Err: err,
		Streak: a.generation.Streak.Count.Load(), Window: a.stats.healthSum(a.policy), Counts: a.stats.counts,
		Timeouts: a.timeoutsBehind(cause), Limit: a.tuning.Limit, Reason: a.tuning.Reason,
	}
	if len(a.history) == historyLength {
		// The start of an outage stays for as long as the outage does.
		oldest := 0
		if a.history[0].From == circuit.Closed && !slices.ContainsFunc(a.history, func(t gate.Transition) bool { return t.To == circuit.Closed }) {
			oldest = 1
		}
		a.history = slices.Delete(a.history, oldest, oldest+1)
	}
	a.history = append(a.history, t)
	a.mark(t)
	return t
}

// timeoutsBehind counts the timeouts among the failures that a trip rule has judged.
func (a *breakerActor) timeoutsBehind(cause circuit.Cause) uint64 {
	switch cause {
	case circuit.CauseMaxFailures:
		return a.generation.TimeoutsInStreak()
	case circuit.CauseFailureRate:
		return min(a.recentCounts()[outcome.Timeout], a.stats.healthSum(a.policy).Failures)
	}
	return 0
}

func (a *breakerActor) record(cause circuit.Cause, err error) {
	to := a.machine.State()
	if a.force() == conf.ForceOpen {
		to = circuit.Open
	}
	if cause == circuit.CauseProbeSucceeded {
		a.relapseUntil = a.now + time.Second
		a.tuneLimiters(nil, true)
	}
	t := a.addToHistory(to, cause, err)
	if cause == circuit.CauseReset || cause == circuit.CauseForceClosed || t.To == circuit.Closed && t.From != t.To {
		a.verdict.freshStart = new(a.stats.counts)
	}
	defer a.judge(a.now)
	if t.To == t.From {
		return
	}
	if t.From == circuit.Open {
		a.system.recoveries.Add(1)
	}
	a.state, a.since, a.generation = t.To, t.Time, new(gate.Generation)
	a.transitions[t.To]++
	a.stats.drained, a.misses = circuit.Health{}, circuit.Misses{}
	a.usual.ForgetStreak()
	if t.To == circuit.Closed {
		a.stats.emptyWindow(a.policy)
	}
	a.unsent = append(a.unsent, t)
}
