package panelsql

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/callers"
)

// Under SetMaxOpenConns, callers wait inside database/sql, where no driver sees them.
// When a connection is given up, one goroutine connects for one waiter after
// another, and hands each the result. On a frozen server that would cost a timeout
// for each waiter, and callers with deadlines would leave without ever being counted.
// So once any work has gone unanswered, such a Connect gets only a short time. If
// that fails too, the waiters are turned away at once, and count as timeouts. Callers
// who find room in the pool connect by themselves, and show when the server is back.

// The least time that a Connect for a waiter gets.
const (
	shortestConnect      = time.Second
	shortestAfterTimeout = 250 * time.Millisecond
)

// silentError returns the error for a waiter that is turned away.
func silentError(id string) error {
	return &outcome.TimeoutError{ID: id, Limit: "waiting for a connection to a database that has stopped answering"}
}

// cutShortInSilence calls cancel once both a waiter's Connect and the database's
// silence have lasted far longer than connecting usually takes, unless stop comes first.
func (c *connector) cutShortInSilence(call *adapter.Call, cancel context.CancelCauseFunc) (stop func()) {
	if call.Timeout() == 0 {
		return func() {}
	}
	shortest := shortestConnect
	if c.silence.isSuspected() {
		shortest = shortestAfterTimeout
	}
	limit := max(call.Timeout()/4, 2*time.Duration(c.connectTime.Load()), shortest)
	stopped := make(chan struct{})
	go func() {
		for wait := limit; wait > 0; wait = limit - c.silence.length() {
			select {
			case <-stopped:
				return
			case <-time.After(wait):
			}
		}
		cancel(c.errSilent)
	}()
	return func() { close(stopped) }
}

// turnAway ends a waiter's Connect without asking the database.
func (c *connector) turnAway(call *adapter.Call) error {
	if call.IsProbe() { // The database may be back, so the next caller must get to try it.
		return call.End(adapter.Ignored, c.errSilent)
	}
	return call.End(adapter.Timeout, c.errSilent)
}

func isForWaiter() bool {
	const depth = 16 // which leaves room for wrappers around our connector
	return callers.Find(depth, "database/sql.(*DB).openNewConnection") != ""
}

// silence says how sure we are that the database has stopped answering.
type silence struct {
	level atomic.Int32
	// since is when work first went unanswered after the last answer, or nil.
	since atomic.Pointer[time.Time]
}

const (
	answering = iota
	suspected // something has timed out since the last answer
	certain   // so has something that began after that, or a Connect was cut short
)

func (s *silence) isSuspected() bool { return s.level.Load() >= suspected }
func (s *silence) isCertain() bool   { return s.level.Load() == certain }

// length is how long the silence has lasted.
func (s *silence) length() time.Duration {
	if since := s.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func (s *silence) answered() {
	if s.since.Load() != nil || s.isSuspected() { // Reading alone keeps the cache line shared.
		s.since.Store(nil)
		s.level.Store(answering)
	}
}

// unanswered notes work that ended with no answer. Its caller may merely have been
// impatient, so this alone turns no waiter away.
func (s *silence) unanswered() { s.since.CompareAndSwap(nil, new(time.Now())) }

// timedOut notes a timeout. wasSuspected is what isSuspected said when the work began.
func (s *silence) timedOut(wasSuspected bool) {
	s.unanswered()
	if !s.level.CompareAndSwap(answering, suspected) && wasSuspected {
		s.level.CompareAndSwap(suspected, certain)
	}
}

// confirm notes that the database has not even answered a new connection.
func (s *silence) confirm() {
	s.unanswered()
	s.level.Store(certain)
}
