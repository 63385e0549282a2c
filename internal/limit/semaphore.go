package limit

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// unlimited is the size of a semaphore that never makes a call wait.
const unlimited = math.MaxInt32

// oneQueued is the unit of the high half of semaphore.load.
const oneQueued = 1 << 32

// semaphore is a number of slots with a first-in-first-out queue. Its size can
// change while it is in use. The limiters that count running calls embed it.
type semaphore struct {
	// load counts running calls in its low half and queued ones in its high half.
	// One comparison with size so tells that a slot is free and that nobody waits.
	load, size atomic.Int64

	mu    sync.Mutex // protects queue, and the high half of load
	queue list.List  // of *Waiter
}

func (s *semaphore) Admit() (ok, crowded bool) {
	// Adding first and taking it back moves the cache line once, and a comparison first would twice.
	load, size := s.load.Add(1), s.size.Load()
	if load > size {
		s.Release()
		return false, true
	}
	return true, 2*load >= size
}

func (s *semaphore) Overdraw() { s.load.Add(1) }

func (s *semaphore) Release() {
	if s.load.Add(-1) >= oneQueued {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serveQueue()
	}
}

func (s *semaphore) Abandon(w *Waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.element != nil {
		s.queue.Remove(w.element)
		s.load.Add(-oneQueued)
	} else {
		s.load.Add(-1)
	}
	s.serveQueue()
}

// longestWait is how long the first in the queue has waited, or 0.
func (s *semaphore) longestWait() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.queue.Front(); first != nil {
		return time.Since(first.Value.(*Waiter).joined)
	}
	return 0
}

func (s *semaphore) Load() (running, queued int) {
	load := s.load.Load()
	return int(load % oneQueued), int(load / oneQueued)
}

// resize leaves running and queued calls as they are.
func (s *semaphore) resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size.Store(int64(min(size, unlimited)))
	s.serveQueue()
}

// join adds w to the queue, unless that already has maxQueued calls.
func (s *semaphore) join(w *Waiter, maxQueued int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.Len() >= maxQueued {
		return false
	}
	w.Ready, w.element, w.joined = make(chan struct{}), s.queue.PushBack(w), time.Now()
	s.load.Add(oneQueued)
	// A Release between Admit and here saw no queue, and so woke nobody.
	s.serveQueue()
	return true
}

func (s *semaphore) serveQueue() {
	for s.queue.Len() > 0 && s.load.Load()%oneQueued < s.size.Load() {
		s.load.Add(1 - oneQueued)
		w := s.queue.Remove(s.queue.Front()).(*Waiter)
		w.element = nil
		close(w.Ready)
	}
}
