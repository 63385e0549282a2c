package limit

import (
	"container/list"
	"time"
)

// Priority ranks calls: a limit sheds the lower ones first.
type Priority int8

// The priorities, which package panel exports and documents.
const (
	Background Priority = iota - 2
	Low
	Normal
	Critical
)

// ByPriority has one T for each priority, from the lowest.
type ByPriority[T any] [Critical - Background + 1]T

// At returns the element for p.
func (b *ByPriority[T]) At(p Priority) *T { return &b[p-Background] }

// Waiter is a call in a queue.
type Waiter struct {
	// Ready is closed when the waiter has left the queue: with its slot, or PushedOut.
	Ready chan struct{}
	// PushedOut is set, before that, if a call of a higher priority has taken its place.
	PushedOut *Refusal
	// After MaxWait the call is shed with Expired.
	MaxWait time.Duration
	Expired *Refusal

	priority Priority
	element  *list.Element // nil once it has left the queue
	joined   time.Time
}

// queue serves the highest priority first, and within a priority the first to come.
// Its lists are made on first use, since most limiters never queue a call.
type queue struct{ lists *ByPriority[list.List] }

func (q *queue) push(w *Waiter, p Priority) {
	if q.lists == nil {
		q.lists = new(ByPriority[list.List])
	}
	w.Ready, w.priority, w.element, w.joined = make(chan struct{}), p, q.lists.At(p).PushBack(w), time.Now()
}

// remove reports whether w was still in the queue.
func (q *queue) remove(w *Waiter) bool {
	if w.element == nil {
		return false
	}
	q.lists.At(w.priority).Remove(w.element)
	w.element = nil
	return true
}

// wake takes w out of the queue and lets it go on.
func (q *queue) wake(w *Waiter) {
	q.remove(w)
	close(w.Ready)
}

// ahead counts the calls that are served before a new one of priority p.
func (q *queue) ahead(p Priority) (calls int) {
	for ; q.lists != nil && p <= Critical; p++ {
		calls += q.lists.At(p).Len()
	}
	return calls
}

func (q *queue) len() int { return q.ahead(Background) }

// first returns the next call to serve, or nil.
func (q *queue) first() *Waiter {
	for p := Critical; q.lists != nil && p >= Background; p-- {
		if e := q.lists.At(p).Front(); e != nil {
			return e.Value.(*Waiter)
		}
	}
	return nil
}

// lastBelow returns the call that would be served last, if its priority is below p, or else nil.
func (q *queue) lastBelow(p Priority) *Waiter {
	for lower := Background; q.lists != nil && lower < p; lower++ {
		if e := q.lists.At(lower).Back(); e != nil {
			return e.Value.(*Waiter)
		}
	}
	return nil
}

func (q *queue) longestWait() (longest time.Duration) {
	for p := Background; q.lists != nil && p <= Critical; p++ {
		if e := q.lists.At(p).Front(); e != nil {
			longest = max(longest, time.Since(e.Value.(*Waiter).joined))
		}
	}
	return longest
}
