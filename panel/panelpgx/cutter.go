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
// a breaker, and a cutter breaks off its reads and writes.

// unwatchedFor is how long a step runs before its context is watched. Most end sooner.
const unwatchedFor = time.Millisecond

type cutter struct {
	running bool // between start and stop; only the step's goroutine uses it
	index   shortlist.Index

	mu      sync.Mutex // protects the fields below, and keeps a late timeout from a socket that has gone back to the pool
	socket  net.Conn   // nil after stop
	unwatch func() bool
	cut     bool
}

func (s *step) startCutter() {
	c := &s.cutter
	c.running, c.socket = true, s.session.conn.Conn().PgConn().Conn()
	c.index = s.pool.unwatched.Put(s)
}

// watch is called, on another goroutine, for a step that lasts.
func (s *step) watch() {
	c := &s.cutter
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		c.unwatch = context.AfterFunc(s.ctx, s.cutOff)
	}
}

func (s *step) cutOff() {
	c := &s.cutter
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil && s.caller.Err() == nil {
		c.cut = true
		_ = c.socket.SetDeadline(time.Now())
	}
}

// stopCutterIfIdle is called whenever pgx returns. Unless there are results to read,
// the connection may next serve other work, even if this step is never ended.
func (s *step) stopCutterIfIdle() {
	if s.session.conn == nil || !s.session.conn.Conn().PgConn().IsBusy() {
		s.stopCutter()
	}
}

// stopCutter leaves the socket usable if the step got its answer in spite of a cut.
func (s *step) stopCutter() {
	c := &s.cutter
	if !c.running {
		return
	}
	c.running = false
	s.pool.unwatched.Remove(c.index, s)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unwatch != nil {
		c.unwatch()
	}
	if c.cut && !s.session.isClosed() {
		_ = c.socket.SetDeadline(time.Time{})
	}
	c.socket = nil
}
