package panelsql

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx bounds the BEGIN and then takes the timeout away, since drivers keep
// its context for the whole transaction.
func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if c.session.isAborted() {
		c.rollBack()
	}
	t := new(tx)
	s := &t.begin
	if err := s.begin(ctx, c, sqltext.Begins, 0); err != nil {
		return nil, err
	}
	err := s.run(false, func(ctx context.Context) (err error) {
		t.next, err = begin(ctx, c.next, opts)
		return err
	})
	if isSkip(err) { // It means nothing here, so it is the caller's error.
		err = s.call.End(adapter.Ignored, err)
	}
	if err != nil {
		return nil, err
	}
	t.limit = sqlcall.EndingLimit(ctx, &s.call)
	c.tx, c.session.transaction.Open = t, true
	c.checkout.letIn, c.checkout.lastFailed = true, false
	if t.probing = s.call.IsProbe(); t.probing {
		s.call.Lift()
		s.call.Release()
		err = s.call.Err(s.ctx.Err())
	} else {
		err = hold(s.ctx, &s.call)
	}
	if err != nil { // It began too late to be of use.
		c.checkRolledBack(t.Rollback())
		return nil, err
	}
	return t, nil
}

// tx is never kept from ending: locks must be released whatever the breaker's state.
type tx struct {
	next  driver.Tx
	begin step
	limit time.Duration // for the watchdog
	// probing says that Begin is a probe whose verdict is still to come.
	probing bool
}

// settleProbe gives the probe the result of a step in the transaction. t may be nil.
func (t *tx) settleProbe(s *step, v adapter.Verdict, err error) {
	if t != nil && t.probing {
		t.probing = false
		sqlcall.SettleProbe(s.caller, &t.begin.call, &s.call, v, err)
	}
}

// guard runs the driver's Commit or Rollback under the watchdog.
func (t *tx) guard(end func() error) error {
	c := t.begin.conn
	cutOff, err := c.connector.watchdog.Guard(t.limit, c.socket, end)
	if cutOff {
		c.bad = true
		c.connector.silence.confirm()
	}
	return err
}

// Commit is counted only if it fails or outlasts the timeout.
func (t *tx) Commit() error {
	c := t.begin.conn
	if c.session.isAborted() {
		_ = t.Rollback()
		return sqlcall.ErrAborted
	}
	defer t.end()
	s := new(step)
	if s.begin(t.begin.caller, c, 0, adapter.Unmetered) != nil { // The caller has just cancelled.
		return t.guard(t.next.Commit)
	}
	defer s.discard()
	err := t.guard(t.next.Commit)
	if err == nil {
		return nil
	}
	// After a failed statement, a driver's own error only repeats that failure.
	verdict, answered := classify(err)
	if answered || !c.checkout.lastFailed {
		s.call.Report(verdict, err)
		t.settleProbe(s, verdict, err)
	}
	c.checkout.lastFailed = true
	return err
}

func (t *tx) Rollback() error {
	defer t.end()
	c := t.begin.conn
	// After a cancelled transaction, database/sql keeps the connection only if
	// the driver has both of these. It sees ours, which always has.
	if t.begin.caller.Err() != nil && (c.resetter == nil || c.validator == nil) {
		c.bad = true
	}
	err := t.guard(t.next.Rollback)
	if err != nil {
		t.settleProbe(&t.begin, adapter.Ignored, nil)
	}
	if c.session.isAborted() { // The database may have rolled back already.
		c.checkRolledBack(err)
		return nil
	}
	return err
}

// end counts a probe that ran no statement as a success.
func (t *tx) end() {
	c := t.begin.conn
	c.tx = nil
	c.session.endTransaction()
	release(&t.begin.call)
}
