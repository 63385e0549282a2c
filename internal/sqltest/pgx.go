package sqltest

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib" // The results of a script are checked through database/sql.

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
)

// pgxExecutor is a pool, a connection or a transaction of pgx or of panelpgx.
type pgxExecutor struct {
	on interface {
		Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
		Query(context.Context, string, ...any) (pgx.Rows, error)
		QueryRow(context.Context, string, ...any) pgx.Row
		SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
		CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
		Begin(context.Context) (pgx.Tx, error)
	}
}

func openPgx(t *testing.T, p *panel.Panel, url string) (_ executor, closeDB func()) {
	pool, err := pgxpool.New(t.Context(), url)
	must(t, err)
	if p == nil {
		return pgxExecutor{pool}, pool.Close
	}
	return pgxExecutor{panelpgx.Wrap(p, "db", pool)}, pool.Close // which waits for every connection to come back
}

func (e pgxExecutor) exec(ctx context.Context, random *rand.Rand, text string, args ...any) (affected int64, err error) {
	var (
		tag   pgconn.CommandTag
		batch pgx.Batch
	)
	queued := batch.Queue(text, args...)
	switch way := random.IntN(8); {
	case way < 3 && strings.HasPrefix(text, "insert") && len(args) == 1:
		return e.on.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id"}, pgx.CopyFromRows([][]any{args}))
	case way == 3:
		results := e.on.SendBatch(ctx, &batch)
		tag, err = results.Exec()
		err = errors.Join(err, results.Close())
	case way == 4:
		queued.Exec(func(result pgconn.CommandTag) error { tag = result; return nil })
		err = e.on.SendBatch(ctx, &batch).Close()
	case way == 5:
		if err = e.on.QueryRow(ctx, text, args...).Scan(nil); errors.Is(err, pgx.ErrNoRows) {
			err = nil
		}
	default:
		tag, err = e.on.Exec(ctx, text, args...)
	}
	return tag.RowsAffected(), err
}

type pgxRows struct{ pgx.Rows }

func (r pgxRows) Close() error {
	r.Rows.Close()
	return r.Err()
}

func (e pgxExecutor) query(ctx context.Context, text string) (rows, error) {
	rows, err := e.on.Query(ctx, text)
	return pgxRows{rows}, err
}

func (e pgxExecutor) begin(ctx context.Context, random *rand.Rand) (executor, func(context.Context, bool) error, error) {
	var (
		tx  pgx.Tx
		err error
	)
	if random.IntN(3) == 0 {
		var batch pgx.Batch
		batch.BeginTx(pgx.TxOptions{})
		results := e.on.SendBatch(ctx, &batch)
		if tx, err = results.Tx(), results.Close(); err != nil {
			_ = tx.Rollback(context.Background())
		}
	} else {
		tx, err = e.on.Begin(ctx)
	}
	return pgxExecutor{tx}, func(ctx context.Context, commit bool) error {
		if commit {
			return tx.Commit(ctx)
		}
		return tx.Rollback(ctx)
	}, err
}

func (e pgxExecutor) hold(ctx context.Context) (executor, func(), error) {
	if wrapped, ok := e.on.(*panelpgx.Pool); ok {
		conn, err := wrapped.Acquire(ctx)
		return pgxExecutor{conn}, func() { conn.Release() }, err
	}
	conn, err := e.on.(*pgxpool.Pool).Acquire(ctx)
	return pgxExecutor{conn}, func() { conn.Release() }, err
}
