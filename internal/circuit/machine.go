package circuit

import (
	"math"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
)

// Moment is all that the machine knows of the world.
type Moment struct {
	Now      time.Duration
	Chance   float64 // in [0, 1)
	Settings *conf.Settings
	// Took is how long the failure that has just come took, if that is known.
	Took time.Duration
	// Usual is the dependency's latency when it is healthy, or 0.
	Usual time.Duration
	// Slow is set if the probe that has just ended was slow.
	Slow bool
}

// Machine starts closed. Methods that can move it return the cause if they did.
type Machine struct {
	state    State
	borrowed bool  // the evidence came from other instances
	turn     bool  // set from probeAt until a probe starts
	answered bool  // a call from before the trip has succeeded since
	reopens  int32 // since it was last closed

	openedAt time.Duration
	chance   float64 // this period's share of the jitter

	// Under reset-timeout = auto the circuit stays open while it probes. probeAt is
	// when the next probe may start, and leastGap the shortest time between two.
	failingSince, probeAt, leastGap time.Duration
	// Until batchUntil, every call may be a probe.
	batchUntil time.Duration

	probes    []probe
	lastProbe ProbeID
	successes int32
	// reported are the probes of this half-open period that have given a verdict.
	reported Health
}

// mostProbes is how many unanswered probes an open circuit remembers.
const mostProbes = 256

// shortestGap is the least time between two probes under reset-timeout = auto.
const shortestGap = 20 * time.Millisecond

// ProbeID names a probe. It is never 0.
type ProbeID uint32

type probe struct {
	id  ProbeID
	due time.Duration
}

// State is the machine's state.
func (m *Machine) State() State { return m.state }

// Open opens it. If it is open already, the wait stands.
func (m *Machine) Open(at Moment, why Cause) Cause {
	if m.state == Open {
		return ""
	}
	if m.state == HalfOpen {
		m.reopens++
	}
	m.state, m.openedAt, m.chance, m.borrowed = Open, at.Now, at.Chance, why == CauseFleet
	m.failingSince, m.batchUntil, m.turn, m.answered = at.Now-at.Took, 0, false, false
	// Slow failures may come from a backlog, which the probes of many instances could keep from draining.
	m.leastGap = min(at.Took, max(250*time.Millisecond, 4*at.Usual))
	m.probeAt = at.Now + m.gap(at.Now)
	m.DropProbes()
	return why
}

// Close closes it and starts the backoff afresh.
func (m *Machine) Close(why Cause) Cause {
	m.state, m.reopens = Closed, 0
	m.DropProbes()
	return why
}

// Due is when time alone will move it. It follows from the settings each time,
// so a reload acts on a circuit that is open already.
func (m *Machine) Due(s *conf.Settings) time.Duration {
	switch {
	case m.state == Open && m.turn && s.ResetTimeout == conf.Auto:
		return clock.Never
	case m.state == Open:
		return m.ProbeAt(s)
	}
	due := clock.Never
	for _, p := range m.probes {
		due = min(due, p.due)
	}
	return due
}

// ProbeAt is when an open circuit lets its next probe in.
func (m *Machine) ProbeAt(s *conf.Settings) time.Duration {
	if s.ResetTimeout == conf.Auto {
		return m.probeAt
	}
	return clock.Add(m.openedAt, m.period(s))
}

// gap is the time between probes under reset-timeout = auto. As a share of the
// outage so far, it is also the share by which the outage can be prolonged.
func (m *Machine) gap(now time.Duration) time.Duration {
	const share, longest = .03, 5 * time.Second
	return min(max(time.Duration(share*float64(now-m.failingSince)), shortestGap, m.leastGap), longest)
}

// Advance lets time pass.
func (m *Machine) Advance(at Moment) Cause {
	switch {
	case at.Now < m.Due(at.Settings):
		return ""
	case m.state == Open && at.Settings.ResetTimeout == conf.Auto:
		m.turn = true
		return ""
	case m.state == Open:
		m.DropProbes()
		m.state = HalfOpen
		return CauseResetTimeout
	}
	return m.Open(at, CauseProbeTimeout)
}

// WantsProbe reports whether a call would be let in as a probe.
func (m *Machine) WantsProbe(s *conf.Settings) bool {
	if m.state == HalfOpen && s.HalfOpenRule == conf.HalfOpenByRate {
		// With none running one is always wanted, since a reload may have lowered their number.
		return len(m.probes) == 0 || len(m.probes)+int(m.reported.Calls) < s.HalfOpenProbes
	}
	return m.state == HalfOpen && len(m.probes) < s.HalfOpenProbes || m.state == Open && m.turn && s.ResetTimeout == conf.Auto
}

// Probing reports whether a probe may be running.
func (m *Machine) Probing() bool { return m.state == HalfOpen || len(m.probes) > 0 }

