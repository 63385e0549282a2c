package panel

import (
	"cmp"
	"context"
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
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

// Get returns the answer for one key. If the batch has none for it, the error is
// the batch's, or else [ErrNoAnswer].
func (c *Collapser[K, V]) Get(ctx context.Context, key K) (V, error) {
	if br, policy := c.batcherFor(ctx); br != nil {
		bt := br.join(ctx, c, policy, key)
		defer bt.depart(c.breaker)
		if !bt.wait(ctx, bt.done, func() { bt.withdraw(key) }) {
			_, fallback := c.functions([]K{key})
			found, err := leftEarly(ctx, c.breaker, fallback)
			return found.get(key, err)
		}
		// A caller that has given up may have taken its key out of the batch.
		if answer, err := bt.value.get(key, cmp.Or(bt.err, ctx.Err())); !call.ReadOnce(&c.breaker.handle, answer) || bt.claim(key) {
			return answer, err
		}
	}
	fetch, fallback := c.functions([]K{key})
	found, err := CallWithFallback(ctx, c.breaker, fetch, fallback)
	return found.get(key, err)
}

// batcherFor returns nil if the call is to go alone.
func (c *Collapser[K, V]) batcherFor(ctx context.Context) (*batcher[K, V], *gate.Policy) {
	ref, err := c.breaker.handle.Live()
	if err != nil || ctx.Err() != nil {
		return nil, nil
	}
	g := ref.Gate()
	if !c.perRequest {
		if call.Nested(ctx, g) { // A batch of others' would wait for this caller's own slot.
			return nil, nil
		}
		return &c.process, g.Policy
	}
	s := scopeOf(ctx)
	if s == nil {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	br, ok := s.shared[c].(*batcher[K, V])
	if !ok {
		br = new(batcher[K, V])
		s.put(c, br)
	}
	return br, g.Policy
}

// functions gives each run a copy of the keys: an abandoned one may still be using its own.
func (c *Collapser[K, V]) functions(keys []K) (fetch func(context.Context) (answers[K, V], error), fallback fallbackFunc[answers[K, V]]) {
	fetch = func(ctx context.Context) (answers[K, V], error) { return c.fetch(ctx, slices.Clone(keys)) }
	if c.fallback != nil {
		fallback = func(ctx context.Context, cause error) (answers[K, V], error) {
			return c.fallback(ctx, slices.Clone(keys), cause)
		}
	}
	return fetch, fallback
}

// answers is the result of a batch.
type answers[K comparable, V any] map[K]V

func (a answers[K, V]) get(key K, err error) (V, error) {
	answer, ok := a[key]
	switch {
	case ok:
		return answer, nil
	case err != nil:
		return answer, err
	}
	return answer, ErrNoAnswer
}

// EachPart implements call.Bundle.
func (a answers[K, V]) EachPart(visit func(any)) {
	for _, answer := range a {
		visit(answer)
	}
}
