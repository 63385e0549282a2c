package limit

import (
	"fmt"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

func init() {
	kinds = append(kinds, kind{
		wanted: func(s *conf.Settings) (bool, string) { return s.MaxConcurrentCalls > 0, s.Pool },
		build:  func() Limiter { return new(bulkhead) },
	})
}

var (
	bulkheadFull = &Refusal{
		newReason("bulkhead-full", func(s *conf.Settings, _ int) bool { return s.MaxConcurrentCalls > 0 }),
		outcome.Shed, outcome.ErrBulkheadFull,
	}
	queueTimeout = &Refusal{
		newReason("queue-timeout", func(_ *conf.Settings, limit int) bool { return limit > 0 }),
		outcome.Shed, fmt.Errorf("%w in the queue: %w", outcome.ErrTimeout, outcome.ErrBulkheadFull),
	}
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
	room, maxWait := int(b.maxQueued.Load()), r.TimeLeft
	switch {
	case room > 0:
	case r.MaxWait > 0:
		room = mostQueued
	case b.runningBelow(r.Priority) == 0:
		return nil, bulkheadFull
	default:
		maxWait = min(maxWait, conf.AutoTimeout) // Nobody has asked for a queue.
	}
	if w, _ := b.join(r, maxWait, room, bulkheadFull); w != nil {
		return w, nil
	}
	return nil, bulkheadFull
}
