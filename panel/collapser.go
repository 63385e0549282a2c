package panel

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Collapser turns calls for single keys into batches. Those that arrive within
// batch-delay of the first become one call through the breaker, which leaves at
// once on reaching batch-size.
type Collapser[K comparable, V any] struct {
	breaker    *Breaker
	fetch      func(context.Context, []K) (map[K]V, error)
	fallback   func(ctx context.Context, keys []K, cause error) (map[K]V, error)
	perRequest bool
	process    batcher[K, V]
}

// NewCollapser returns a collapser whose batches are shared by the whole
// process. fetch gets each key once, in order of arrival, under a context with
// no caller's values, which ends when all of the batch's callers have left.
func NewCollapser[K comparable, V any](b *Breaker, fetch func(ctx context.Context, keys []K) (map[K]V, error)) *Collapser[K, V] {
	return &Collapser[K, V]{breaker: b, fetch: fetch}
}

// NewRequestCollapser is [NewCollapser] with batches for each request scope,
// and the first caller's values in fetch's context. Outside a scope each key
// goes alone, at once.
func NewRequestCollapser[K comparable, V any](b *Breaker, fetch func(ctx context.Context, keys []K) (map[K]V, error)) *Collapser[K, V] {
	return &Collapser[K, V]{breaker: b, fetch: fetch, perRequest: true}
}

// WithFallback returns a collapser like c whose batches have a fallback, as in
// [CallWithFallback].
func (c *Collapser[K, V]) WithFallback(fallback func(ctx context.Context, keys []K, cause error) (map[K]V, error)) *Collapser[K, V] {
	return &Collapser[K, V]{breaker: c.breaker, fetch: c.fetch, fallback: fallback, perRequest: c.perRequest}
}

// batcher holds the batch that is being filled.
type batcher[K comparable, V any] struct {
	mu   sync.Mutex
	open *batch[K, V]
}

type batch[K comparable, V any] struct {
	flight[map[K]V]
	// Guarded by the batcher's lock.
	keys    []K
	callers map[K]int
	claimed map[K]bool // answers that can be read only once
	stop    func() bool
}

// Get returns the answer for one key. If the batch has none for it, the error is
// the batch's, or else [ErrNoAnswer].
func (c *Collapser[K, V]) Get(ctx context.Context, key K) (value V, err error) {
	for {
		if err := ctx.Err(); err != nil {
			return value, err
		}
		br, bt, err := c.join(ctx, key)
		if err != nil {
			return value, err
		}
		if err := bt.wait(ctx); err != nil {
			br.withdraw(bt, key)
			return value, err
		}
		answer, ok := bt.value[key]
		switch {
		case !ok && bt.err != nil:
			return value, bt.err
		case !ok:
			return value, ErrNoAnswer
		case !readOnce(answer) || br.claim(bt, key):
			return answer, nil
		}
	}
}

func (c *Collapser[K, V]) join(ctx context.Context, key K) (*batcher[K, V], *batch[K, V], error) {
	actor, err := c.breaker.live()
	if err != nil {
		return nil, nil, err
	}
	policy := actor.Gate().Policy
	br, values, size := &c.process, context.Background(), policy.BatchSize
	if c.perRequest {
		values = ctx
		if br = c.batcherOf(ctx); br == nil {
			br, size = new(batcher[K, V]), 1
		}
	}

	br.mu.Lock()
	defer br.mu.Unlock()
	bt := br.open
	if bt == nil || !bt.join() {
		bt = &batch[K, V]{callers: map[K]int{}}
		bt.begin(values, c.breaker, true)
		bt.collapsed = true
		br.open = bt
	}
	if _, known := bt.callers[key]; !known {
		bt.keys = append(bt.keys, key)
	}
	bt.callers[key]++
	switch {
	case size > 0 && len(bt.keys) >= size:
		br.open = nil
		if bt.stop == nil || bt.stop() {
			go c.send(br, bt)
		}
	case bt.stop == nil:
		bt.stop = c.sendAfter(policy.BatchDelay, br, bt)
	}
	return br, bt, nil
}

// sendAfter sends the batch after the delay, or when the panel closes: its
// callers are then told so at once.
func (c *Collapser[K, V]) sendAfter(delay time.Duration, br *batcher[K, V], bt *batch[K, V]) (stop func() bool) {
	timer := time.AfterFunc(delay, func() { c.send(br, bt) })
	onClose := context.AfterFunc(c.breaker.panel.life, func() {
		if timer.Stop() {
			c.send(br, bt)
		}
	})
	return func() bool {
		onClose()
		return timer.Stop()
	}
}

func (c *Collapser[K, V]) batcherOf(ctx context.Context) *batcher[K, V] {
	s := scopeOf(ctx)
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	br, ok := s.shared[c].(*batcher[K, V])
	if !ok {
		br = new(batcher[K, V])
		s.put(c, br)
	}
	return br
}

func (c *Collapser[K, V]) send(br *batcher[K, V], bt *batch[K, V]) {
	keys, requests := br.seal(bt)
	if len(keys) == 0 {
		close(bt.done)
		return
	}
	if actor, err := c.breaker.live(); err == nil && actor.Gate().Policy.Enabled {
		actor.CountBatch(len(keys), requests)
	}
	var fallback fallbackFunc[map[K]V]
	if c.fallback != nil {
		fallback = func(ctx context.Context, cause error) (map[K]V, error) {
			return c.fallback(ctx, slices.Clone(keys), cause)
		}
	}
	// Each gets a copy of the keys: an abandoned fetch may still be using its own.
	fetch := func(ctx context.Context) (map[K]V, error) { return c.fetch(ctx, slices.Clone(keys)) }
	deserted := bt.fly(work[map[K]V]{call: fetch}, fallback)
	for _, key := range br.unwanted(bt, keys, deserted) {
		discard(c.breaker, bt.value[key])
	}
}

// seal closes a batch to newcomers, and returns the keys that are still wanted.
func (br *batcher[K, V]) seal(bt *batch[K, V]) (keys []K, requests int) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.open == bt {
		br.open = nil
	}
	if bt.stop != nil {
		bt.stop()
	}
	return slices.DeleteFunc(bt.keys, func(key K) bool {
		requests += bt.callers[key]
		return bt.callers[key] == 0
	}), requests
}

// unwanted returns the keys whose callers left after the batch was sent.
func (br *batcher[K, V]) unwanted(bt *batch[K, V], keys []K, all bool) []K {
	br.mu.Lock()
	defer br.mu.Unlock()
	if all {
		return keys
	}
	var gone []K
	for _, key := range keys {
		if bt.callers[key] == 0 {
			gone = append(gone, key)
		}
	}
	return gone
}

func (br *batcher[K, V]) withdraw(bt *batch[K, V], key K) {
	br.mu.Lock()
	defer br.mu.Unlock()
	bt.callers[key]--
}

func (br *batcher[K, V]) claim(bt *batch[K, V], key K) bool {
	br.mu.Lock()
	defer br.mu.Unlock()
	if bt.claimed[key] {
		return false
	}
	if bt.claimed == nil {
		bt.claimed = map[K]bool{}
	}
	bt.claimed[key] = true
	return true
}
