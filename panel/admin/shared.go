package admin

import (
	"context"
	"sync/atomic"
	"time"
)

// keepFor is how long a shared value stays in memory for others to use.
const keepFor = 2 * time.Second

// shared lets concurrent requests share one costly reading, such as a snapshot.
type shared[T any] struct {
	// take makes a reading that began after the given time. It has no context, or
	// clients that ask and hang up would each start one that serves nobody.
	take   func(after time.Time) reading[T]
	turn   chan struct{} // held while taking, and protects expiry
	latest atomic.Pointer[reading[T]]
	expiry *time.Timer
}

type reading[T any] struct {
	began time.Time
	value T
}

func newShared[T any](take func(after time.Time) reading[T]) *shared[T] {
	return &shared[T]{take: take, turn: make(chan struct{}, 1)}
}

// after returns a reading that began after t. One that was already under way at
// t will not do, but all who waited for it share the next. It fails only when
// ctx ends.
func (s *shared[T]) after(ctx context.Context, t time.Time) (r reading[T], err error) {
	if r, ok := s.kept(t); ok {
		return r, nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return r, ctx.Err()
	}
	if r, ok := s.kept(t); ok {
		return r, nil
	}
	r = s.take(t)
	s.latest.Store(new(r))
	if s.expiry == nil {
		s.expiry = time.AfterFunc(keepFor, func() { s.latest.Store(nil) })
	} else {
		s.expiry.Reset(keepFor)
	}
	return r, nil
}

// wait is like after, for a caller that has no context.
func (s *shared[T]) wait(t time.Time) reading[T] {
	r, _ := s.after(context.Background(), t)
	return r
}

func (s *shared[T]) kept(after time.Time) (reading[T], bool) {
	if r := s.latest.Load(); r != nil && r.began.After(after) {
		return *r, true
	}
	return reading[T]{}, false
}
