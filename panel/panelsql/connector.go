// Package panelsql puts a breaker under database/sql, and so under everything
// that is built on it.
//
// Each statement is one call: call-timeout bounds it, with the reading of its
// rows, and it is never repeated. Only new work is refused: a transaction or a
// sql.Conn that was let in is allowed to finish.
//
// Errors that show a database in trouble are failures; those that a statement
// earned, such as a duplicate key or a syntax error, are successes. The errors of
// pgx, lib/pq, go-sql-driver/mysql and the SQLite drivers are known without linking
// them. Any other is a failure unless the configuration names it.
package panelsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
)

// Connector returns a connector, for sql.OpenDB, whose connections and
// statements go through the breaker id.
func Connector(p *panel.Panel, id string, next driver.Connector) driver.Connector {
	c := &connector{Connector: next, breaker: adapter.Pin(p.Breaker(id)), errSilent: silentError(id)}
	c.watchdog.Ping = c.ping
	return c
}

// Open is sql.Open with a [Connector].
func Open(p *panel.Panel, id, driverName, dataSourceName string) (*sql.DB, error) {
	// A DB is the only way to a registered driver. It connects to nothing.
	db, err := sql.Open(driverName, dataSourceName)
	if err != nil {
		return nil, err
	}
	d := db.Driver()
	if err := db.Close(); err != nil {
		return nil, err
	}
	var next driver.Connector = namedConnector{d, dataSourceName}
	if d, ok := d.(driver.DriverContext); ok {
		if next, err = d.OpenConnector(dataSourceName); err != nil {
			return nil, err
		}
	}
	return sql.OpenDB(Connector(p, id, next)), nil
}

// Unwrap returns the driver's own connection for the one that sql.Conn.Raw
// gives. What is done with it does not go through the breaker.
func Unwrap(driverConn any) any {
	if c, ok := driverConn.(interface{ unwrap() driver.Conn }); ok {
		return Unwrap(c.unwrap())
	}
	return driverConn
}

type connector struct {
	driver.Connector
	breaker *panel.Breaker
	// resetsHang is set when resetting a session took all of a caller's time. Until
	// one succeeds, resets are part of the calls that follow them, and so are counted.
	resetsHang atomic.Bool
	// connectTime is how long the latest good Connect took, or 0 before the first.
	connectTime atomic.Int64
	silence     silence
	errSilent   error
	watchdog    sqlcall.Watchdog
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	call, err := adapter.Begin(ctx, c.breaker, adapter.Kept|adapter.Connects|adapter.Unmetered)
	if err != nil {
		return nil, err
	}
	wasSuspected := c.silence.isSuspected()
	forWaiter := isForWaiter() // On a silent database it gets a short time, or none: see waiters.go.
	if forWaiter && c.silence.isCertain() {
		return nil, c.turnAway(call)
	}
	var (
		next  driver.Conn
		given context.Context
		end   context.CancelCauseFunc = func(error) {}
		began                         = time.Now()
	)
	err = call.Try(func(ctx context.Context) (a adapter.Attempt) {
		if forWaiter {
			ctx, end = context.WithCancelCause(ctx)
			defer c.cutShortInSilence(call, end)()
		}
		given = ctx
		next, a.Err = connect(ctx, c.Connector)
		return a
	})
	wasCutShort := func() bool { return errors.Is(context.Cause(given), c.errSilent) }
	if err != nil {
		defer end(nil)
		switch {
		case wasCutShort():
			c.silence.confirm()
			return nil, call.End(adapter.Timeout, c.errSilent)
		case sqlcall.HasEnded(ctx):
			if c.connectTime.Load() > 0 { // Otherwise connecting may always be this slow.
				c.silence.unanswered()
			}
		case given.Err() != nil:
			c.silence.timedOut(wasSuspected)
		}
		return nil, withoutRepeat(call.End(sqlcall.JudgeConnect(err), err))
	}
	c.connectTime.Store(int64(max(time.Since(began), 1)))
	call.Report(adapter.Ignored, nil) // A database that takes connections may still answer no statement.
	wrapped := &conn{
		next: next, connector: c, breaker: c.breaker, dialect: dialectOf(next), socket: socketOf(next),
		connect: call, endConnect: end, connected: time.Now(),
	}
	wrapped.getsStuck = wrapped.socket != nil && packageOf(next) == libpq
	wrapped.resetter, _ = next.(driver.SessionResetter)
	wrapped.validator, _ = next.(driver.Validator)
	// If it is the caller who has left, the connection is still good for the pool.
	if err := hold(given, call); err != nil && ctx.Err() == nil {
		if _ = wrapped.Close(); wasCutShort() {
			err = c.errSilent
		}
		return nil, err
	}
	return wrapped.withOptionalMethods(), nil
}

// ping reaches the server on a connection of its own, past the pool and the breaker.
func (c *connector) ping(ctx context.Context) error {
	conn, err := connect(ctx, c.Connector)
	if err != nil {
		return err
	}
	defer conn.Close()
	if socket := socketOf(conn); socket != nil {
		defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	}
	if pinger, ok := conn.(driver.Pinger); ok { // A pooler takes connections even if its server is gone.
		return pinger.Ping(ctx)
	}
	return nil
}

// Close is called by sql.DB.Close.
func (c *connector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// namedConnector stands in for a driver that has no connector of its own.
type namedConnector struct {
	driver driver.Driver
	name   string
}

func (c namedConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c namedConnector) Driver() driver.Driver                        { return c.driver }
