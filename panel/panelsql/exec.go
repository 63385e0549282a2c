package panelsql

import (
	"context"
	"database/sql/driver"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// A driver may answer a statement with ErrSkip, as MySQL's does if there are
// arguments. database/sql then prepares it and runs it. The call stays open
// in conn.skipped meanwhile, so that all three share one slot and one timeout.

func (c *conn) exec(ctx context.Context, text string, s *step, work func(context.Context) (driver.Result, error)) (result driver.Result, err error) {
	after, e := c.read(text)
	if s == nil {
		if c.session.isAborted() {
			if rolledBack, err := c.afterAbort(e); err != nil {
				return nil, err
			} else if rolledBack {
				return driver.RowsAffected(0), nil
			}
			after, _ = c.read(text)
		}
		s = &c.execStep
		if err := s.begin(ctx, c, e, 0); err != nil {
			return nil, err
		}
	}
	err = s.runStatement(text, after, func(ctx context.Context) (err error) {
		result, err = work(ctx)
		return err
	})
	if err == nil {
		s.note(adapter.Success, nil)
		release(&s.call)
	}
	return result, err
}

// query runs a call that lasts until its rows are closed.
func (c *conn) query(ctx context.Context, text string, s *step, work func(context.Context) (driver.Rows, error)) (driver.Rows, error) {
	after, e := c.read(text)
	if s == nil {
		if c.session.isAborted() {
			if _, err := c.afterAbort(e); err != nil {
				return nil, err
			}
			after, _ = c.read(text)
		}
		s = new(step)
		if err := s.begin(ctx, c, e, adapter.InParts); err != nil {
			return nil, err
		}
	}
	var next driver.Rows
	err := s.runStatement(text, after, func(ctx context.Context) (err error) {
		next, err = work(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newRows(s, next), nil
}

// read returns the effect of text, and the transaction as text would leave it. In a
// sql.Tx, whose beginning and end are known, it need not look at the text.
func (c *conn) read(text string) (sqltext.Transaction, sqltext.Effect) {
	if c.tx != nil {
		return c.session.transaction, sqltext.Works
	}
	return c.session.transaction.Read(text, c.dialect)
}

// runStatement is run for a statement that, if it succeeds, leaves the transaction as after.
func (s *step) runStatement(text string, after sqltext.Transaction, work func(context.Context) error) error {
	c := s.conn
	err := s.run(false, work)
	if isSkip(err) {
		c.skipped, c.skippedText = s, text
		return err
	}
	c.checkout.statements++
	c.checkout.letIn, c.checkout.lastEffect = s.letsIn, s.effect
	if err == nil && s.effect&sqltext.Ends != 0 {
		c.session.endTransaction()
	}
	if err == nil {
		c.session.transaction = after
	}
	return err
}

// dropSkipped withdraws a skipped statement that was never run after all.
func (c *conn) dropSkipped() {
	if c.skipped != nil {
		c.skipped.discard()
		c.skipped = nil
	}
}

// discard ends the step uncounted, unless it has been counted.
func (s *step) discard() {
	s.call.Withdraw()
	release(&s.call)
}
