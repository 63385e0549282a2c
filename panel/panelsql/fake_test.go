package panelsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

// fake is a database for fake time, and for drivers that are not at hand. Its
// connections have only the methods that every driver must have, unless modern.
type fake struct {
	driver.Connector
	modern      bool
	oneArgument bool
	// answer is asked at each step that talks to the server, and may be nil.
	answer                     func(ctx context.Context, step string) error
	rowTime                    time.Duration
	opened, closed, statements atomic.Int32
	hungUp                     atomic.Bool
}

func (f *fake) open(r *at.Rig) *sql.DB {
	db := sql.OpenDB(panelsql.Connector(r.Panel, at.ID, f))
	r.Cleanup(func() { db.Close() })
	return db
}

func (f *fake) ask(ctx context.Context, step string) error {
	if step == "statement" {
		f.statements.Add(1)
	}
	if f.answer == nil {
		return nil
	}
	return f.answer(ctx, step)
}

func (f *fake) Connect(ctx context.Context) (driver.Conn, error) {
	if err := f.ask(ctx, "connect"); err != nil {
		return nil, err
	}
	if f.opened.Add(1); f.modern {
		return modernConn{plainConn{f}}, nil
	}
	return plainConn{f}, nil
}

type plainConn struct{ *fake }

func (c plainConn) Prepare(string) (driver.Stmt, error) { return plainStmt(c), nil }
func (c plainConn) Begin() (driver.Tx, error)           { return c, nil }
func (c plainConn) Commit() error                       { return nil }
func (c plainConn) Rollback() error                     { return nil }
func (c plainConn) Close() error                        { c.closed.Add(1); return nil }

type plainStmt struct{ *fake }

func (plainStmt) Close() error { return nil }

func (s plainStmt) NumInput() int {
	if s.oneArgument {
		return 1
	}
	return -1
}

func (s plainStmt) Exec(args []driver.Value) (driver.Result, error) {
	return driver.RowsAffected(len(args[0].(string))), s.ask(context.Background(), "statement")
}

func (s plainStmt) Query([]driver.Value) (driver.Rows, error) {
	return &fakeRows{fake: s.fake}, s.ask(context.Background(), "statement")
}

// ColumnConverter makes every argument a string.
func (plainStmt) ColumnConverter(int) driver.ValueConverter { return driver.String }

type modernConn struct{ plainConn }

func (c modernConn) IsValid() bool                          { return !c.hungUp.Load() }
func (c modernConn) ResetSession(ctx context.Context) error { return c.ask(ctx, "reset") }
func (c modernConn) Ping(ctx context.Context) error         { return c.ask(ctx, "statement") }

func (c modernConn) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	return modernTx{c.plainConn, ctx}, c.ask(ctx, "begin")
}

func (c modernConn) PrepareContext(ctx context.Context, _ string) (driver.Stmt, error) {
	return modernStmt{plainStmt{c.fake}}, c.ask(ctx, "prepare")
}

type modernTx struct {
	plainConn
	ctx context.Context
}

func (t modernTx) Commit() error { return t.ask(t.ctx, "commit") }

type modernStmt struct{ plainStmt }

func (s modernStmt) ExecContext(ctx context.Context, _ []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, s.ask(ctx, "statement")
}

func (s modernStmt) QueryContext(ctx context.Context, _ []driver.NamedValue) (driver.Rows, error) {
	return &fakeRows{fake: s.fake}, s.ask(ctx, "statement")
}

func (c modernConn) ExecContext(ctx context.Context, _ string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		return nil, driver.ErrSkip
	}
	return driver.ResultNoRows, c.ask(ctx, "statement")
}

func (c modernConn) QueryContext(ctx context.Context, _ string, args []driver.NamedValue) (driver.Rows, error) {
	if len(args) > 0 {
		return nil, driver.ErrSkip
	}
	return &fakeRows{fake: c.fake}, c.ask(ctx, "statement")
}

// fakeRows are two sets of ten, and never look at a context.
type fakeRows struct {
	*fake
	set, row int
}

func (r *fakeRows) Columns() []string      { return []string{"set" + strconv.Itoa(r.set)} }
func (r *fakeRows) Close() error           { return nil }
func (r *fakeRows) HasNextResultSet() bool { return r.set == 0 }

func (r *fakeRows) NextResultSet() error {
	if r.set, r.row = r.set+1, 0; r.set > 1 {
		return io.EOF
	}
	return nil
}

func (r *fakeRows) Next(dest []driver.Value) error {
	if r.row++; r.row > 10 {
		return io.EOF
	}
	time.Sleep(r.rowTime)
	dest[0] = int64(r.row)
	return r.ask(context.Background(), "row")
}
