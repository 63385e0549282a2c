package limit

import (
	"fmt"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

func init() {
	kinds = append(kinds, kind{
		wanted: func(s *conf.Settings) bool { return s.MaxConcurrentCalls > 0 },
		build:  func() Limiter { return new(bulkhead) },
	})
}

var (
	bulkheadFull = &Refusal{"bulkhead-full", outcome.ErrBulkheadFull}
	queueTimeout = &Refusal{"queue-timeout", fmt.Errorf("%w in the queue: %w", outcome.ErrTimeout, outcome.ErrBulkheadFull)}
)

// bulkhead is a fixed max-concurrent-calls, with a queue of max-queued-calls.
type bulkhead struct {
	semaphore
	maxQueued atomic.Int64
}

func (b *bulkhead) Configure(s *conf.Settings) {
	if s == nil {
		b.resize(unlimited)
		return
	}
	b.maxQueued.Store(int64(s.MaxQueuedCalls))
	b.resize(s.MaxConcurrentCalls)
}

func (b *bulkhead) Enqueue(r Request) (*Waiter, *Refusal) {
	if maxQueued := int(b.maxQueued.Load()); maxQueued > 0 {
		if w := (&Waiter{MaxWait: r.TimeLeft, Expired: queueTimeout}); b.join(w, maxQueued) {
			return w, nil
		}
	}
	return nil, bulkheadFull
}
