package panel

import (
	"context"
	"sync"
)

// scope is the state of one request. It is also the context that carries it.
type scope struct {
	context.Context
	log requestLog

	mu sync.Mutex // protects the rest
	// firstCached keeps one cached call out of shared, so that most requests need no map.
	firstCached any
	// shared holds cached calls and request collapsers' batchers, each under a
	// key whose type fixes the value's.
	shared map[any]any
}

type scopeKey struct{}

func (*scope) String() string { return "breakerpanel.WithRequestScope" }

func (s *scope) Value(key any) any {
	if _, ok := key.(scopeKey); ok {
		return s
	}
	return s.Context.Value(key)
}

// WithRequestScope returns a context for one request, with an empty cache for
// [Cached], an empty [RequestLog], and its own batches for request collapsers.
// There is nothing to close: the scope goes when the context does.
func (p *Panel) WithRequestScope(ctx context.Context) context.Context {
	if !p.hasScopes.Load() {
		p.env.Observed.Store(true)
		p.hasScopes.Store(true)
	}
	return &scope{Context: ctx}
}

func scopeOf(ctx context.Context) *scope {
	s, _ := ctx.Value(scopeKey{}).(*scope)
	return s
}

// put needs s.mu.
func (s *scope) put(key, value any) {
	if s.shared == nil {
		s.shared = map[any]any{}
	}
	s.shared[key] = value
}
