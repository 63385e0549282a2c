// Package bulkhead limits how many calls run at once, with a bounded
// first-in-first-out queue. Its limits can change while it is in use.
package bulkhead

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
)

// One word counts running calls (low half) and queued ones (high half), so
// that a newcomer takes a place without a lock and yet never jumps the queue.
const oneQueued = 1 << 32

// Bulkhead admits nothing until SetLimits is called.
type Bulkhead struct {
	load  atomic.Uint64
	limit atomic.Uint64

	mu        sync.Mutex
	maxQueued atomic.Int64
	queue     list.List // of *Waiter
}

// Waiter is a place in the queue.
type Waiter struct {
	// Ready is closed when the waiter has been given a place.
	Ready   chan struct{}
	element *list.Element
}

// SetLimits changes the limits; running 0 means none. Calls that are running
// or queued stay so.
func (b *Bulkhead) SetLimits(running, queued int) {
	if running == 0 {
		running = math.MaxInt32
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit.Store(uint64(min(running, math.MaxInt32)))
	b.maxQueued.Store(int64(queued))
	b.serveQueue()
}

// TryEnter takes a place if one is free and nobody is waiting.
func (b *Bulkhead) TryEnter() bool {
	for {
		load := b.load.Load()
		if load >= b.limit.Load() {
			return false
		}
		if b.load.CompareAndSwap(load, load+1) {
			return true
		}
	}
}

// Leave gives back a place.
func (b *Bulkhead) Leave() {
	if b.load.Add(^uint64(0)) >= oneQueued {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.serveQueue()
	}
}

// Enqueue joins the queue, or returns nil if that is full.
func (b *Bulkhead) Enqueue() *Waiter {
	if b.maxQueued.Load() == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if int64(b.queue.Len()) >= b.maxQueued.Load() {
		return nil
	}
	w := &Waiter{Ready: make(chan struct{})}
	w.element = b.queue.PushBack(w)
	b.load.Add(oneQueued)
	b.serveQueue() // A place may have come free since TryEnter.
	return w
}

// Abandon leaves the queue, and gives back the place if one came meanwhile.
func (b *Bulkhead) Abandon(w *Waiter) {
	b.mu.Lock()
	waiting := w.element != nil
	if waiting {
		b.queue.Remove(w.element)
		b.load.Add(^uint64(oneQueued - 1))
	}
	b.mu.Unlock()
	if !waiting {
		b.Leave()
	}
}

// Load reports how many calls are running and queued.
func (b *Bulkhead) Load() (running, queued int) {
	load := b.load.Load()
	return int(load % oneQueued), int(load / oneQueued)
}

func (b *Bulkhead) serveQueue() {
	for b.queue.Len() > 0 && b.load.Load()%oneQueued < b.limit.Load() {
		b.load.Add(^uint64(oneQueued - 2)) // one queued less, one running more
		w := b.queue.Remove(b.queue.Front()).(*Waiter)
		w.element = nil
		close(w.Ready)
	}
}
