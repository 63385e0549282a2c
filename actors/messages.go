package actors

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// apply acts on a message. Package gate says what each one asks for.
func (a *breakerActor) apply(m gate.Message) {
	switch m := m.(type) {
	case timerFired:
		a.timerAt = 0
	case gate.Wake:
		a.wake()
	case gate.Check:
		a.checkStreak(m)
	case *gate.StartProbe:
		if a.force() != conf.ForceOpen {
			m.ID = a.machine.StartProbe(a.moment(), m.Timeout)
		}
	case gate.EndProbe:
		if current := a.machine.EndProbe(m.ID); current && m.Ignored {
			a.machine.ReturnTurn()
		} else if current && m.Evidence != outcome.NoEvidence {
			a.probed(m)
		}
	case *gate.MissedDeadline:
		usual := a.stats.summary()
		m.Blame = a.misses.Blame(circuit.Miss{
			Now: a.now, Had: m.Had, Cancelled: m.Cancelled, State: a.state, Successes: a.stats.counts.Calls(outcome.Success),
			Known: usual.anySuccess, Median: usual.median, P99: usual.p99,
		})
	case *gate.TimeNeeded:
		m.Time = max(a.stats.summary().median/4*5, a.tuning.Slowest)
	case *gate.SpendRetry:
		m.Granted = a.spendRetry()
	case *gate.SpendHedge:
		m.Granted = a.spendHedge()
	case gate.Batch:
		a.wake()
		a.ref.Count(metrics.Batches)
		a.ref.Counters.Stripe()[metrics.Collapsed].Add(uint64(m.Requests))
		a.stats.histogramsAt(a.now, a.policy).batchSizes.Add(int64(m.Size), 1)
	case gate.Trip:
		a.machine.Open(a.moment(), m.Cause)
		a.commanded(m.Cause)
	case gate.Borrow:
		if a.state == circuit.Closed {
			a.moved(a.machine.Open(a.moment(), circuit.CauseFleet), nil)
		}
	case gate.Reset:
		a.commanded(a.machine.Close(m.Cause))
		a.generation.Streak.Count.Store(0)
		a.usual = circuit.FailureShare{}
		a.stats.emptyWindow(a.policy)
	case gate.Record:
		a.recordByHand(m.Outcome)
	case gate.Force:
		if a.byHand != m.To {
			a.byHand, a.forcedAt = m.To, time.Now()
		}
		a.commanded(causeOf(m.To))
	case gate.Reconfigure:
		a.reconfigure(m.Policy)
	case *gate.Snapshot:
		a.describe(m)
	case *gate.ReadTimeline:
		m.Hour = a.readTimeline()
	case sweep:
		a.sweepTimeline()
	case *gate.Retire:
		m.Retired = a.retire()
	case gate.Stop:
		a.retired = true
	}
}

func (a *breakerActor) checkStreak(m gate.Check) {
	if m.Generation != a.generation || m.Streak < a.longestStreak() {
		return
	}
	if a.policy.MaxFailures == conf.Auto {
		timedOut := errors.Is(m.Err, outcome.ErrTimeout)
		streak := circuit.Streak{Now: a.now, Took: m.Took, Length: m.Streak, Running: a.stats.counts.InFlight(), Median: a.stats.summary().median, Overloaded: m.Overloaded}
		if timedOut && (a.endsBacklog(m.Took) || a.lastSuccess.IsRecent(streak)) || !timedOut && a.usual.MayBeOvertaking(streak) {
			return
		}
		if a.relapseUntil > a.now {
			a.usual.Relapse()
		}
	}
	at := a.moment()
	// The limiter may have learnt from timeouts, and the median from the calls of a backlog.
	at.Took, at.Usual = m.Took, min(a.tuning.Usual, a.stats.summary().median)
	a.moved(a.machine.Open(at, circuit.CauseMaxFailures), m.Err)
}

func (a *breakerActor) probed(m gate.EndProbe) {
	at, healthy := a.moment(), m.Evidence == outcome.Healthy
	at.Took, at.Slow = m.Took, m.Slow
	// An open circuit's probes are not recorded, but for the one that confirms a borrowed trip.
	if n := len(a.history); !healthy && n > 0 && a.history[n-1].Cause == circuit.CauseFleet {
		a.addToHistory(a.state, circuit.CauseProbeFailed, m.Err)
	}
	a.moved(a.machine.Probed(at, healthy), m.Err)
}

