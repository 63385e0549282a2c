package panel_test

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// model is a breaker as docs/behaviour.md describes it, in plain sequential
// code: no goroutines, no counters to drain, a list where the product has a window.
type model struct {
	s   conf.Settings
	now time.Duration

	circuit    panel.State // what the evidence says
	shown      panel.State
	byHand     panel.Force
	generation int
	streak     int
	window     []evidence
	successes  []evidence
	openedAt   time.Duration
	reopens    int
	probes     []*modelCall
	goodProbes int
	reported   []evidence // the probes that a rate is to judge

	running, queue []*modelCall
	// tokens is what the rate limit had at tokensAt.
	tokens   float64
	tokensAt time.Duration
	totals   panel.Totals
	// missingSince is when callers began to miss their deadlines, if none has succeeded since.
	missingSince time.Duration
	// ran and retried are the times of the calls that ran, and of the retries that the budget paid for.
	ran, retried []time.Duration
	retries      uint64
	events       []transition
	// unsure is set if the answer hangs on the 2% by which a percentile may be off.
	unsure bool
}

type evidence struct {
	at, took                  time.Duration
	failed, slow, onlyForSlow bool
}

type transition struct {
	From, To panel.State
	Cause    panel.Cause
	At       time.Duration
}

type modelCall struct {
	plan                       callPlan
	s                          conf.Settings
	start, began, attemptBegan time.Duration
	attempt                    int
	generation                 int // -1 unless it came through a closed circuit
	probeDue                   time.Duration
	outcome                    panel.Outcome
	wasProbe, over, overRate   bool
	waitsUntil                 time.Duration
}

const never = time.Duration(1<<63 - 1)

func (m *model) force() panel.Force {
	if m.byHand != panel.ForceNone {
		return m.byHand
	}
	return m.s.Force
}

func (m *model) show(cause panel.Cause) {
	to := m.circuit
	if m.force() == panel.ForceOpen {
		to, m.probes, m.goodProbes, m.reported = panel.Open, nil, 0, nil
	}
	if to != m.shown {
		m.events = append(m.events, transition{m.shown, to, cause, m.now})
		m.shown, m.streak, m.missingSince = to, 0, 0
		m.generation++
		if to == panel.Closed {
			m.window = nil
		}
	}
}

func (m *model) move(to panel.State, cause panel.Cause) {
	switch {
	case to == panel.Closed:
		m.reopens = 0
	case to == panel.Open && m.circuit == panel.Open:
		return
	case to == panel.Open:
		if m.openedAt = m.now; m.circuit == panel.HalfOpen {
			m.reopens++
		}
	}
	m.circuit, m.probes, m.goodProbes, m.reported = to, nil, 0, nil
	m.show(cause)
}

func (m *model) halfOpensAt() time.Duration {
	if m.circuit != panel.Open || m.force() == panel.ForceOpen {
		return never
	}
	period := m.s.ResetTimeout
	for range m.reopens {
		period = min(period*time.Duration(m.s.ExponentialBackoff), m.s.MaxResetTimeout)
	}
	return m.openedAt + period
}

// changeForce applies a change that may alter the force in effect.
func (m *model) changeForce(change func(), announce bool) {
	before := m.force()
	change()
	if !announce && m.force() == before {
		return
	}
	if m.halfOpensAt() <= m.now {
		m.circuit = panel.HalfOpen
	}
	named := m.force()
	if announce {
		named = m.byHand
	}
	m.show(map[panel.Force]panel.Cause{
		panel.ForceOpen: panel.CauseForceOpen, panel.ForceClosed: panel.CauseForceClosed, panel.ForceNone: panel.CauseRelease,
	}[named])
}

func (m *model) reload(s conf.Settings) {
	if s.WindowCalls != m.s.WindowCalls {
		m.window = nil
	}
	m.take(0)
	m.changeForce(func() { m.s = s }, false)
}

func (m *model) weigh(e evidence) {
	e.at = m.now
	m.window = append(m.window, e)
	if e.failed {
		m.streak++
	} else if !e.onlyForSlow {
		m.streak = 0
	}
	window := slices.DeleteFunc(slices.Clone(m.window), func(e evidence) bool { return e.at/time.Second <= m.now/time.Second-10 })
	if m.s.WindowCalls > 0 {
		window = m.window[max(len(m.window)-m.s.WindowCalls, 0):]
	}
	if cause := m.brokenRate(window, m.s.MinimumCalls); cause != "" {
		m.move(panel.Open, cause)
	} else if e.failed && m.s.MaxFailures > 0 && m.streak >= m.s.MaxFailures {
		m.move(panel.Open, panel.CauseMaxFailures)
	}
}

