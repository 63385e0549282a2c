package panelsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// conn has every optional method. Where the driver lacks one, it does what
// database/sql would have done. That uses a connection on one goroutine at a time.
type conn struct {
	next    driver.Conn
	breaker *panel.Breaker

	bad           bool // not to be used again
	rested        bool // it comes from the pool, and has made no call since
	resetOwed     bool // the next call begins by resetting the session
	resetTimedOut bool // the next call's time is used up
}

// start runs the work of an admitted call. Unless that fails, the caller must end
// the call.
func (c *conn) start(call *adapter.Call, work func(context.Context) error) error {
	if c.resetTimedOut {
		c.resetTimedOut = false
		return call.End(adapter.Timeout, panel.ErrTimeout)
	}
	err := call.Try(func(ctx context.Context) (a adapter.Attempt) {
		if a.Err = c.ready(ctx); a.Err == nil {
			a.Err = work(ctx)
		}
		return a
	})
	rested := c.rested
	if c.rested = false; err == nil {
		return nil
	}
	verdict := classify(err)
	// It may have died in the pool, under a server that is well. If the server
	// is not, a new connection will show it.
	if verdict == adapter.Failure && rested && c.isDead(call.Context()) {
		verdict = adapter.Ignored
	}
	return c.seen(call.End(verdict, err))
}

// isDead asks the driver, in both of the ways that database/sql does.
func (c *conn) isDead(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	if c.IsValid() {
		c.reset(ctx)
	}
	return !c.IsValid()
}

func (c *conn) ready(ctx context.Context) error {
	if c.resetOwed {
		c.resetOwed = false
		c.reset(ctx)
	}
	if c.bad {
		return driver.ErrBadConn
	}
	return nil
}

// seen returns the error for the caller.
func (c *conn) seen(err error) error {
	if isLateBadConn(err) {
		c.bad = true
	}
	return withoutRepeat(err)
}

// do runs work as one call, which counts as good if it returns no error.
func (c *conn) do(ctx context.Context, good adapter.Verdict, work func(context.Context) error) error {
	call, err := adapter.Begin(ctx, c.breaker, 0)
	if err != nil {
		return err
	}
	if err := c.start(call, work); err != nil {
		return err
	}
	return call.End(good, nil)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	execer := asExecer(c.next)
	if execer == nil {
		return nil, driver.ErrSkip
	}
	err = c.do(ctx, adapter.Success, func(ctx context.Context) error {
		result, err = execer.ExecContext(ctx, query, args)
		return err
	})
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	queryer := asQueryer(c.next)
	if queryer == nil {
		return nil, driver.ErrSkip
	}
	return c.query(ctx, func(ctx context.Context) (driver.Rows, error) { return queryer.QueryContext(ctx, query, args) })
}

func (c *conn) Ping(ctx context.Context) error {
	if pinger, ok := c.next.(driver.Pinger); ok {
		return c.do(ctx, adapter.Success, pinger.Ping)
	}
	return nil
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	var next driver.Stmt
	err := c.do(ctx, adapter.Ignored, func(ctx context.Context) (err error) {
		next, err = prepare(ctx, c.next, query)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newStmt(c, next), nil
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) Close() error { return c.next.Close() }

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.next.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *conn) IsValid() bool {
	validator, ok := c.next.(driver.Validator)
	return !c.bad && (!ok || validator.IsValid())
}

// ResetSession comes before a pooled connection's next statement, and some
// drivers ping the server in it. So it must not hang, or wait while the circuit is open.
func (c *conn) ResetSession(ctx context.Context) error {
	c.rested = true
	if _, ok := c.next.(driver.SessionResetter); !ok {
		return nil
	}
	if c.resetOwed = c.breaker.State() != panel.Closed; c.resetOwed {
		return nil
	}
	bounded, cancel := adapter.Bound(ctx, c.breaker)
	defer cancel()
	if c.reset(bounded); !c.bad {
		return nil
	}
	// ErrBadConn would have database/sql wait as long again on the next connection.
	if c.resetTimedOut = bounded.Err() != nil && ctx.Err() == nil; c.resetTimedOut {
		return nil
	}
	return driver.ErrBadConn
}

// reset heeds no error but ErrBadConn, like database/sql.
func (c *conn) reset(ctx context.Context) {
	if resetter, ok := c.next.(driver.SessionResetter); ok && errors.Is(resetter.ResetSession(ctx), driver.ErrBadConn) {
		c.bad = true
	}
}
