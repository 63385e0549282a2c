package limit

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

// Waiter is a call in a queue.
type Waiter struct {
	// Ready gets one value when the waiter has left the queue: with its slot, or PushedOut.
	Ready chan struct{}
	// PushedOut is set, before that, if a call of a higher priority has taken its place,
	// or if it has waited so long that its caller is about to cancel.
	PushedOut *Refusal
	// After MaxWait the call is shed with Expired.
	MaxWait time.Duration
	Expired *Refusal

	priority Priority
	element  *list.Element // nil once it has left the queue
	joined   time.Duration
	timer    *time.Timer
	spares   *sync.Pool
	// progress, if set, holds the clock reading from which MaxWait counts anew.
	progress *atomic.Int64
}

// StartTimer returns a channel that gets a value after MaxWait.
func (w *Waiter) StartTimer() <-chan time.Time {
	if w.timer == nil {
		w.timer = time.NewTimer(w.MaxWait)
	} else {
		w.timer.Reset(w.MaxWait)
	}
	return w.timer.C
}

// Renew is for a call that has waited its time. It adds the time for which the queue has kept
// moving, sets the timer to match, and returns the longest wait, counted from when the call joined.
func (w *Waiter) Renew(now time.Duration) time.Duration {
	const longest = time.Minute // Calls of higher priority could keep the queue moving for ever.
	if w.progress == nil {
		return w.MaxWait
	}
	maxWait := w.MaxWait + min(max(time.Duration(w.progress.Load())-w.joined, 0), longest)
	w.timer.Reset(w.joined + maxWait - now)
	return maxWait
}

// Close lets a later call use the waiter, which must have left the queue.
func (w *Waiter) Close() {
	if w.timer != nil {
		w.timer.Stop()
	}
	if len(w.Ready) != 0 {
		<-w.Ready
	}
	w.spares.Put(w)
}

// queue serves the highest priority first, and within a priority the first to come.
// Its memory is made on first use, since most limiters never queue a call.
type queue struct{ *waiters }

type waiters struct {
	lists ByPriority[list.List]
	// spares are not shared between limiters, since a channel or a timer cannot leave its synctest bubble.
	spares sync.Pool
}

// push adds a call that is shed with expired after maxWait.
func (q *queue) push(r Request, maxWait time.Duration, expired *Refusal) *Waiter {
	if q.waiters == nil {
		q.waiters = new(waiters)
	}
	w, ok := q.spares.Get().(*Waiter)
	if !ok {
		w = &Waiter{Ready: make(chan struct{}, 1), spares: &q.spares}
	}
	w.MaxWait, w.Expired, w.PushedOut, w.progress = maxWait, expired, nil, r.progress
	w.priority, w.joined, w.element = r.Priority, r.Now, q.lists.At(r.Priority).PushBack(w)
	return w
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
	w.Ready <- struct{}{}
}

// ahead counts the calls that are served before a new one of priority p.
func (q *queue) ahead(p Priority) (calls int) {
	for ; q.waiters != nil && p <= Critical; p++ {
		calls += q.lists.At(p).Len()
	}
	return calls
}

func (q *queue) len() int { return q.ahead(Background) }

// first returns the next call to serve, or nil.
func (q *queue) first() *Waiter {
	for p := Critical; q.waiters != nil && p >= Background; p-- {
		if w := q.firstOf(p); w != nil {
			return w
		}
	}
	return nil
}

func (q *queue) firstOf(p Priority) *Waiter {
	if e := q.lists.At(p).Front(); e != nil {
		return e.Value.(*Waiter)
	}
	return nil
}

// lastBelow returns the call that would be served last, if its priority is below p, or else nil.
func (q *queue) lastBelow(p Priority) *Waiter {
	for lower := Background; q.waiters != nil && lower < p; lower++ {
		if e := q.lists.At(lower).Back(); e != nil {
			return e.Value.(*Waiter)
		}
	}
	return nil
}

func (q *queue) longestWait(now time.Duration) (longest time.Duration) {
	for p := Background; q.waiters != nil && p <= Critical; p++ {
		if w := q.firstOf(p); w != nil {
			longest = max(longest, now-w.joined)
		}
	}
	return longest
}
