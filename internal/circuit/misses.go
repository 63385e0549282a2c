package circuit

import "time"

const (
	// EnoughTime stands in for the time that successes take, until there are some.
	EnoughTime = 100 * time.Millisecond
	// silenceToOpen is how long callers must miss their deadlines, with no success
	// among them, before even short deadlines count.
	silenceToOpen = 5 * time.Second
	// silenceToReopen is the same for probes. It gives a caller with more time the
	// chance to be the probe.
	silenceToReopen = time.Second
)

// Miss is a call that ran out of time before its whole timeout had passed,
// because of its caller's deadline or of a wait in our own queue.
type Miss struct {
	Now, Had time.Duration
	// Cancelled is set if its caller cancelled it, which may have had any reason.
	Cancelled bool
	State     State
	// Successes counts all of the breaker's successes.
	Successes uint64
	// Median and P99 are the latency of recent successes, if Known.
	Known       bool
	Median, P99 time.Duration
}

// Misses follows a run of misses with no success between them.
type Misses struct {
	since     time.Duration
	successes uint64
}

// Blame reports whether a miss counts as a timeout. An impatient caller must not
// open the circuit on a dependency that is serving the others, and yet a hung
// dependency must open it even if all its callers are impatient.
func (r *Misses) Blame(m Miss) bool {
	switch {
	case m.Cancelled && m.State == Closed && (!m.Known || m.Had < 3*m.P99):
		return false
	case !m.Cancelled && (m.Known && m.Had > m.P99 || !m.Known && m.Had > EnoughTime):
		return true
	case m.Known && m.Had <= m.Median:
		return false
	case r.since == 0 || r.successes != m.Successes:
		r.since, r.successes = m.Now, m.Successes
	}
	if m.State == Closed {
		return m.Now-r.since >= silenceToOpen
	}
	return m.Now-r.since >= silenceToReopen
}
