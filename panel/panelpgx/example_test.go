package panelpgx_test

import (
	"context"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
)

// DBTX is the interface that sqlc generates for pgx, at its largest.
type DBTX interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

var _, _ DBTX = (*panelpgx.Pool)(nil), (*panelpgx.Conn)(nil)

func ExampleWrap() {
	ctx := context.Background()
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	pool, err := pgxpool.New(ctx, "postgres://localhost/users")
	if err != nil {
		log.Panic(err)
	}

	db := panelpgx.Wrap(p, "users-db", pool)
	defer db.Close()

	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "update users set name = $1 where id = $2", "Ann", 7)
		return err
	})
	if err != nil {
		log.Panic(err)
	}
}
