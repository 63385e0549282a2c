package panelsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"net"
	"reflect"
	"time"
)

// This file is for drivers that go on waiting for a frozen server after their
// context has ended.

// grace is how long a driver gets to return by itself, with its own error.
const grace = 250 * time.Millisecond

// whenStuck calls f if stop has not been called by grace after the end of ctx.
func whenStuck(ctx context.Context, f func()) (stop func()) {
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-stopped:
		case <-time.After(grace):
			f()
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

// socketFields lead from a driver's connection to its socket. No driver has a method
// that breaks off a wait, so private fields are read, if they are still there.
var socketFields = map[string][]string{
	libpq:                            {"c"},
	goMySQL:                          {"netConn"},
	"github.com/jackc/pgx/v5/stdlib": {"conn", "pgConn", "conn"},
}

// socketOf returns nil for a driver that it does not know.
func socketOf(c driver.Conn) net.Conn {
	f := reflect.ValueOf(c)
	for _, name := range socketFields[packageOf(c)] {
		f = field(f, name)
	}
	if !f.CanAddr() || f.Type() != reflect.TypeFor[net.Conn]() {
		return nil
	}
	return *(*net.Conn)(f.Addr().UnsafePointer())
}

// watchSocket makes the driver's reads and writes fail if it is stuck.
func (c *conn) watchSocket(ctx context.Context) (stop func()) {
	return whenStuck(ctx, func() { _ = c.socket.SetDeadline(time.Now()) })
}

var errConnectExited = errors.New("panelsql: the driver's Connect ended its goroutine")

// connect leaves a driver that is stuck to finish alone, and then closes its
// connection. lib/pq ignores the context while it logs in, and a driver with no
// connector never sees it.
func connect(ctx context.Context, connector driver.Connector) (driver.Conn, error) {
	type result struct {
		conn     driver.Conn
		err      error
		panicked any
	}
	results, stuck := make(chan result), make(chan struct{})
	defer whenStuck(ctx, func() { close(stuck) })()
	go func() {
		r := result{err: errConnectExited}
		defer func() {
			r.panicked = recover()
			select {
			case results <- r:
			case <-stuck:
				if r.err == nil {
					_ = r.conn.Close()
				}
			}
		}()
		r.conn, r.err = connector.Connect(ctx)
	}()
	select {
	case r := <-results:
		if r.panicked != nil {
			panic(r.panicked)
		}
		return r.conn, r.err
	case <-stuck:
		return nil, ctx.Err()
	}
}