// retryReserve is how many retries a window has beyond its share, so that a
// quiet service can retry at all.
const retryReserve = 10

func (a *breakerActor) spendRetry() bool {
	a.wake()
	recent := a.stats.recentSum().counts
	all, _ := recent.Ended()
	firstAttempts := all - recent[outcome.Rejected] - recent[outcome.Shed]
	if float64(recent[metrics.RetriesGranted]) >= retryReserve+float64(firstAttempts)*a.policy.RetryBudget/100 {
		a.ref.Count(metrics.RetriesDenied)
		return false
	}
	a.ref.Count(metrics.RetriesGranted)
	return true
}

func (a *breakerActor) recordByHand(o outcome.Outcome) {
	if !a.policy.Enabled {
		return
	}
	a.wake()
	check, counter, healthy := gate.Check{Generation: a.generation}, metrics.Of(o), o == outcome.Success
	switch closed := a.state == circuit.Closed; {
	case healthy && closed:
		a.generation.Succeed()
	case healthy:
		counter = metrics.LateSuccesses
	case closed:
		if window := a.stats.lastCalls; window != nil {
			window.Add(circuit.BadCall{Failed: true}, &a.ref.Counters, a.policy.Settings)
		}
		_, check.Streak = a.generation.Fail(false)
	}
	a.ref.Count(metrics.Started)
	a.ref.Count(counter)
	a.collect(a.now, nil)
	if a.force() != conf.ForceOpen && (a.state == circuit.HalfOpen || a.machine.WantsProbe(a.policy.Settings)) {
		a.probed(gate.EndProbe{Evidence: o.Evidence()})
	}
	a.checkStreak(check)
}

func (a *breakerActor) reconfigure(p *gate.Policy) {
	before := a.force()
	if p.WindowCalls != a.policy.WindowCalls {
		a.stats.emptyWindow(p)
	}
	if !reflect.DeepEqual(p.Settings, a.policy.Settings) {
		a.markReload()
	}
	a.policy = p
	a.tuneLimiters(nil, false)
	a.stats.expire(a.now, p)
	a.setHedgeDelay()
	if a.tickAt != 0 {
		a.tickAt = min(a.tickAt, a.now+a.stats.untilNextBucket(a.now, p))
	}
	if a.force() != before {
		a.forcedAt = time.Now()
		a.commanded(causeOf(a.force()))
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

func (a *breakerActor) retire() bool {
	if a.force() != conf.ForceNone {
		return false
	}
	// The gate shuts before the calls are counted, and a caller is counted before
	// it reads the gate again. So either the caller sees this, or this sees the caller.
	a.retired = true
	a.publishGate()
	a.retired = a.ref.InFlight() == 0 && a.ref.Abandoned.Load() == 0 // The loser of a hedge outlasts its call.
	return a.retired
}

func (a *breakerActor) describe(into *gate.Snapshot) {
	a.publishGate()
	s, recent, summary := &a.stats, a.stats.recentSum(), a.stats.summary()
	now, age := a.now-s.born, a.now-a.firstUseAt
	*into = gate.Snapshot{
		Gate: a.ref.Gate(), Since: a.since, NextProbe: a.nextProbe(), ForcedByHand: a.byHand != conf.ForceNone,
		Limit: a.tuning.Limit, Reason: a.tuning.Reason,
		Health: a.verdict.health, HealthSince: a.verdict.since, Recent: a.recentCounts(),
		Counts: s.counts, Rolling: recent.counts, PeakInFlight: recent.peak,
		Streak: a.generation.Streak.Count.Load(), Window: s.healthSum(a.policy),
		Throughput: s.calls.PerSecond(now, age), FailedThroughput: s.failedCalls.PerSecond(now, age),
		BatchSizes: s.batchSizes(), Transitions: a.transitions, History: slices.Clone(a.history),
	}
	if a.force() != conf.ForceNone {
		into.ForcedSince = a.forcedAt
	}
	if a.force() == conf.ForceOpen {
		into.HealthSince = into.ForcedSince
	}
	into.IncidentEnd = a.lastIncidentEnd()
	if a.policy.Latency {
		into.Latency, into.LatencyTotal = summary.latency, s.cumulative
	}
	if a.tickAt == 0 {
		s.cached = nil // so that being watched makes an idle breaker no larger
	}
}
