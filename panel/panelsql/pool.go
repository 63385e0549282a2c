package panelsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
)

// IsValid is called whenever the connection goes back to the pool. One with an
// aborted transaction stays there even if it is broken, since the rest of that
// transaction must not run on another.
func (c *conn) IsValid() bool {
	c.endCheckout()
	return c.session.isAborted() || c.isUsable()
}

func (c *conn) isUsable() bool { return !c.bad && (c.validator == nil || c.validator.IsValid()) }

// ResetSession is called when the connection leaves the pool again. Some drivers
// ping the server in it, so it must not hang, or wait while the circuit is open.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.checkout != (checkout{}) { // A wrapper around this one hides IsValid.
		c.endCheckout()
	}
	if c.session.isAborted() {
		if time.Since(c.session.abortedAt) < abortedInPool {
			return nil
		}
		c.rollBack()
	}
	if c.bad {
		return driver.ErrBadConn
	}
	if c.resetter == nil {
		return nil
	}
	if c.resetDeferred = c.breaker.State() != panel.Closed || c.connector.resetsHang.Load(); c.resetDeferred {
		return nil
	}
	bounded := c.bound(ctx)
	c.reset(bounded)
	timedOut := c.bad && bounded.Err() != nil && ctx.Err() == nil
	if c.endBound(bounded); !c.bad {
		return nil
	}
	if sqlcall.HasEnded(ctx) {
		c.connector.silence.unanswered()
		if !errors.Is(ctx.Err(), context.Canceled) {
			c.connector.resetsHang.Store(true)
		}
	}
	// ErrBadConn would have database/sql wait as long again on the next connection.
	if c.resetTimedOut = timedOut; timedOut {
		return nil
	}
	return driver.ErrBadConn
}

// ready makes a reset that was put off.
func (c *conn) ready(ctx context.Context) error {
	if c.resetDeferred {
		c.resetDeferred = false
		if c.reset(ctx); !c.bad {
			c.connector.resetsHang.Store(false)
		}
	}
	if c.bad {
		return driver.ErrBadConn
	}
	return nil
}

// reset heeds no error but ErrBadConn, like database/sql.
func (c *conn) reset(ctx context.Context) {
	if c.resetter == nil {
		return
	}
	if err := c.resetter.ResetSession(ctx); err != nil && errors.Is(err, driver.ErrBadConn) {
		c.bad = true
	}
}

// staysFresh is how long a new connection is taken to be alive, so that the failure
// of its first statement counts against the server.
const staysFresh = time.Second

// mayBeStale reports whether the connection has sat idle since the server last answered on it.
func (c *conn) mayBeStale() bool { return c.reused || time.Since(c.connected) > staysFresh }

// isDead asks the driver, in both of the ways that database/sql does.
func (c *conn) isDead(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	if c.isUsable() {
		c.reset(ctx)
	}
	return !c.isUsable()
}
