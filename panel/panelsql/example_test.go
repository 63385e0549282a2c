package panelsql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

func ExampleOpen() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	db, err := panelsql.Open(p, "users-db", "sqlite", ":memory:")
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	for range 100 {
		_, err = db.Exec("select * from nowhere")
	}
	fmt.Println(err != nil, p.Breaker("users-db").State())
	// Output: true closed
}

func ExampleConnector() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	config, err := pgx.ParseConfig("postgres://localhost/users")
	if err != nil {
		log.Panic(err)
	}

	db := sql.OpenDB(panelsql.Connector(p, "users-db", stdlib.GetConnector(*config)))
	defer db.Close()
}

func ExampleUnwrap() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	db, err := panelsql.Open(p, "users-db", "pgx", "postgres://localhost/users")
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	err = conn.Raw(func(driverConn any) error {
		pgxConn := panelsql.Unwrap(driverConn).(*stdlib.Conn).Conn()
		_, err := pgxConn.CopyFrom(ctx, pgx.Identifier{"users"}, []string{"name"}, pgx.CopyFromRows([][]any{{"Ann"}, {"Bo"}}))
		return err
	})
	if err != nil {
		log.Panic(err)
	}
}
