package metrics

import (
	"iter"
	"slices"
	"time"
)

// Span is the shape of a rolling window.
type Span struct {
	Length  time.Duration
	Buckets int
}

func (s Span) width() time.Duration { return max(s.Length/time.Duration(s.Buckets), 1) }

func (s Span) start(at time.Duration) time.Duration { return at - at%s.width() }

// UntilNext is how long after at the next bucket begins.
func (s Span) UntilNext(at time.Duration) time.Duration { return s.width() - at%s.width() }

// Window holds only the buckets that have something in them, each with its
// time. So a quiet breaker is small, and the span can change at any moment.
type Window[B any] struct{ buckets []bucket[B] }

type bucket[B any] struct {
	start time.Duration
	value B
}

// At returns the bucket for a time, which must not be before an earlier one.
func (w *Window[B]) At(at time.Duration, s Span) *B {
	start := s.start(at)
	if n := len(w.buckets); n == 0 || w.buckets[n-1].start < start {
		w.buckets = append(w.buckets, bucket[B]{start: start})
	}
	return &w.buckets[len(w.buckets)-1].value
}

// Expire drops the buckets that have left the window, and reports if any did.
func (w *Window[B]) Expire(now time.Duration, s Span) bool {
	oldest := s.start(now) - s.width()*time.Duration(s.Buckets-1)
	n := 0
	for n < len(w.buckets) && w.buckets[n].start < oldest {
		n++
	}
	if w.buckets = slices.Delete(w.buckets, 0, n); len(w.buckets) == 0 {
		w.Clear()
	}
	return n > 0
}

// Clear empties the window.
func (w *Window[B]) Clear() { w.buckets = nil }

// All yields the buckets, oldest first.
func (w *Window[B]) All() iter.Seq[*B] {
	return func(yield func(*B) bool) {
		for i := range w.buckets {
			if !yield(&w.buckets[i].value) {
				return
			}
		}
	}
}
