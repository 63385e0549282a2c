package panelsql

import (
	"context"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// A connection is checked out of the pool for one statement, one transaction or
// one sql.Conn. Only the first statement of a checkout can be refused: any later
// one may be the one that commits or unlocks.

// checkout is what has happened since a connection left the pool.
type checkout struct {
	statements int
	letIn      bool           // nothing more is refused
	lastEffect sqltext.Effect // of the latest statement
	// lastFailed says that the latest step failed or was interrupted. If the
	// connection is now broken, that is not counted as another failure.
	lastFailed bool
	timedOut   bool // our timeout has interrupted one of its steps
}

// session is what the server remembers of a connection, as far as we know.
type session struct {
	transaction sqltext.Transaction
	// pooledOpen says that the transaction has been back in the pool, as one does
	// that was begun straight on the DB.
	pooledOpen bool
	// pooledSetting says that a setting was once changed straight on the DB.
	pooledSetting bool
	// abortedAt is when our timeout interrupted the transaction, or zero. The
	// database may then have rolled it back, as SQLite does, or the driver may have
	// hung up. Either way later statements would each commit by themselves.
	abortedAt time.Time
}

const (
	// abortedInPool is how long an aborted transaction that was begun straight on
	// the DB waits for its ROLLBACK. Without a limit it could block the pool for good.
	abortedInPool = 10 * time.Second
	rollbackLimit = time.Second
)

func (s *session) isAborted() bool { return !s.abortedAt.IsZero() }

func (s *session) endTransaction() {
	s.transaction.End()
	s.pooledOpen, s.abortedAt = false, time.Time{}
}

// mustRun reports whether a statement is never refused, because that could leave a
// transaction open, a lock held or a setting changed.
func (c *conn) mustRun(e sqltext.Effect) bool {
	onlyEnds := e&sqltext.Ends != 0 && e&(sqltext.Begins|sqltext.Works) == 0
	return c.checkout.letIn || c.session.transaction.Open ||
		c.reused && (onlyEnds || e&sqltext.Unlocks != 0) ||
		c.session.pooledSetting && e == sqltext.Sets
}

// endCheckout is called when the connection goes back to the pool.
func (c *conn) endCheckout() {
	if c.dropSkipped(); c.execStep.conn != nil {
		c.execStep = step{} // An idle connection keeps no caller's context in memory.
	}
	s := &c.session
	// Once a sql.Conn is closed, nobody will end its aborted transaction. One that was
	// begun straight on the DB may still get its ROLLBACK.
	if s.isAborted() && !s.pooledOpen && c.checkout.statements > 1 {
		c.rollBack()
	}
	// Whoever waits for this connection would spend another whole timeout on it. If
	// it is given up, they come to Connect, which turns them away if need be.
	if c.checkout.timedOut && c.dialect != sqltext.SQLite && (c.socket != nil || c.connector.silence.isCertain()) {
		c.bad = true
	}
	s.pooledOpen = s.transaction.Open
	s.pooledSetting = s.pooledSetting || c.checkout.statements == 1 && c.checkout.lastEffect&sqltext.Sets != 0
	c.checkout, c.reused = checkout{}, true
}

// afterAbort handles a statement in an aborted transaction. The statement is still
// to run unless it returns true or an error.
func (c *conn) afterAbort(e sqltext.Effect) (rolledBack bool, err error) {
	switch {
	case c.tx != nil:
		return false, sqlcall.ErrAborted
	case e&sqltext.RollsBack != 0, e&sqltext.Begins != 0 && e&sqltext.Commits == 0:
		c.rollBack()
		return e == sqltext.RollsBack, nil
	case e&sqltext.Commits != 0:
		c.rollBack()
		return false, sqlcall.ErrAborted
	case e&sqltext.Works != 0, e == 0:
		return false, sqlcall.ErrAborted
	}
	return false, nil
}

// interrupted is called when our timeout has broken off a statement.
func (s *step) interrupted() {
	c, e := s.conn, s.effect
	c.checkout.timedOut = true
	c.connector.silence.timedOut(s.wasSuspected)
	// Nobody knows which locks the session now holds. Most drivers have hung up
	// already, but lib/pq does not after a prepared statement.
	c.bad = c.bad || c.getsStuck || e&sqltext.Unlocks != 0
	switch {
	case c.session.transaction.Open && e&sqltext.Ends == 0:
		c.session.abortedAt = time.Now()
	case c.session.transaction.Open, e&sqltext.Begins != 0:
		// Its user takes it to be over, or not to have begun. A server that has just
		// timed out is not waited for again.
		c.bad = c.bad || c.dialect != sqltext.SQLite
		c.rollBack()
	}
}

// rollBack ends a transaction that was begun by hand, if the server still has it.
// To close the connection would do as well, but would lose a database in memory.
func (c *conn) rollBack() {
	c.session.endTransaction()
	if !c.bad {
		ctx, cancel := context.WithTimeout(context.Background(), rollbackLimit)
		defer cancel()
		if c.getsStuck {
			defer c.watchSocket(ctx)()
		}
		c.checkRolledBack(execDirectly(ctx, c.next, "ROLLBACK"))
	}
}

// checkRolledBack gives up the connection unless it is known to be out of its transaction.
func (c *conn) checkRolledBack(err error) {
	if err != nil && !strings.Contains(err.Error(), "no transaction is active") { // SQLite's words
		c.bad = true
	}
}
