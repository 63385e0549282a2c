package actors

import (
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/gate"
)

const sweepPeriod = 15 * time.Minute

// sweep is the message that has an actor forget what is old.
type sweep struct{}

// sweeper frees the timelines of sleeping actors, which have no timers of their
// own. Its one timer runs only while some actor has a timeline.
type sweeper struct {
	refs func() []*gate.Ref

	mu     sync.Mutex // protects the rest
	timer  *time.Timer
	closed bool
}

func (s *sweeper) schedule() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil && !s.closed {
		s.timer = time.AfterFunc(sweepPeriod, s.run)
	}
}

func (s *sweeper) run() {
	s.mu.Lock()
	s.timer = nil
	s.mu.Unlock()
	for _, ref := range s.refs() {
		ref.Ask(sweep{})
	}
}

func (s *sweeper) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.timer != nil {
		s.timer.Stop()
	}
}