func (m *model) brokenRate(window []evidence, least int) panel.Cause {
	var calls, failed, slow float64
	for _, e := range window {
		calls += number(!e.onlyForSlow || m.s.WindowCalls > 0)
		failed += number(e.failed)
		slow += number(e.slow)
	}
	switch {
	case m.s.FailureRate > 0 && calls >= float64(least) && failed*100 >= m.s.FailureRate*calls:
		return panel.CauseFailureRate
	case m.s.SlowCallDuration > 0 && len(window) >= least && slow*100 >= m.s.SlowCallRate*float64(len(window)):
		return panel.CauseSlowCallRate
	}
	return ""
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (m *model) wantsProbe() bool {
	if m.s.HalfOpenRule == conf.HalfOpenByRate && len(m.probes) > 0 {
		return len(m.probes)+len(m.reported) < m.s.HalfOpenProbes
	}
	return len(m.probes) < m.s.HalfOpenProbes
}

func (m *model) probed(e evidence) {
	reopens, closes := e.failed, false
	if m.s.HalfOpenRule == conf.HalfOpenByRate {
		m.reported = append(m.reported, e)
		closes = len(m.reported) >= min(m.s.HalfOpenProbes, m.s.MinimumCalls)
		anyFailed := slices.ContainsFunc(m.reported, func(e evidence) bool { return e.failed })
		reopens = closes && (m.brokenRate(m.reported, 1) != "" || m.s.FailureRate == 0 && anyFailed)
	} else {
		m.goodProbes++
		closes = m.goodProbes >= m.s.SuccessThreshold
	}
	if reopens {
		m.move(panel.Open, panel.CauseProbeFailed)
	} else if closes {
		m.move(panel.Closed, panel.CauseProbeSucceeded)
	}
}

func (m *model) tally(o panel.Outcome) {
	*map[panel.Outcome]*uint64{
		panel.Success: &m.totals.Successes, panel.Failure: &m.totals.Failures, panel.Timeout: &m.totals.Timeouts,
		panel.Ignored: &m.totals.Ignored, panel.Rejected: &m.totals.Rejected, panel.Shed: &m.totals.Shed,
	}[o]++
	if o == panel.Success {
		m.missingSince = 0
	}
	if o != panel.Rejected && o != panel.Shed {
		m.ran = append(m.ran, m.now)
	}
}

func (m *model) tell(o panel.Outcome) {
	m.tally(o)
	switch m.shown {
	case panel.Closed:
		m.weigh(evidence{failed: o == panel.Failure})
	case panel.HalfOpen:
		m.probed(evidence{failed: o != panel.Success})
	}
}

func (m *model) count(c *modelCall, o panel.Outcome, callerLeft bool) {
	if c.outcome != 0 {
		return
	}
	c.outcome = o
	m.tally(o)
	took := m.now - c.began
	if o == panel.Success {
		m.successes = append(m.successes, evidence{at: m.now, took: took})
	}
	bad := o == panel.Failure || o == panel.Timeout
	slow := o != panel.Shed && c.s.SlowCallDuration > 0 && took > c.s.SlowCallDuration
	switch i := slices.Index(m.probes, c); {
	case i >= 0:
		if m.probes = slices.Delete(m.probes, i, i+1); bad || o == panel.Success {
			m.probed(evidence{failed: bad, slow: slow})
		}
	case c.generation != m.generation:
	case bad, o == panel.Success, o == panel.Shed && m.s.ShedIsFailure && !c.overRate:
		m.weigh(evidence{failed: o != panel.Success, slow: slow})
	case callerLeft && slow:
		m.weigh(evidence{slow: true, onlyForSlow: true})
	}
}

func (m *model) call(plan callPlan) {
	c := &modelCall{plan: plan, s: m.s, start: m.now, began: m.now, attemptBegan: m.now, generation: -1, probeDue: never}
	switch {
	case m.shown == panel.Closed:
		c.generation = m.generation
	case m.shown == panel.HalfOpen && m.wantsProbe():
		m.probes, c.wasProbe = append(m.probes, c), true
		if m.s.ProbeTimeout > 0 {
			c.probeDue = m.now + m.s.ProbeTimeout
		} else if m.s.CallTimeout == 0 {
			c.probeDue = m.now + m.s.ResetTimeout
		}
	case m.force() != panel.ForceClosed:
		m.count(c, panel.Rejected, false)
		return
	}
	switch c.overRate = !m.take(1); {
	case c.overRate:
		m.count(c, panel.Shed, false)
	case m.s.MaxConcurrentCalls == 0 || len(m.running) < m.s.MaxConcurrentCalls && len(m.queue) == 0:
		m.running = append(m.running, c)
	case !m.join(c):
		m.turnAway(c, panel.Shed)
	}
}

// take reports whether the rate limit had the tokens.
func (m *model) take(tokens float64) bool {
	if m.s.RateLimit.Calls == 0 {
		return true
	}
	m.tokens, m.tokensAt = min(m.tokens+(m.now-m.tokensAt).Seconds()*m.s.RateLimit.PerSecond(), float64(m.s.RateBurst)), m.now
	if m.unsure = m.unsure || m.tokens != tokens && math.Abs(m.tokens-tokens) < 1e-8; m.tokens < tokens {
		return false
	}
	m.tokens -= tokens
	return true
}

// turnAway counts a call that got its token but never ran.
func (m *model) turnAway(c *modelCall, o panel.Outcome) {
	m.take(-1)
	m.count(c, o, false)
}

// join reports whether a call may wait for a slot.
func (m *model) join(c *modelCall) bool {
	isLower := func(other *modelCall) bool { return other.plan.Priority < c.plan.Priority }
	room, lowerRunning := m.s.MaxQueuedCalls, 0
	for _, other := range m.running {
		lowerRunning += int(number(isLower(other)))
	}
	switch c.waitsUntil = never; {
	case m.s.MaxWait == 0, m.s.MaxWait == conf.Auto && room+lowerRunning == 0:
		return false
	case m.s.MaxWait > 0:
		room, c.waitsUntil = cmp.Or(room, math.MaxInt32), m.now+m.s.MaxWait
	case room == 0:
		c.waitsUntil = m.now + 10*time.Second
	}
	last := len(m.queue) - 1
	if len(m.queue) >= room && last >= 0 && isLower(m.queue[last]) {
		defer m.turnAway(m.queue[last], panel.Shed)
		m.queue = m.queue[:last]
	} else if len(m.queue) >= room+lowerRunning {
		return false
	}
	m.queue = append(m.queue, c)
	slices.SortStableFunc(m.queue, func(a, b *modelCall) int { return int(b.plan.Priority - a.plan.Priority) })
	return true
}

func (m *model) serveQueue() {
	for len(m.queue) > 0 && len(m.running) < m.s.MaxConcurrentCalls {
		c := m.queue[0]
		m.queue, c.began, c.attemptBegan = m.queue[1:], m.now, m.now
		had := cmp.Or(c.s.CallTimeout, never)
		if c.plan.ByDeadline && c.plan.LeavesAfter > 0 {
			had = min(had, c.plan.LeavesAfter)
		}
		switch waited := m.now - c.start; {
		case m.shown != panel.Closed && m.force() != panel.ForceClosed && (!c.wasProbe || m.shown != panel.HalfOpen):
			m.turnAway(c, panel.Rejected)
		case waited > had/10 && len(m.queue) > 0 && !m.exceeds((had-waited)/5*4, 50, 0):
			m.turnAway(c, panel.Shed)
		default:
			m.running = append(m.running, c)
		}
	}
}

func (c *modelCall) interruptedAt() (at time.Duration, byCaller bool) {
	at = never
	if c.s.CallTimeout > 0 {
		at = c.start + c.s.CallTimeout
	}
	if c.plan.LeavesAfter > 0 && c.start+c.plan.LeavesAfter < at {
		return c.start + c.plan.LeavesAfter, true
	}
	return at, false
}

func (m *model) interrupt(c *modelCall) {
	at, byCaller := c.interruptedAt()
	switch {
	case c.outcome != 0:
	case !byCaller && (c.began-c.start <= c.s.CallTimeout/10 || m.blames(at-c.began)):
		m.count(c, panel.Timeout, false)
	case byCaller && c.plan.ByDeadline && c.s.CallerDeadline == conf.CallerDeadlineFailure && m.blames(at-c.began):
		m.count(c, panel.Timeout, false)
	default:
		m.count(c, panel.Ignored, byCaller)
	}
}

// exceeds compares d with a percentile of recent successes, or with unknown if there are none.
func (m *model) exceeds(d time.Duration, percent int, unknown time.Duration) bool {
	var took []time.Duration
	for _, e := range m.successes {
		if e.at/(10*time.Second) > m.now/(10*time.Second)-6 {
			took = append(took, e.took)
		}
	}
	slices.Sort(took)
	percentile := unknown
	if len(took) > 0 {
		percentile = took[(len(took)*percent+99)/100-1]
	}
	m.unsure = m.unsure || (d-percentile).Abs() < percentile/40
	return d > percentile
}

// blames reports whether a call that had only part of its timeout counts as a timeout.
func (m *model) blames(had time.Duration) bool {
	if enough := m.exceeds(had, 99, 100*ms); enough || !m.exceeds(had, 50, 0) {
		return enough
	}
	if m.missingSince == 0 {
		m.missingSince = m.now
	}
	return m.now-m.missingSince >= map[bool]time.Duration{true: 5 * time.Second, false: time.Second}[m.shown == panel.Closed]
}

func (c *modelCall) panics() bool {
	return c.plan.Returns == "panic" && c.plan.Via != "Acquire" && c.attempt >= c.plan.FailsFirst
}

// mayRetry decides on another attempt, and pays for it.
func (m *model) mayRetry(c *modelCall) bool {
	if c.plan.Via == "Acquire" || c.panics() || c.attempt+1 >= c.s.MaxAttempts || c.generation != m.generation && m.force() != panel.ForceClosed {
		return false
	}
	if c.s.RetryBudget == 0 {
		return true
	}
	recent := func(times []time.Duration) (n float64) {
		for _, at := range times {
			n += number(at/time.Second > m.now/time.Second-10)
		}
		return n
	}
	if recent(m.retried) >= 10+recent(m.ran)*m.s.RetryBudget/100 {
		return false
	}
	m.retried = append(m.retried, m.now)
	return true
}

func (m *model) end(c *modelCall) {
	err := c.plan.err(c.attempt)
	switch at, _ := c.interruptedAt(); {
	case at <= m.now:
		m.interrupt(c)
	case err == nil, errors.Is(err, errNotFound):
		m.count(c, panel.Success, false)
	case errors.Is(err, errSkipped):
		m.count(c, panel.Ignored, false)
	case c.s.CountedErrors != nil && errors.Is(err, errDown) && !c.panics():
		m.count(c, panel.Success, false)
	case !errors.Is(err, panel.CountAsFailure) && m.mayRetry(c) && m.take(1):
		c.attempt, c.attemptBegan = c.attempt+1, m.now
		m.retries++
		return
	default:
		m.count(c, panel.Failure, false)
	}
	m.running = slices.DeleteFunc(m.running, func(other *modelCall) bool { return other == c })
	m.serveQueue()
}

// runUntil does all that falls due, in order.
func (m *model) runUntil(until time.Duration) {
	for {
		due, act := m.halfOpensAt(), func() { m.move(panel.HalfOpen, panel.CauseResetTimeout) }
		consider := func(at time.Duration, f func()) {
			if at < due {
				due, act = at, f
			}
		}
		for _, c := range m.probes {
			consider(c.probeDue, func() { m.move(panel.Open, panel.CauseProbeTimeout) })
		}
		for i, c := range m.queue {
			if m.shown != panel.Closed && m.force() != panel.ForceClosed && (!c.wasProbe || m.shown != panel.HalfOpen) {
				consider(m.now, func() {
					m.queue = slices.Delete(m.queue, i, i+1)
					m.turnAway(c, panel.Rejected)
				})
			}
			at, byCaller := c.interruptedAt()
			consider(min(at, c.waitsUntil), func() {
				m.queue = slices.Delete(m.queue, i, i+1)
				m.turnAway(c, map[bool]panel.Outcome{true: panel.Ignored, false: panel.Shed}[byCaller && at < c.waitsUntil])
			})
		}
		for _, c := range m.running {
			at, _ := c.interruptedAt()
			if c.plan.Heeds {
				consider(at, func() { m.end(c) })
			}
			// Without a context of its own, a call is judged only when it ends.
			watched := c.s.CallTimeout > 0 || c.wasProbe
			if watched && !c.over {
				consider(at, func() { c.over = true; m.interrupt(c) })
			}
			consider(c.attemptBegan+c.plan.Takes, func() { m.end(c) })
		}
		if due > until {
			m.now = until
			return
		}
		m.now = max(m.now, due)
		act()
	}
}
