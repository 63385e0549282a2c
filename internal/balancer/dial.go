package balancer

import "time"

// A machine that has gone away refuses nothing, so a dial to it hangs. This file
// says when to stop waiting for such a dial and try another backend.

const (
	// A dial or a TLS handshake may take twice as long as a call to the other backends
	// does, within these bounds, or firstPatience while that time is not known.
	leastPatience, firstPatience, mostPatience = 300 * time.Millisecond, 500 * time.Millisecond, time.Second
	// Handshakes that come in a burst wait for each other, so each call in flight adds to that time.
	patiencePerCall = 10 * time.Millisecond
	// justAnswered is how long a backend is taken to be reachable after an answer.
	justAnswered = 10 * time.Millisecond
)

// MayHangInDial reports whether the attempt's dial is worth watching. That takes a context
// of its own, which a busy client is spared for as long as the backend keeps answering.
func (a *Attempt) MayHangInDial() bool {
	return !a.backend.answeredSince(a.start-justAnswered) && len(a.pool.table.Load().rows) > 1
}

// DialPatience is how long a dial or a handshake may take. It doubles with each backend
// that the call has tried, in case it is the client's own network that is slow.
func (a *Attempt) DialPatience() time.Duration {
	const mostDoublings = 4
	patience := firstPatience
	if usual := a.backend.othersLatency(); usual > 0 {
		patience = min(max(harmlessSlowness*usual, leastPatience), mostPatience)
	}
	return patience<<min(a.visit, mostDoublings) + patiencePerCall*time.Duration(a.backend.inFlight.Load()-1)
}

// IsBetterOffElsewhere reports whether the backend has been silent for all of DialPatience,
// while one that the call may still try has answered or is idle. If all are silent with calls
// in flight, more connections would only add to the load.
func (a *Attempt) IsBetterOffElsewhere() bool {
	since := a.pool.clock.Now() - a.DialPatience()
	if a.start > since || a.backend.answeredSince(since) {
		return false
	}
	r, rows := a.route, a.pool.table.Load().rows
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range rows {
		if other := &rows[i]; other.penalty(r.visits) == 0 && (other.inFlight.Load() == 0 || other.answeredSince(since)) {
			return len(r.visits) < mostRefusals
		}
	}
	return false
}
