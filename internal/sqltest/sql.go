package sqltest

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"testing"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

// executor is a pool, a held connection or a transaction. Where its client has
// several ways to do something, random chooses.
type executor interface {
	exec(ctx context.Context, random *rand.Rand, text string, args ...any) (affected int64, err error)
	query(ctx context.Context, text string) (rows, error)
	begin(ctx context.Context, random *rand.Rand) (tx executor, end func(ctx context.Context, commit bool) error, err error)
	hold(ctx context.Context) (conn executor, release func(), err error)
}

type rows interface {
	Next() bool
	Scan(...any) error
	Err() error
	Close() error
}

// unprepared is the error of a statement that could not be prepared, and so did not run.
type unprepared struct{ error }

func (u unprepared) Unwrap() error { return u.error }

// sqlExecutor is a sql.DB, sql.Conn or sql.Tx.
type sqlExecutor struct {
	on interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
}

func openSQL(t *testing.T, p *panel.Panel, driver, address string) (_ executor, closeDB func()) {
	open := sql.Open
	if p != nil {
		open = func(driver, address string) (*sql.DB, error) { return panelsql.Open(p, "db", driver, address) }
	}
	db, err := open(driver, address)
	must(t, err)
	return sqlExecutor{db}, func() { db.Close() }
}

func (e sqlExecutor) exec(ctx context.Context, random *rand.Rand, text string, args ...any) (affected int64, err error) {
	var result sql.Result
	if random.IntN(3) == 0 {
		var stmt *sql.Stmt
		if stmt, err = e.on.PrepareContext(context.Background(), text); err != nil {
			return 0, unprepared{err}
		}
		defer stmt.Close()
		result, err = stmt.ExecContext(ctx, args...)
	} else {
		result, err = e.on.ExecContext(ctx, text, args...)
	}
	if err == nil && len(args) > 0 {
		return result.RowsAffected()
	}
	return 0, err
}

func (e sqlExecutor) query(ctx context.Context, text string) (rows, error) {
	return e.on.QueryContext(ctx, text)
}

func (e sqlExecutor) begin(ctx context.Context, _ *rand.Rand) (executor, func(context.Context, bool) error, error) {
	tx, err := e.on.(interface {
		BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
	}).BeginTx(ctx, nil)
	return sqlExecutor{tx}, func(_ context.Context, commit bool) error {
		if commit {
			return tx.Commit()
		}
		return tx.Rollback()
	}, err
}

func (e sqlExecutor) hold(ctx context.Context) (executor, func(), error) {
	conn, err := e.on.(*sql.DB).Conn(ctx)
	return sqlExecutor{conn}, func() { _ = conn.Close() }, err // A broken one is closed already.
}
