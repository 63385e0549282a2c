package gate

import (
	"sync"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// CallWindow is a window of the last so many calls. Callers add their failed and slow
// calls to it, since the order matters. An allowance would not do: near the threshold
// it is so small that nearly every failure would have to ask the actor.
type CallWindow struct {
	mu    sync.Mutex // protects the rest
	calls circuit.LastCalls
	// broken is the first rule that was broken. From then on the window stays as it
	// is, so that later successes cannot hide the trip from the actor.
	broken circuit.Cause
}

// NewCallWindow returns an empty window for a breaker that has had so many successes.
func NewCallWindow(successes uint64) *CallWindow {
	return &CallWindow{calls: circuit.NewLastCalls(successes)}
}

// Add notes a call that is already in the counters, and reports whether the actor must
// check the circuit.
func (w *CallWindow) Add(c circuit.BadCall, counters *metrics.Counters, s *conf.Settings) (ask bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken != "" {
		return true
	}
	c.Successes = counters.Sum(metrics.Of(outcome.Success))
	w.broken, ask = w.calls.AddBad(c, s)
	return ask
}

// Tripped brings the window up to the given count of successes, and names the rate rule
// that it has broken, if any.
func (w *CallWindow) Tripped(successes uint64, s *conf.Settings) circuit.Cause {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == "" {
		w.broken = w.calls.AddSuccesses(successes, s)
	}
	return w.broken
}

// Health sums up the window.
func (w *CallWindow) Health(s *conf.Settings) circuit.Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls.Health(s)
}