// StartProbe admits a probe whose call has the given timeout, or returns 0.
func (m *Machine) StartProbe(at Moment, callTimeout time.Duration) ProbeID {
	if !m.WantsProbe(at.Settings) {
		return 0
	}
	if m.state == Open { // This probe does not wait for those before it.
		m.takeTurn(at.Now)
		m.probes = m.probes[max(len(m.probes)-mostProbes, 0):]
	}
	lease := at.Settings.ResetTimeout
	if lease == conf.Auto {
		lease = conf.AutoTimeout
	}
	switch {
	case at.Settings.ProbeTimeout > 0:
		lease = at.Settings.ProbeTimeout
	case callTimeout > 0:
		// The call's own timeout reports first, unless it has been lifted.
		lease = clock.Add(callTimeout, callTimeout/100+10*time.Millisecond)
	}
	m.lastProbe = max(m.lastProbe+1, 1)
	m.probes = append(m.probes, probe{m.lastProbe, clock.Add(at.Now, lease)})
	return m.lastProbe
}

// takeTurn sets the time of an open circuit's next probe. If no call has come for a
// while, the evidence of the outage is old, so a whole batch of calls may be probes.
func (m *Machine) takeTurn(now time.Duration) {
	const idle, batch = 2 * time.Second, 250 * time.Millisecond
	if now-m.probeAt > idle {
		m.batchUntil = now + batch
	}
	m.probeAt, m.turn = now+m.gap(now), now < m.batchUntil && len(m.probes) < mostProbes-1
}

// LateSuccess notes a success that ended at a time, and took so long. If the circuit had opened
// on slow failures while that call waited, the dependency may only have paused. Calls are then
// all probes until the first of them should have been answered.
func (m *Machine) LateSuccess(end, took, usual time.Duration) {
	if m.state == Open && !m.answered && m.leastGap > max(shortestGap, usual) && end > m.openedAt && end-took < m.openedAt {
		m.answered, m.turn, m.batchUntil = true, true, end+usual
	}
}

// EndProbe frees a probe's slot, and reports whether it still had one.
func (m *Machine) EndProbe(id ProbeID) bool {
	before := len(m.probes)
	m.probes = slices.DeleteFunc(m.probes, func(p probe) bool { return p.id == id })
	return len(m.probes) < before
}

// ReturnTurn lets an open circuit's next probe in without waiting.
func (m *Machine) ReturnTurn() { m.turn = m.state == Open }

// Probed takes the verdict of a probe.
func (m *Machine) Probed(at Moment, healthy bool) Cause {
	if m.state == Closed {
		return ""
	}
	if m.state == HalfOpen && at.Settings.HalfOpenRule == conf.HalfOpenByRate {
		return m.judgeByRate(at, healthy)
	}
	if !healthy {
		if m.successes = 0; at.Now < m.batchUntil {
			m.batchUntil, m.turn = at.Now, false
		}
		return m.Open(at, CauseProbeFailed)
	}
	if m.successes++; int(m.successes) < at.Settings.SuccessThreshold {
		return ""
	}
	return m.Close(CauseProbeSucceeded)
}

// judgeByRate waits for enough probes, and then applies the rate rules to them.
func (m *Machine) judgeByRate(at Moment, healthy bool) Cause {
	m.reported.Add(Health{Calls: 1, Failures: oneIf(!healthy), Slow: oneIf(at.Slow)})
	s := at.Settings
	if m.reported.Calls < uint64(min(s.HalfOpenProbes, s.MinimumCalls)) {
		return ""
	}
	failures, slow := m.reported.rules(s)
	if failures.reached() || slow.reached() || s.FailureRate == 0 && m.reported.Failures > 0 {
		return m.Open(at, CauseProbeFailed)
	}
	return m.Close(CauseProbeSucceeded)
}

// DropProbes forgets the probes under way and what earlier ones found.
func (m *Machine) DropProbes() { m.probes, m.successes, m.reported = nil, 0, Health{} }

func (m *Machine) period(s *conf.Settings) time.Duration {
	if m.borrowed { // The jitter keeps the instances from all probing at once.
		return clock.Add(s.ResetTimeout, time.Duration(m.chance*float64(s.ResetTimeout/2)))
	}
	if m.reopens == 0 {
		return s.ResetTimeout
	}
	limit := clock.Never
	if s.MaxResetTimeout > 0 {
		limit = max(s.MaxResetTimeout, s.ResetTimeout)
	}
	growth := math.Pow(s.ExponentialBackoff, float64(m.reopens))
	period := float64(s.ResetTimeout) * growth * (1 + m.chance*s.RandomFactor)
	if period >= float64(limit) {
		return limit
	}
	return time.Duration(period)
}
