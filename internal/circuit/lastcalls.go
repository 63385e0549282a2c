package circuit

import (
	"slices"

	"github.com/breakerpanel/breakerpanel/conf"
)

// BadCall is a call that failed, was slow, or both.
type BadCall struct {
	// Successes is the breaker's count of successes as the call ended, which gives its
	// place among them. A success therefore needs no record of its own.
	Successes uint64
	// Cancelled is set for a slow call that its caller gave up on.
	Failed, Slow, Cancelled bool
}

// LastCalls is a window of a fixed number of calls. It holds only the bad ones.
type LastCalls struct {
	// successes is the breaker's count of them so far, and calls is how many have entered the window.
	successes, calls uint64
	// The first of bad, so many as gone says, have left the window.
	bad  []numberedCall
	gone int
	// sum adds up the rest, but for Calls.
	sum Health
}

type numberedCall struct {
	number uint64
	Health
}

// NewLastCalls returns an empty window for a breaker that has had so many successes.
func NewLastCalls(successes uint64) LastCalls { return LastCalls{successes: successes} }

// Add takes in the latest bad calls, and the successes up to the given count, in the order
// in which they ended. It stops at the first that breaks a rate rule, and names the rule.
func (w *LastCalls) Add(bad []BadCall, successes uint64, s *conf.Settings) Cause {
	for _, c := range bad {
		own := oneIf(!c.Failed && !c.Cancelled) // A slow success has counted itself.
		if cause := w.addSuccesses(max(c.Successes, own)-own, s); cause != "" {
			return cause
		}
		h := Health{Failures: oneIf(c.Failed), Slow: oneIf(c.Slow), SlowCancelled: oneIf(c.Cancelled)}
		w.bad = append(w.bad, numberedCall{w.calls, h})
		w.sum.Add(h)
		w.successes += own
		w.advance(1, s)
		if cause := w.Health(s).Tripped(s); cause != "" {
			return cause
		}
	}
	return w.addSuccesses(successes, s)
}

func (w *LastCalls) addSuccesses(upTo uint64, s *conf.Settings) Cause {
	if upTo <= w.successes {
		return ""
	}
	w.advance(upTo-w.successes, s)
	w.successes = upTo
	return w.Health(s).Tripped(s)
}

// advance counts new calls, and drops those that they push out.
func (w *LastCalls) advance(calls uint64, s *conf.Settings) {
	w.calls += calls
	for ; w.gone < len(w.bad) && w.calls-w.bad[w.gone].number > uint64(s.WindowCalls); w.gone++ {
		old := &w.bad[w.gone]
		w.sum.Failures -= old.Failures
		w.sum.Slow -= old.Slow
		w.sum.SlowCancelled -= old.SlowCancelled
	}
	if w.gone > len(w.bad)/2 {
		w.bad, w.gone = slices.Delete(w.bad, 0, w.gone), 0
	}
}

// Health sums up the window.
func (w *LastCalls) Health(s *conf.Settings) Health {
	h := w.sum
	h.Calls = min(w.calls, uint64(s.WindowCalls)) - h.SlowCancelled
	return h
}

func oneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
