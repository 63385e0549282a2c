package panelsql

import (
	"context"
	"database/sql/driver"
	"net"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// conn has the optional methods of a connection. Where the driver lacks one, it
// does what database/sql would have done. It needs no lock: database/sql calls a
// connection, and its statements, rows and transaction, on one goroutine at a time.
type conn struct {
	next       driver.Conn
	resetter   driver.SessionResetter // next, or nil
	validator  driver.Validator       // next, or nil
	connector  *connector
	breaker    *panel.Breaker
	dialect    sqltext.Dialect
	socket     net.Conn                // nil unless the driver is known
	getsStuck  bool                    // the driver needs help to be interrupted
	connect    *adapter.Call           // whose context the driver may have kept
	endConnect context.CancelCauseFunc // ends that context
	connected  time.Time

	checkout    checkout
	session     session
	tx          *tx
	openRows    int
	execStep    step  // saves each Exec an allocation
	skipped     *step // a statement that is about to be prepared and run
	skippedText string
	spareBound  *lazyBound

	reused        bool // it has been in the pool
	bad           bool // not to be used again
	resetDeferred bool // the next step begins by resetting the session
	resetTimedOut bool // the next step's time is used up
}

// A connection offers to run unprepared statements only if its driver does.
// Otherwise database/sql would convert their arguments without the help of the
// prepared statement, and refuse those that only it knows.
type (
	execConn struct {
		conn   *conn
		execer driver.ExecerContext
	}
	queryConn struct {
		conn    *conn
		queryer driver.QueryerContext
	}
)

func (c *conn) withOptionalMethods() driver.Conn {
	e, q := &execConn{c, asExecer(c.next)}, &queryConn{c, asQueryer(c.next)}
	switch {
	case e.execer != nil && q.queryer != nil:
		return &struct {
			*conn
			*execConn
			*queryConn
		}{c, e, q}
	case e.execer != nil:
		return &struct {
			*conn
			*execConn
		}{c, e}
	case q.queryer != nil:
		return &struct {
			*conn
			*queryConn
		}{c, q}
	}
	return c
}

func (c *execConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.conn.exec(ctx, query, nil, func(ctx context.Context) (driver.Result, error) { return c.execer.ExecContext(ctx, query, args) })
}

func (c *execConn) Exec(query string, args []driver.Value) (driver.Result, error) {
	return c.ExecContext(context.Background(), query, withOrdinals(args))
}

func (c *queryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.conn.query(ctx, query, nil, func(ctx context.Context) (driver.Rows, error) { return c.queryer.QueryContext(ctx, query, args) })
}

func (c *queryConn) Query(query string, args []driver.Value) (driver.Rows, error) {
	return c.QueryContext(context.Background(), query, withOrdinals(args))
}

func (c *conn) Ping(ctx context.Context) error {
	pinger, ok := c.next.(driver.Pinger)
	if !ok {
		return nil
	}
	_, err := c.exec(ctx, "", nil, func(ctx context.Context) (driver.Result, error) { return nil, pinger.Ping(ctx) })
	return err
}

func (c *conn) Close() error {
	c.dropSkipped()
	defer release(c.connect)
	defer c.endConnect(nil)
	return c.next.Close()
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.next.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

// unwrap hands over the driver's connection, on which anything may then be begun.
func (c *conn) unwrap() driver.Conn {
	if c.checkout.letIn = true; c.resetDeferred {
		ctx, cancel := adapter.Bound(context.Background(), c.breaker)
		defer cancel()
		_ = c.ready(ctx) // The driver will say so itself.
	}
	return c.next
}
