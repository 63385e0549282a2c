package limit

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/broadcast"
)

// unlimited is the size of a semaphore that never makes a call wait.
const unlimited = math.MaxInt32

// mostQueued bounds the goroutines that wait for one limiter, where no setting does.
const mostQueued = 100_000

// oneQueued is the unit of the high half of semaphore.load.
const oneQueued = 1 << 32

// semaphore is a number of slots with a queue. Its size can
// change while it is in use. The limiters that count running calls embed it.
type semaphore struct {
	// load counts running calls in its low half and queued ones in its high half.
	// One comparison with size so tells that a slot is free and that nobody waits.
	load, size atomic.Int64
	// freed is sent when there may be more room.
	freed broadcast.Signal

	// held counts the running calls of each priority but Normal, which has the rest.
	held ByPriority[atomic.Int32]

	mu    sync.Mutex // protects queue, and the high half of load
	queue queue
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
	} else {
		s.freed.Send()
	}
}

func (s *semaphore) Abandon(w *Waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case w != nil && s.queue.remove(w):
		s.load.Add(-oneQueued)
	case w == nil || w.PushedOut == nil:
		s.load.Add(-1)
	}
	s.serveQueue()
}

// longestWait is 0 if nobody waits.
func (s *semaphore) longestWait(now time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.longestWait(now)
}

// expire sheds the calls at the head of the queue that joined it before the given time.
func (s *semaphore) expire(before time.Duration, why *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := s.queue.first(); w != nil && w.joined < before; w = s.queue.first() {
		s.pushOut(w, why)
	}
}

// endBurst sheds the oldest of the calls that were let in as part of a burst, until the queue fits into room.
func (s *semaphore) endBurst(room int, why *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := Background; p <= Critical && s.queue.len() > room; p++ {
		for w := s.queue.firstOf(p); w != nil && w.progress != nil && s.queue.len() > room; w = s.queue.firstOf(p) {
			s.pushOut(w, why)
		}
	}
}

// pushOut sheds a call that waits. The caller holds mu.
func (s *semaphore) pushOut(w *Waiter, why *Refusal) {
	w.PushedOut = why
	s.queue.wake(w)
	s.load.Add(-oneQueued)
}

func (s *semaphore) Hold(p Priority, slots int) { s.held.At(p).Add(int32(slots)) }

// runningBelow counts the slots that calls of a priority below p hold.
func (s *semaphore) runningBelow(p Priority) (slots int) {
	if p == Critical {
		running, _ := s.Load()
		return max(running-int(s.held.At(Critical).Load()), 0)
	}
	for lower := Background; lower < p; lower++ {
		slots += int(s.held.At(lower).Load())
	}
	return slots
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

// join adds a call to a queue that has room for so many calls, or returns nil. It also
// reports whether any call was shed. A call is refused only if it would have been with no
// calls of lower priority: it pushes out one that waits, or waits for one that runs.
func (s *semaphore) join(r Request, maxWait time.Duration, room int, full *Refusal) (w *Waiter, shed bool) {
	if r.MaxWait == 0 {
		return nil, true
	}
	if r.MaxWait != conf.Auto {
		maxWait = min(maxWait, r.MaxWait)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if beyond := s.queue.len() - room; beyond >= 0 {
		if last := s.queue.lastBelow(r.Priority); last != nil {
			s.pushOut(last, full)
			shed = true
		} else if beyond >= s.runningBelow(r.Priority) {
			return nil, true
		}
	}
	w = s.queue.push(r, maxWait, queueTimeout)
	s.load.Add(oneQueued)
	// A Release between Admit and here saw no queue, and so woke nobody.
	s.serveQueue()
	return w, shed
}

func (s *semaphore) serveQueue() {
	for w := s.queue.first(); w != nil && s.load.Load()%oneQueued < s.size.Load(); w = s.queue.first() {
		s.load.Add(1 - oneQueued)
		s.queue.wake(w)
	}
	s.freed.Send()
}
