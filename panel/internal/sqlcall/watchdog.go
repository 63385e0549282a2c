package sqlcall

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// Watchdog bounds the wait for a COMMIT or a ROLLBACK. To break off a commit leaves
// nobody knowing whether its writes were stored, so one that is merely slow is
// waited for. It is broken off only if the server answers nobody else either.
type Watchdog struct {
	// Ping asks the server for an answer on a new connection.
	Ping  func(context.Context) error
	pings singleflight.Group // Many slow commits open one connection.
}

var errCutOff = fmt.Errorf("the database stopped answering at the end of a transaction, so a commit may or may not be stored: %w", panel.ErrTimeout)

// EndingLimit is the limit for Guard, given the call and the context that began the
// transaction. It is 0 if the Begin had no timeout of any kind.
func EndingLimit(caller context.Context, begin *adapter.Call) time.Duration {
	const least = time.Second // A healthy server must have time to take a connection.
	if timeout := begin.Timeout(); timeout != 0 {
		return max(timeout, least)
	}
	if deadline, ok := caller.Deadline(); ok {
		return max(time.Until(deadline), least)
	}
	return 0
}

// Guard runs end, which talks to the server on socket. Each time that limit passes,
// it gives the server as long again to answer a ping. With cutOff, the connection
// must not be used again. With no socket or no limit, it only runs end.
func (w *Watchdog) Guard(limit time.Duration, socket net.Conn, end func() error) (cutOff bool, err error) {
	if limit == 0 || socket == nil {
		return false, end()
	}
	g := &guard{watchdog: w, limit: limit, socket: socket}
	g.mu.Lock()
	g.timer = time.AfterFunc(limit, g.check)
	g.mu.Unlock()
	defer func() {
		if cutOff = g.stop(); cutOff && err != nil {
			err = errCutOff
		}
	}()
	return false, end()
}

type guard struct {
	watchdog *Watchdog
	limit    time.Duration
	socket   net.Conn

	mu              sync.Mutex // protects the fields below, and keeps check from a socket that has gone back to its pool
	timer           *time.Timer
	stopped, cutOff bool
}

func (g *guard) check() {
	answers := g.watchdog.serverAnswers(g.limit)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.stopped:
	case answers:
		g.timer.Reset(g.limit)
	default:
		g.cutOff = true
		_ = g.socket.SetDeadline(time.Now())
	}
}

func (g *guard) stop() (cutOff bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer.Stop()
	g.stopped = true
	return g.cutOff
}

// serverAnswers takes any answer for a sign of life, even "too many connections".
func (w *Watchdog) serverAnswers(within time.Duration) bool {
	_, err, _ := w.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), within)
		defer cancel()
		return nil, w.Ping(ctx)
	})
	_, answered := Judge(err)
	return err == nil || answered
}
