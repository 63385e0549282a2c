package panel

import (
	"context"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

type cacheKey[K comparable] struct {
	panel *Panel
	id    string
	key   K
}

type cacheEntry[K comparable, T any] struct {
	flight[T]
	key cacheKey[K]
	// claimed is set by the caller that takes a result which can be read only once.
	claimed atomic.Bool
}

func (e *cacheEntry[K, T]) hasKey(key cacheKey[K]) bool { return e.key == key }

// Cached is [Call], once for each breaker and key in the context's request
// scope: later callers get the same value or error, even if the circuit has
// opened, and concurrent ones share the run. One caller's cancel does not fail
// the others. A result that can be read only once, such as a *http.Response,
// *sql.Rows or io.Reader, is never shared: each caller gets a call of its own.
//
// Outside a scope, or with request-cache off, it is Call. Callers share the
// value itself, so none of them should change it, and the first caller's
// timeout. Use one result type for each breaker and key.
func Cached[K comparable, T any](ctx context.Context, b *Breaker, key K, fn func(context.Context) (T, error)) (T, error) {
	return CachedWithFallback(ctx, b, key, fn, nil)
}

// CachedWithFallback is [Cached] for [CallWithFallback]. The fallback's answer
// is cached too.
func CachedWithFallback[K comparable, T any](ctx context.Context, b *Breaker, key K,
	fn func(context.Context) (T, error), fallback func(ctx context.Context, cause error) (T, error),
) (value T, err error) {
	s := scopeOf(ctx)
	ref, err := b.handle.Live()
	if s == nil || err != nil || ctx.Err() != nil || !ref.Gate().Policy.RequestCache || !ref.Gate().Policy.Enabled {
		return CallWithFallback(ctx, b, fn, fallback)
	}
	entry, first := joinCached[T](ctx, s, cacheKey[K]{b.panel, b.ID(), key})
	switch {
	case entry == nil:
		return CallWithFallback(ctx, b, fn, fallback)
	case first && ctx.Done() == nil: // This caller cannot give up, so it can do the work.
		entry.run(b, fn, fallback)
	case first:
		b.handle.Env.RunOnWorker(ctx, func() { entry.run(b, fn, fallback) })
	}
	switch {
	case !entry.wait(ctx, entry.pending(), nil):
		return leftEarly(ctx, b, fallback)
	case !call.ReadOnce(&b.handle, entry.value):
		if !first {
			countHit(ref, s, b.ID(), entry.log.events)
		}
	case entry.claimed.Swap(true):
		return CallWithFallback(ctx, b, fn, fallback)
	case entry.cancel != nil: // The result is this caller's alone now, and so is its context.
		context.AfterFunc(ctx, func() { entry.cancel(ctx.Err()) })
	}
	return entry.value, entry.err
}

// joinCached returns nil for a call made inside the run that it would wait for.
func joinCached[T any, K comparable](ctx context.Context, s *scope, key cacheKey[K]) (entry *cacheEntry[K, T], first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry, ok := findCached(s, key).(*cacheEntry[K, T]); ok {
		if !entry.finished.Load() && ctx.Value(&entry.flight) != nil {
			return nil, false
		}
		if entry.join(ctx) {
			return entry, false
		}
	}
	entry = &cacheEntry[K, T]{key: key}
	entry.begin(ctx, ctx, ctx.Done() != nil)
	if s.firstCached == nil && s.shared == nil || isFirstCached(s, key) {
		s.firstCached = entry
	} else {
		s.put(key, entry)
	}
	return entry, true
}

// findCached returns the key's entry, or nil. It needs s.mu.
func findCached[K comparable](s *scope, key cacheKey[K]) any {
	if isFirstCached(s, key) {
		return s.firstCached
	}
	return s.shared[key]
}

func isFirstCached[K comparable](s *scope, key cacheKey[K]) bool {
	entry, ok := s.firstCached.(interface{ hasKey(cacheKey[K]) bool })
	return ok && entry.hasKey(key)
}

func countHit(ref *gate.Ref, s *scope, id string, original events) {
	policy := ref.Awake().Policy
	ref.Count(metrics.CacheHits)
	if policy.RequestLog {
		original.fromCache = true
		s.log.add(id, original)
	}
}

// Forget drops what [Cached] holds for a key, as one should after changing it.
func Forget[K comparable](ctx context.Context, b *Breaker, key K) {
	if s := scopeOf(ctx); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if key := (cacheKey[K]{b.panel, b.ID(), key}); isFirstCached(s, key) {
			s.firstCached = nil
		} else {
			delete(s.shared, key)
		}
	}
}
