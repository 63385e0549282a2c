package panelpgx

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
)

func (st *statements) beginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	s, err := st.begin(ctx, 0)
	if err != nil {
		return nil, err
	}
	var next pgx.Tx
	err = s.try(func(ctx context.Context, _ querier) (err error) {
		next, err = s.session.conn.BeginTx(ctx, options)
		return err
	})
	if err != nil {
		return nil, s.end(err)
	}
	t := newTx(s, next)
	if s.session.answered = true; !s.call.IsProbe() {
		return t, s.endUncounted(nil)
	}
	s.call.Lift()
	s.call.Release()
	t.probe, s.session.probe = &s.call, &s.call
	return t, nil
}

// savepoint is a transaction inside another, and the part that all transactions have.
type savepoint struct {
	statements
	next   pgx.Tx
	closed bool
}

func (t *savepoint) Conn() *pgx.Conn                { return t.next.Conn() }
func (t *savepoint) LargeObjects() pgx.LargeObjects { return t.next.LargeObjects() }

// control runs a step that is counted only if it fails.
func (t *savepoint) control(ctx context.Context, work func(context.Context) error) error {
	s, err := t.begin(ctx, adapter.Unmetered)
	if err != nil {
		return err
	}
	return s.endUncounted(s.try(func(ctx context.Context, _ querier) error { return work(ctx) }))
}

func (t *savepoint) Prepare(ctx context.Context, name, sql string) (description *pgconn.StatementDescription, err error) {
	err = t.control(ctx, func(ctx context.Context) (err error) {
		description, err = t.next.Prepare(ctx, name, sql)
		return err
	})
	return description, err
}

func (t *savepoint) Begin(ctx context.Context) (pgx.Tx, error) {
	var next pgx.Tx
	err := t.control(ctx, func(ctx context.Context) (err error) {
		next, err = t.next.Begin(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &savepoint{statements: statements{t.pool, t.held, next}, next: next}, nil
}

func (t *savepoint) Commit(ctx context.Context) error { return t.finish(ctx, t.next.Commit) }

func (t *savepoint) Rollback(ctx context.Context) error { return t.finish(ctx, t.next.Rollback) }

// finish tells pgx even if the caller has left, since it then closes the savepoint.
func (t *savepoint) finish(ctx context.Context, end func(context.Context) error) error {
	if t.closed || ctx.Err() != nil {
		t.closed = true
		return end(ctx)
	}
	return t.control(ctx, func(ctx context.Context) error {
		t.closed = true
		return end(ctx)
	})
}

// tx is never kept from ending: locks must be released whatever the breaker's state.
type tx struct {
	savepoint
	probe    *adapter.Call // its Begin, if that is a probe
	limit    time.Duration // for the watchdog
	releases bool          // the connection goes back when it ends
}

// newTx takes over the connection of the step that began it.
func newTx(begin *step, next pgx.Tx) *tx {
	t := &tx{limit: sqlcall.EndingLimit(begin.caller, &begin.call), releases: begin.releases}
	t.statements, t.next = statements{begin.pool, begin.session, next}, next
	begin.handOver()
	return t
}

// Commit is counted only if it fails or outlasts the timeout.
func (t *tx) Commit(ctx context.Context) error {
	if t.closed || t.held.conn == nil {
		return t.next.Commit(ctx)
	}
	if t.held.aborted {
		_ = t.Rollback(ctx)
		return sqlcall.ErrAborted
	}
	defer t.end()
	s, err := t.begin(ctx, adapter.Unmetered)
	if err != nil { // The caller has left.
		return t.guard(ctx, t.next.Commit)
	}
	if err = t.guard(ctx, t.next.Commit); err != nil {
		_ = s.end(err)
		return err
	}
	return s.endUncounted(nil)
}

func (t *tx) Rollback(ctx context.Context) error {
	if t.closed || t.held.conn == nil {
		return t.next.Rollback(ctx)
	}
	defer t.end()
	aborted, err := t.held.aborted, t.guard(ctx, t.next.Rollback)
	if aborted { // The server rolls back when it finds the connection closed.
		return nil
	}
	if err != nil && t.probe != nil {
		t.probe.Report(adapter.Ignored, nil)
	}
	return err
}

// guard runs pgx's Commit or Rollback under the watchdog.
func (t *tx) guard(ctx context.Context, end func(context.Context) error) error {
	conn := t.held.conn.Conn()
	cutOff, err := t.pool.watchdog.Guard(t.limit, conn.PgConn().Conn(), func() error { return end(ctx) })
	if cutOff {
		_ = conn.Close(ctx)
	}
	return err
}

// end counts a probe that ran no statement as a success.
func (t *tx) end() {
	if t.closed = true; t.probe != nil {
		t.held.probe = nil
		_ = t.probe.End(adapter.Success, nil)
	}
	if t.releases {
		t.held.release()
	}
}
