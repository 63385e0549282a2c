package panelsql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

// endless is a query that no server finishes.
const endless = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"

// database is a real one, through the breaker and without.
type database struct {
	*at.Rig
	db, plain *sql.DB
}

func connect(t *testing.T, driver, address string) database {
	r := at.New(t, "b.call-timeout = 1m")
	db, err := panelsql.Open(r.Panel, at.ID, driver, address)
	r.Is(err, nil)
	plain, err := sql.Open(driver, address)
	r.Is(err, nil)
	t.Cleanup(func() { db.Close(); plain.Close() })
	return database{r, db, plain}
}

func (d database) impatiently() context.Context {
	return d.Breaker().WithTimeout(d.Context(), 200*time.Millisecond)
}

func TestRealDatabases(t *testing.T) {
	for driver, start := range map[string]func(*testing.T) string{
		"sqlite": func(t *testing.T) string { return filepath.Join(t.TempDir(), "db") },
		"pgx":    func(t *testing.T) string { return pgtest.New(t).URL() + "&statement_timeout=5s" },
	} {
		t.Run(driver, func(t *testing.T) {
			address := start(t)
			d := connect(t, driver, address)
			d.Is(exec(d.plain, "create table users (id int primary key, name varchar(9) not null, cash numeric(5, 2))"), nil)
			d.Is(exec(d.plain, "insert into users values (1, 'Ann', 2.5)"), nil)
			for name, test := range map[string]func(database){
				"mistakes": mistakesLeaveItClosed, "columns": columnsAreDescribed,
				"timeouts": timeoutsOpenIt, "transactions": transactionsAlwaysEnd,
			} {
				t.Run(name, func(t *testing.T) { test(connect(t, driver, address)) })
			}
		})
	}
}

func mistakesLeaveItClosed(d database) {
	for _, mistake := range []func(*sql.DB) error{
		func(db *sql.DB) error { return db.QueryRow("select id from users where id = 0").Scan(new(int)) },
		func(db *sql.DB) error { return exec(db, "insert into users values ($1, $2, 0)", 1, "Bo") },
		func(db *sql.DB) error { return exec(db, "insert into users values (2, null, 0)") },
		func(db *sql.DB) error { return exec(db, "selec 1") },
		func(db *sql.DB) error { _, err := count(db.Query("select * from nowhere")); return err },
		func(db *sql.DB) error { return exec(db, "delete from users where id = $1 and id = $2", 1) },
		func(db *sql.DB) error { return exec(db, "delete from users where id = $1", struct{ X int }{}) },
		func(db *sql.DB) error { _, err := count(db.Query("select * from users where id = $1")); return err },
	} {
		err := mistake(d.db)
		at.Equal(d, err != nil, true)
		at.Equal(d, fmt.Sprintf("%T %[1]v", err), fmt.Sprintf("%T %[1]v", mistake(d.plain)))
		if failures := d.Breaker().Status().Totals.Failures; failures != 0 {
			d.Fatalf("%v is a failure", err)
		}
	}
}

func columnsAreDescribed(d database) {
	describe := func(db *sql.DB) string {
		stmt, err := db.Prepare("select * from users where id = $1")
		d.Is(err, nil)
		defer stmt.Close()
		rows, err := stmt.Query(1)
		d.Is(err, nil)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		d.Is(err, nil)
		var text strings.Builder
		for _, column := range columns {
			fmt.Fprintf(&text, "%+v %v", *column, column.ScanType())
		}
		return text.String()
	}
	at.Equal(d, describe(d.db), describe(d.plain))
	d.Totals(panel.Totals{Successes: 1, Ignored: 1})
}

func timeoutsOpenIt(d database) {
	for range 3 {
		d.Is(d.db.QueryRowContext(d.impatiently(), endless).Scan(new(int)), panel.ErrTimeout)
	}
	d.Is(d.db.Ping(), panel.ErrOpen)
}

func transactionsAlwaysEnd(d database) {
	for i, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		var (
			tx  *sql.Tx
			err = panel.ErrTimeout
		)
		for errors.Is(err, panel.ErrTimeout) { // A busy machine may be slow to begin.
			d.Breaker().Reset()
			tx, err = d.db.BeginTx(d.impatiently(), nil)
		}
		d.Is(err, nil)
		time.Sleep(250 * time.Millisecond)
		_, err = tx.Exec("insert into users values (7, 'Cy', 0)")
		d.Is(err, nil)
		d.Breaker().Trip()
		_, err = tx.Exec("update users set cash = 1 where id = 7")
		d.Is(err, nil)
		d.Is(end(tx), nil)
		n, _ := count(d.plain.Query("select * from users where id = 7"))
		at.Equal(d, n, i)
	}
}

func TestAPostgresThatCutsOffEveryStatementOpensIt(t *testing.T) {
	d := connect(t, "pgx", pgtest.New(t).URL())
	for range 3 {
		at.Equal(d, exec(d.db, "select pg_terminate_backend(pg_backend_pid())") != nil, true)
	}
	d.State(panel.Open)
}

func TestAPostgresThatRestartsAndStops(t *testing.T) {
	server := pgtest.New(t)
	d := connect(t, "pgx", server.URL())
	// pgx checks a connection on its first reuse, but not again within a second.
	for _, uses := range []int{1, 2} {
		for range uses {
			fill(d.Rig, d.db, 20)
		}
		server.Stop()
		server.Start()
		for range 20 {
			_ = exec(d.db, "select 1")
		}
		d.Is(exec(d.db, "select $1::int[]", []int{1, 2}), nil) // Only pgx takes a slice.
		at.Equal(d, d.Breaker().Status().Totals.Failures, 0)
	}

	conn, err := d.db.Conn(d.Context())
	d.Is(err, nil)
	d.Is(conn.Raw(func(raw any) error { return panelsql.Unwrap(raw).(*stdlib.Conn).Ping(d.Context()) }), nil)
	d.Is(conn.Close(), nil)

	server.Stop()
	for range 20 {
		at.Equal(d, exec(d.db, "select 1") != nil, true)
	}
	d.Is(exec(d.db, "select 1"), panel.ErrOpen)
}
