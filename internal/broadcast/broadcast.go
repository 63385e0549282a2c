// Package broadcast wakes all who wait for something to happen again.
package broadcast

import "sync/atomic"

// Signal costs one word, and one read for each Send, while nobody waits.
type Signal struct{ next atomic.Pointer[chan struct{}] }

// Next returns a channel that the next Send closes.
func (s *Signal) Next() <-chan struct{} {
	for {
		if next := s.next.Load(); next != nil {
			return *next
		}
		s.next.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Send wakes those who have called Next since the last Send.
func (s *Signal) Send() {
	if s.next.Load() != nil {
		s.wake()
	}
}

func (s *Signal) wake() {
	if next := s.next.Swap(nil); next != nil {
		close(*next)
	}
}
