package panelpgx

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/shortlist"
)

// pgx would stop at our timeout if it were given our context, but to watch that costs
// more than all the rest of a call. So pgx gets the caller's context, as it does without
// a breaker, and an interrupter breaks off its reads and writes.

// unwatchedFor is how long a step runs before its context is watched. Most end sooner.
const unwatchedFor = time.Millisecond

type interrupter struct {
	running bool // between start and stop; only the step's goroutine uses it
	index   shortlist.Index

	mu      sync.Mutex // protects the fields below, and keeps a late timeout from a socket that has gone back to the pool
	socket  net.Conn   // nil after stop
	unwatch func() bool
	cut     bool
}

func (s *step) startInterrupter() {
	in := &s.interrupter
	in.running, in.socket = true, s.session.conn.Conn().PgConn().Conn()
	in.index = s.pool.unwatched.Put(s)
}

// watch is called, on another goroutine, for a step that lasts.
func (s *step) watch() {
	in := &s.interrupter
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.socket != nil {
		in.unwatch = context.AfterFunc(s.ctx, s.cutOff)
	}
}

func (s *step) cutOff() {
	in := &s.interrupter
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.socket != nil && s.caller.Err() == nil {
		in.cut = true
		_ = in.socket.SetDeadline(time.Now())
	}
}

// stopInterrupterIfIdle is called whenever pgx returns. Unless there are results to read,
// the connection may next serve other work, even if this step is never ended.
func (s *step) stopInterrupterIfIdle() {
	if s.session.conn == nil || !s.session.conn.Conn().PgConn().IsBusy() {
		s.stopInterrupter()
	}
}

// stopInterrupter leaves the socket usable if the step got its answer in spite of a cut.
func (s *step) stopInterrupter() {
	in := &s.interrupter
	if !in.running {
		return
	}
	in.running = false
	s.pool.unwatched.Remove(in.index, s)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.unwatch != nil {
		in.unwatch()
	}
	if in.cut && !s.session.isClosed() {
		_ = in.socket.SetDeadline(time.Time{})
	}
	in.socket = nil
}
