package panelsql

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/callers"
)

// Under SetMaxOpenConns, callers wait inside database/sql, where no driver sees them.
// When a connection is given up, one goroutine connects for one waiter after
// another, and hands each the result. On a frozen server that would cost a timeout
// for each waiter. So after a timeout such a Connect gets only a short time, and
// once that has failed too, the waiters are turned away at once. Callers who find
// room in the pool connect by themselves, and show when the server is back.

// shortestConnect is the least time that a Connect for a waiter gets.
const shortestConnect = 250 * time.Millisecond

var errSilent = fmt.Errorf("panelsql: gave up waiting for a connection, since the database has stopped answering: %w", panel.ErrTimeout)

func isForWaiter() bool {
	const depth = 16 // which leaves room for wrappers around our connector
	return callers.Find(depth, "database/sql.(*DB).openNewConnection") != ""
}

// silence says how sure we are that the database has stopped answering.
type silence struct{ level atomic.Int32 }

const (
	answering = iota
	suspected // something has timed out since the last answer
	certain   // so has something that began after that
)

func (s *silence) isSuspected() bool { return s.level.Load() >= suspected }
func (s *silence) isCertain() bool   { return s.level.Load() == certain }

func (s *silence) answered() {
	if s.isSuspected() { // Reading alone keeps the cache line shared.
		s.level.Store(answering)
	}
}

// timedOut notes a timeout. wasSuspected is what isSuspected said when the work began.
func (s *silence) timedOut(wasSuspected bool) {
	if !s.level.CompareAndSwap(answering, suspected) && wasSuspected {
		s.level.CompareAndSwap(suspected, certain)
	}
}
