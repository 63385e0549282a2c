package panelsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// step is a call on a connection: a statement, Ping, Prepare, Begin or Commit.
type step struct {
	call adapter.Call
	conn *conn
	// caller is the caller's context, and ctx the one that the driver was given.
	caller, ctx  context.Context
	next         driver.Rows // of a query
	stopWatch    func()      // of the socket, while rows are open
	effect       sqltext.Effect
	first        bool // nothing in its checkout had been let in before it
	letsIn       bool // after this statement, nothing more in its checkout is refused
	wasSuspected bool // the database was suspected of silence when the step began
	failed       bool // reading its rows has failed
}

// begin readies s, and asks the breaker unless the step must run.
func (s *step) begin(ctx context.Context, c *conn, e sqltext.Effect, o adapter.Options) error {
	c.dropSkipped()
	if s.conn != nil {
		*s = step{}
	}
	s.conn, s.caller, s.ctx, s.effect, s.first = c, ctx, ctx, e, !c.checkout.letIn
	s.wasSuspected = c.connector.silence.isSuspected()
	if s.letsIn = true; c.mustRun(e) {
		o |= adapter.Continues
		// A statement that gets past an open circuit only to tidy up lets in no others.
		s.letsIn = !s.first || c.session.transaction.Open || c.breaker.State() == panel.Closed
	}
	return s.call.Begin(ctx, c.breaker, o|adapter.Kept)
}

// run does the step's work. With an error other than ErrSkip, the step has ended.
// more says that the statement's own work is still to come.
func (s *step) run(more bool, work func(context.Context) error) error {
	c := s.conn
	if c.resetTimedOut {
		c.resetTimedOut = false
		s.interrupted()
		return s.call.End(adapter.Timeout, panel.ErrTimeout)
	}
	err := s.call.Try(func(ctx context.Context) (a adapter.Attempt) {
		if s.ctx = ctx; c.getsStuck {
			defer c.watchSocket(ctx)()
		}
		if a.Err = c.ready(ctx); a.Err == nil {
			a.Err = work(ctx)
		}
		a.Unfinished = more || isSkip(a.Err)
		return a
	})
	if err == nil {
		c.connector.silence.answered()
	}
	if err == nil || isSkip(err) {
		return err
	}
	verdict := s.judge(err)
	if verdict == adapter.Success {
		c.connector.silence.answered()
	} else if sqlcall.HasEnded(s.caller) {
		c.connector.silence.unanswered()
	}
	s.note(verdict, err)
	return s.failure(s.call.End(verdict, err))
}

// isSkip reports whether a driver asks for a statement to be prepared first.
func isSkip(err error) bool { return err == driver.ErrSkip } //nolint:errorlint // So does database/sql.

// note records the step's result for the steps that follow.
func (s *step) note(v adapter.Verdict, err error) {
	c := s.conn
	if err == nil && !c.session.transaction.Open {
		c.checkout.lastFailed = false
		return
	}
	ended := s.ctx.Err() != nil
	c.checkout.lastFailed = err != nil || ended
	c.tx.settleProbe(s, v, err)
	if ended && !sqlcall.HasEnded(s.caller) && (err != nil || !c.isUsable()) {
		s.interrupted()
	} else if err != nil && s.effect&sqltext.Ends != 0 && c.tx == nil {
		// The transaction may still be open, but another try at ending it must run anyway.
		c.session.endTransaction()
	}
}

// failure returns the error for the caller.
func (s *step) failure(err error) error {
	if isLateBadConn(err) {
		s.conn.bad = true
	} else if s.conn.session.isAborted() && errors.Is(err, driver.ErrBadConn) {
		return sqlcall.ErrAborted // or database/sql would carry on with another connection
	}
	return withoutRepeat(err)
}

// judge says what an error shows of the database, given what its connection has been through.
func (s *step) judge(err error) adapter.Verdict {
	c := s.conn
	verdict, answered := classify(err)
	badConn := errors.Is(err, driver.ErrBadConn)
	switch {
	case verdict != adapter.Failure:
	case c.checkout.lastFailed && (badConn || !answered && s.next != nil):
		return adapter.Ignored
	case !answered && s.next == nil && c.openRows > 0:
		return adapter.Ignored // Most drivers take no statement while they read rows.
	case !answered && !badConn && c.isKnownIntact() && !isNetworkError(err):
		return adapter.Ignored // The driver has refused something by itself.
	case s.first && s.next == nil && c.mayBeStale() && (badConn || c.isDead(s.ctx)):
		// It may have died in the pool, under a server that is well. If the server
		// is not, a new connection will show it.
		return adapter.Ignored
	case badConn && rejectsReadOnly(c.next):
		return adapter.PartialFailure
	}
	return verdict
}

// hold withdraws a step that has succeeded, and leaves ctx, which the driver may
// have kept, to follow the caller's until release. It fails if ctx has ended already.
func hold(ctx context.Context, call *adapter.Call) error {
	call.Lift()
	call.Withdraw()
	return call.Err(ctx.Err())
}

// release ends a call that has been counted or withdrawn.
func release(call *adapter.Call) { _ = call.End(adapter.Success, nil) }
