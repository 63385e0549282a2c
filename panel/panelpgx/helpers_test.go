package panelpgx_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
)

// rig is a database through a breaker, and without one. The table items has the one row (1, 0).
type rig struct {
	*at.Rig
	server *pgtest.Server
	db     *panelpgx.Pool
	bare   *pgxpool.Pool
}

// opener makes a rig whose breaker has the settings, and whose pool has that many connections.
type opener func(settings string, conns int32) rig

// inTurn runs tests one after another on one server.
func inTurn(t *testing.T, tests map[string]func(opener)) {
	server := pgtest.New(t)
	for name, test := range tests {
		server.Start() // A test that failed may have left it stopped.
		t.Run(name, func(t *testing.T) {
			test(func(settings string, conns int32) rig {
				r := rig{Rig: at.New(t, "b { call-timeout = 1m }\nb { "+settings+" }"), server: server}
				r.db, r.bare = panelpgx.Wrap(r.Panel, at.ID, r.newPool(conns)), r.newPool(4)
				r.must(r.bare, "drop table if exists items; create table items (id int primary key, n int); insert into items values (1, 0)")
				return r
			})
		})
	}
}

// newPool returns a pool that must have all of its connections back when the test ends.
func (r rig) newPool(conns int32) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(r.server.URL())
	r.Is(err, nil)
	config.MaxConns = conns
	pool, err := pgxpool.NewWithConfig(r.Context(), config)
	r.Is(err, nil)
	r.Cleanup(func() {
		r.Eventually("the connections to come back", func() bool { return pool.Stat().AcquiredConns() == 0 })
		pool.Close()
		at.Equal(r, r.Breaker().Status().InFlight, 0)
	})
	return pool
}

func (r rig) exec(on DBTX, sql string, args ...any) error {
	_, err := on.Exec(context.Background(), sql, args...)
	return err
}

func (r rig) must(on DBTX, sql string) {
	r.Helper()
	r.Is(r.exec(on, sql), nil)
}

func (r rig) number(on DBTX, sql string) (n int) {
	r.Helper()
	r.Is(on.QueryRow(r.Context(), sql).Scan(&n), nil)
	return n
}

func (r rig) begin() pgx.Tx {
	r.Helper()
	tx, err := r.db.Begin(r.Context())
	r.Is(err, nil)
	r.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

func (r rig) totals() panel.Totals { return r.Breaker().Status().Totals }

func (r rig) timeout(d time.Duration) context.Context { return r.Breaker().WithTimeout(r.Context(), d) }

func batchOf(statements ...string) *pgx.Batch {
	batch := new(pgx.Batch)
	for _, sql := range statements {
		batch.Queue(sql)
	}
	return batch
}

func collect(rows pgx.Rows, _ error) error {
	_, err := pgx.CollectRows(rows, pgx.RowTo[int])
	return err
}

func copyRows(ctx context.Context, on DBTX, source pgx.CopyFromSource) error {
	_, err := on.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id"}, source)
	return err
}

// waysToRun are the ways in which a statement can be made.
var waysToRun = map[string]func(ctx context.Context, on DBTX, sql string) error{
	"Exec":     func(ctx context.Context, on DBTX, sql string) error { _, err := on.Exec(ctx, sql); return err },
	"Query":    func(ctx context.Context, on DBTX, sql string) error { return collect(on.Query(ctx, sql)) },
	"QueryRow": func(ctx context.Context, on DBTX, sql string) error { return on.QueryRow(ctx, sql).Scan(new(int)) },
	"batch":    func(ctx context.Context, on DBTX, sql string) error { return on.SendBatch(ctx, batchOf(sql)).Close() },
	"batch's rows": func(ctx context.Context, on DBTX, sql string) error {
		results := on.SendBatch(ctx, batchOf(sql))
		defer results.Close()
		return collect(results.Query())
	},
	"batch's row": func(ctx context.Context, on DBTX, sql string) error {
		results := on.SendBatch(ctx, batchOf(sql))
		defer results.Close()
		return results.QueryRow().Scan(new(int))
	},
}
