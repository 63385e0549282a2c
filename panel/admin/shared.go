package admin

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// keepFor is how long a shared value stays in memory for others to use.
	keepFor = 2 * time.Second
	// burst is how much unused time a pace saves up.
	burst = 2 * time.Second
)

// shared lets many requests make do with one costly reading.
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

// wait is after for a caller that cannot give up.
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

// pace spaces out work that clients can ask for in a loop. Each piece is charged
// some time, and the next waits until the charges have been covered.
type pace struct{ coveredAt time.Time }

// wait reports whether it had to.
func (p *pace) wait() bool {
	left := time.Until(p.coveredAt)
	time.Sleep(left)
	return left > 0
}

func (p *pace) charge(d time.Duration) {
	p.coveredAt = later(p.coveredAt, time.Now().Add(-burst)).Add(d)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// turnstile lets requests through one at a time, no faster than one each viewSpacing on average.
type turnstile struct {
	turn chan struct{} // held while waiting, and protects pace
	pace pace
}

func newTurnstile() *turnstile { return &turnstile{turn: make(chan struct{}, 1)} }

func (t *turnstile) wait(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	t.pace.wait()
	t.pace.charge(viewSpacing)
	return ctx.Err()
}
