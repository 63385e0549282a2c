package panelsql

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// A connection is checked out of the pool for one statement, one transaction or
// one sql.Conn. Only the first statement of a checkout can be refused: any later
// one may be the one that commits or unlocks.

// checkout is what has happened since a connection left the pool.
type checkout struct {
	statements int
	letIn      bool   // nothing more is refused
	lastEffect effect // of the latest statement
	// troubled says that the latest step failed or was interrupted. If the
	// connection is now broken, that is no news.
	troubled bool
}

// session is what the server remembers of a connection, as far as we know.
type session struct {
	transaction transaction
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

var errAborted = fmt.Errorf("panelsql: the transaction can only be rolled back, since one of its statements was interrupted: %w", panel.ErrTimeout)

const (
	// abortedInPool is how long an aborted transaction that was begun straight on
	// the DB waits for its ROLLBACK. Without a limit it could block the pool for good.
	abortedInPool = 10 * time.Second
	rollbackLimit = time.Second
)

func (s *session) isAborted() bool { return !s.abortedAt.IsZero() }

func (s *session) endTransaction() {
	*s = session{transaction: transaction{implicit: s.transaction.implicit}, pooledSetting: s.pooledSetting}
}

// mustRun reports whether to refuse a statement could leave the session in a
// state that its user was not allowed to end.
func (c *conn) mustRun(e effect) bool {
	return c.checkout.letIn || c.session.transaction.open ||
		c.reused && (e&(commits|rollsBack) != 0 && e&(begins|works) == 0 || e&unlocks != 0) ||
		c.session.pooledSetting && e == sets
}

// endCheckout is called when the connection goes back to the pool.
func (c *conn) endCheckout() {
	if c.dropSkipped(); c.execStep.conn != nil {
		c.execStep = step{} // An idle connection keeps no caller's context in memory.
	}
	s := &c.session
	// The holder of a sql.Conn is gone. One who began straight on the DB is not.
	if s.isAborted() && !s.pooledOpen && c.checkout.statements > 1 {
		c.rollBack()
	}
	s.pooledOpen = s.transaction.open
	s.pooledSetting = s.pooledSetting || c.checkout.statements == 1 && c.checkout.lastEffect&sets != 0
	c.checkout, c.reused = checkout{}, true
}

// afterAbort answers for a statement in an aborted transaction. With neither
// result, the statement is to run.
func (c *conn) afterAbort(e effect) (rolledBack bool, err error) {
	switch {
	case c.tx != nil:
		return false, errAborted
	case e&rollsBack != 0, e&begins != 0 && e&commits == 0:
		c.rollBack()
		return e == rollsBack, nil
	case e&commits != 0:
		c.rollBack()
		return false, errAborted
	case e&works != 0, e == 0:
		return false, errAborted
	}
	return false, nil
}

// interrupted is called when our timeout has broken off a statement.
func (c *conn) interrupted(e effect) {
	// Nobody knows which locks the session now holds. Most drivers have hung up
	// already, but lib/pq does not after a prepared statement.
	c.bad = c.bad || c.socket != nil || e&unlocks != 0
	switch {
	case c.session.transaction.open && e&(commits|rollsBack) == 0:
		c.session.abortedAt = time.Now()
	case c.session.transaction.open, e&begins != 0:
		// Its user takes it to be over, or not to have begun. A server that has just
		// timed out is not waited for again.
		c.bad = c.bad || c.dialect != sqlite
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
		if c.socket != nil {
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
