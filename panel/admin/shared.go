package admin

import (
	"context"
	"sync/atomic"
	"time"
)

// keepFor is how long a shared value stays in memory for others to use.
const keepFor = 2 * time.Second

// shared lets requests that overlap make do with one costly reading.
type shared[T any] struct {
	take   func(context.Context) T
	turn   chan struct{} // held while reading or taking
	latest atomic.Pointer[reading[T]]
	expiry *time.Timer
}

type reading[T any] struct {
	began time.Time
	value T
}

func newShared[T any](take func(context.Context) T) *shared[T] {
	return &shared[T]{take: take, turn: make(chan struct{}, 1)}
}

// after returns a reading that began after t. One that was already under way at
// t will not do, but all who waited for it share the next. It fails only when
// ctx ends.
func (s *shared[T]) after(ctx context.Context, t time.Time) (value T, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if r := s.latest.Load(); r != nil && r.began.After(t) {
		return r.value, nil
	}
	r := &reading[T]{began: time.Now()}
	if r.value = s.take(ctx); ctx.Err() != nil {
		return value, ctx.Err() // It may have been cut short, so it is not kept.
	}
	s.latest.Store(r)
	if s.expiry == nil {
		s.expiry = time.AfterFunc(keepFor, func() { s.latest.Store(nil) })
	} else {
		s.expiry.Reset(keepFor)
	}
	return r.value, nil
}
