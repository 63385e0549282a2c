package panelsql

import (
	"context"
	"database/sql/driver"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// PrepareContext lets nothing in, since database/sql also calls it ahead of a
// statement that has yet to ask for a slot.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.skippedText != query {
		c.dropSkipped()
	}
	_, e := c.read(query)
	st, s := &stmt{conn: c, text: query}, c.skipped
	if c.skipped = nil; s == nil {
		if c.session.isAborted() && e&sqltext.Works != 0 {
			return nil, sqlcall.ErrAborted
		}
		s = new(step)
		if err := s.begin(ctx, c, e, adapter.Unmetered); err != nil {
			return nil, err
		}
		s.effect, st.prepare = 0, &s.call
	}
	err := s.run(true, func(ctx context.Context) (err error) {
		st.next, err = prepare(ctx, c.next, query)
		return err
	})
	switch {
	case isSkip(err): // It means nothing here, so it is the caller's error.
		return nil, s.call.End(adapter.Ignored, err)
	case err != nil:
		if c.session.isAborted() && c.tx == nil && e&sqltext.Ends != 0 {
			c.rollBack() // The statement that was to end it cannot run.
		}
		return nil, err
	case st.prepare == nil:
		c.skipped, st.skipped = s, true
	default:
		if err := hold(s.ctx, st.prepare); err != nil {
			s.note(adapter.Timeout, err)
			_ = st.Close()
			return nil, err
		}
	}
	if converter, ok := st.next.(columnConverter); ok {
		return convertingStmt{st, converter}, nil
	}
	return st, nil
}

type stmt struct {
	next    driver.Stmt
	conn    *conn
	text    string
	prepare *adapter.Call // whose context the driver may have kept; nil if it was a skipped statement's
	skipped bool          // it is about to run as conn.skipped
}

// convertingStmt is a type of its own because the mere presence of a converter
// changes how database/sql treats arguments.
type convertingStmt struct {
	*stmt
	columnConverter
}

// takeSkipped returns the call that is waiting for this statement, or nil.
func (s *stmt) takeSkipped() (waiting *step) {
	if s.skipped {
		waiting, s.conn.skipped, s.skipped = s.conn.skipped, nil, false
	}
	return waiting
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, s.text, s.takeSkipped(), func(ctx context.Context) (driver.Result, error) { return execStmt(ctx, s.next, args) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.text, s.takeSkipped(), func(ctx context.Context) (driver.Rows, error) { return queryStmt(ctx, s.next, args) })
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), withOrdinals(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), withOrdinals(args))
}

func (s *stmt) NumInput() int { return s.next.NumInput() }

func (s *stmt) Close() error {
	if s.skipped { // database/sql has refused its arguments.
		s.conn.dropSkipped()
	}
	if s.prepare != nil {
		defer release(s.prepare)
	}
	return s.next.Close()
}

func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.next.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}
