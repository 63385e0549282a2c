package panel

import (
	"context"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

type cacheKey[K comparable] struct {
	panel *Panel
	id    string
	key   K
}

type cacheEntry[T any] struct {
	flight[T]
	// claimed is set by the caller that takes a result which can be read only once.
	claimed atomic.Bool
}

// Cached is [Call], once for each breaker and key in the context's request
// scope: later callers get the same value or error, even if the circuit has
// opened, and concurrent ones share the run. One caller's cancel does not fail
// the others. A result that can be read only once, such as a *http.Response,
// *sql.Rows or io.Reader, is never shared: each caller gets a call of its own.
//
// Outside a scope, or with request-cache off, it is Call. Callers share the
// value itself, so none of them should change it.
func Cached[K comparable, T any](ctx context.Context, b *Breaker, key K, fn func(context.Context) (T, error)) (T, error) {
	return CachedWithFallback(ctx, b, key, fn, nil)
}

// CachedWithFallback is [Cached] for [CallWithFallback]. The fallback's answer
// is cached too.
func CachedWithFallback[K comparable, T any](ctx context.Context, b *Breaker, key K,
	fn func(context.Context) (T, error), fallback func(ctx context.Context, cause error) (T, error),
) (value T, err error) {
	s := scopeOf(ctx)
	actor, err := b.live()
	if s == nil || err != nil || ctx.Err() != nil || !actor.Gate().Policy.RequestCache || !actor.Gate().Policy.Enabled {
		return CallWithFallback(ctx, b, fn, fallback)
	}
	entry, first := joinCached[T](ctx, s, b, cacheKey[K]{b.panel, b.id, key})
	if first {
		if ctx.Done() == nil { // This caller cannot leave, so it can do the work.
			entry.fill(fn, fallback)
		} else {
			go entry.fill(fn, fallback)
		}
	}
	if err := entry.wait(ctx); err != nil {
		return value, err
	}
	if readOnce(entry.value) {
		if entry.claimed.Swap(true) {
			return CallWithFallback(ctx, b, fn, fallback)
		}
	} else if !first {
		policy := actor.Awake().Policy
		actor.Count(metrics.CacheHits)
		if policy.RequestLog {
			s.log.add(b.id, entry.events|eventFromCache)
		}
	}
	return entry.value, entry.err
}

func (e *cacheEntry[T]) fill(fn func(context.Context) (T, error), fallback fallbackFunc[T]) {
	if deserted := e.fly(work[T]{call: fn}, fallback); deserted {
		discard(e.breaker, e.value)
	}
}

func joinCached[T any, K comparable](ctx context.Context, s *scope, b *Breaker, key cacheKey[K]) (entry *cacheEntry[T], first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry, ok := s.shared[key].(*cacheEntry[T]); ok && entry.join() {
		return entry, false
	}
	entry = new(cacheEntry[T])
	entry.begin(ctx, b, ctx.Done() != nil)
	s.put(key, entry)
	return entry, true
}

// Forget drops what [Cached] holds for a key, as one should after changing it.
func Forget[K comparable](ctx context.Context, b *Breaker, key K) {
	if s := scopeOf(ctx); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.shared, cacheKey[K]{b.panel, b.id, key})
	}
}
