package timeline

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Reading an error's text costs microseconds. So after the first texts since Restart,
// the share that is read halves step by step. A long text counts as several.
const (
	freeTexts, textsPerHalving, maxHalvings = 128, 32, 12
	// maxWaiting is how many groups can wait for the actor.
	maxWaiting = 16
)

// ErrorSampler chooses the failed calls whose errors are read, and keeps the texts
// for the actor. A call that is not chosen is counted with one that was, so the
// counts add up. It is safe for concurrent use.
type ErrorSampler struct {
	halvings atomic.Uint32
	skipped  atomic.Uint32
	// waiting is nil until a call fails, and again once failures have stopped.
	waiting atomic.Pointer[waitingErrors]
}

type waitingErrors struct {
	mu      sync.Mutex // protects the rest
	groups  errorGroups
	latest  Error
	read    int  // texts since Restart
	dropped bool // by Restart, so nothing may be added
}

// Skip reports whether a failed call has been counted without its text. If not, Add must follow.
func (s *ErrorSampler) Skip() bool {
	if h := s.halvings.Load(); h == 0 || rand.Uint32()>>(32-h) == 0 {
		return false
	}
	s.skipped.Add(1)
	return true
}

// Add counts a failed call by its text, which must hold no secrets. The length is
// that of the text as the error gave it.
func (s *ErrorSampler) Add(text string, length int, at Millis) {
	e := newError(text, at)
	w := s.lock()
	defer w.mu.Unlock()
	e.Count += uint64(s.skipped.Swap(0))
	w.groups.add(e, maxWaiting)
	w.latest, w.read = e, w.read+1+length/maxTextLength
	s.halvings.Store(uint32(min(max(w.read-freeTexts, 0)/textsPerHalving, maxHalvings)))
}

func (s *ErrorSampler) lock() *waitingErrors {
	for {
		w := s.waiting.Load()
		if w == nil {
			s.waiting.CompareAndSwap(nil, new(waitingErrors))
			continue
		}
		if w.mu.Lock(); !w.dropped {
			return w
		}
		w.mu.Unlock()
	}
}

// Drain hands over the errors, in the order of their first times.
func (s *ErrorSampler) Drain(now Millis) []Error {
	w := s.waiting.Load()
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest.Count > 0 {
		if skipped := s.skipped.Swap(0); skipped > 0 {
			w.groups.add(Error{Text: w.latest.Text, Count: uint64(skipped), First: now, Last: now, group: w.latest.group}, maxWaiting)
		}
	}
	groups := w.groups
	w.groups = nil
	return groups
}

// Restart goes back to reading every text. If none has been read since the last
// time, it frees the sampler's memory.
func (s *ErrorSampler) Restart() {
	w := s.waiting.Load()
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dropped = w.read == 0 && w.groups == nil; w.dropped {
		s.waiting.Store(nil)
	}
	w.read = 0
	s.halvings.Store(0)
}
