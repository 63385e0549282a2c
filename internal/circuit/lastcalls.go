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
	// bad[gone:] are the bad calls that are still in the window, oldest first.
	bad  []numberedCall
	gone int
	// sum adds those up. Its Calls is not used.
	sum Health
}

type numberedCall struct {
	number                  uint64
	failed, slow, cancelled bool
}

// NewLastCalls returns an empty window for a breaker that has had so many successes.
func NewLastCalls(successes uint64) LastCalls { return LastCalls{successes: successes} }

// AddBad adds a bad call, after the successes that came before it. It names the rule that
// is now broken, if any. reached is also set if a rate lacks only minimum-calls to break its rule.
func (w *LastCalls) AddBad(c BadCall, s *conf.Settings) (broken Cause, reached bool) {
	own := oneIf(!c.Failed && !c.Cancelled) // A slow success has counted itself.
	if broken = w.AddSuccesses(max(c.Successes, own)-own, s); broken != "" {
		return broken, true
	}
	w.bad = append(w.bad, numberedCall{w.calls, c.Failed, c.Slow, c.Cancelled})
	w.sum.Add(Health{Failures: oneIf(c.Failed), Slow: oneIf(c.Slow), SlowCancelled: oneIf(c.Cancelled)})
	w.successes += own
	w.advance(1, s)
	h := w.Health(s)
	if failures, slow := h.rules(s); !failures.reached() && !slow.reached() {
		return "", false
	}
	return h.Tripped(s), true
}

// AddSuccesses adds successes until the breaker's count of them is upTo, and names the
// rule that is now broken, if any. Successes can break one by reaching minimum-calls.
func (w *LastCalls) AddSuccesses(upTo uint64, s *conf.Settings) Cause {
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
		w.sum.Failures -= oneIf(old.failed)
		w.sum.Slow -= oneIf(old.slow)
		w.sum.SlowCancelled -= oneIf(old.cancelled)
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
