package gate

import (
	"sync"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// BadCalls holds the failed and slow calls that the actor has yet to drain, in order.
type BadCalls struct {
	mu    sync.Mutex // protects calls
	calls []circuit.BadCall
	// drained belongs to the actor, which swaps the two so that callers seldom allocate.
	drained []circuit.BadCall
}

// Add notes a call that is already in the counters.
func (b *BadCalls) Add(c circuit.BadCall, counters *metrics.Counters) {
	c.Successes = counters.Sum(metrics.Of(outcome.Success))
	b.mu.Lock()
	b.calls = append(b.calls, c)
	b.mu.Unlock()
}

// Drain returns the calls, in a slice that is valid until the next Drain.
func (b *BadCalls) Drain() []circuit.BadCall {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drained, b.calls = b.calls, b.drained[:0]
	return b.drained
}
