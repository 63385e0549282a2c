// Package sql_test runs panelsql with real drivers against real servers. It is in
// a module of its own so that users never depend on those drivers.
package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/mysqltest"
	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(new(mysql.NopLogger))
	os.Exit(m.Run())
}

type server interface {
	Start()
	Stop()
	Freeze() (thaw func())
}

// target is a driver with a server of its own.
type target struct {
	server
	driver, address string
	admin           string // the address for a user who may do anything
}

// eachDriver gives each driver a server, on which it runs the tests in turn.
func eachDriver(t *testing.T, tests map[string]func(*testing.T, target)) {
	for _, driver := range []string{"pgx", "postgres", "mysql"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			var on target
			if driver == "mysql" {
				s := mysqltest.New(t)
				on = target{s, driver, s.Address("app"), s.Address("root")}
			} else {
				s := pgtest.New(t)
				on = target{s, driver, s.URL(), s.URL()}
			}
			for name, test := range tests {
				on.Start() // A test that failed may have left it stopped.
				t.Run(name, func(t *testing.T) { test(t, on) })
			}
		})
	}
}

// either returns what is right for the target's database.
func (on target) either(postgres, mysql string) string {
	if on.driver == "mysql" {
		return mysql
	}
	return postgres
}

// rig is a database through a breaker, and without one as its administrator.
type rig struct {
	*testing.T
	db, admin *sql.DB
	breaker   *panel.Breaker
}

// open has the table items hold the one row (1, 0). Three failures open the
// circuit for an hour, unless the settings say otherwise.
func open(t *testing.T, on target, settings string) rig {
	r := rig{T: t}
	cfg, err := conf.Parse("circuit-breaker { default { max-failures = 3, reset-timeout = 1h, call-timeout = 1m }, db { " + settings + " } }")
	r.is(err, nil)
	p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
	r.is(err, nil)
	t.Cleanup(p.Close)
	r.breaker = p.Breaker("db")
	r.db, err = panelsql.Open(p, "db", on.driver, on.address)
	r.is(err, nil)
	r.admin, err = sql.Open(on.driver, on.admin)
	r.is(err, nil)
	t.Cleanup(func() { r.db.Close(); r.admin.Close() })
	r.must(r.admin, "drop table if exists items", "create table items (id int primary key, n int)", "insert into items values (1, 0)")
	return r
}

type executor interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func (r rig) exec(on executor, statement string, args ...any) error {
	_, err := on.ExecContext(context.Background(), statement, args...)
	return err
}

func (r rig) must(on executor, statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.is(r.exec(on, statement), nil)
	}
}

func (r rig) hold(db *sql.DB) *sql.Conn {
	conn, err := db.Conn(r.Context())
	r.is(err, nil)
	r.Cleanup(func() { conn.Close() })
	return conn
}

// fill leaves n idle connections in the pool, each of which has been used.
func (r rig) fill(n int) {
	r.db.SetMaxIdleConns(n)
	for range n {
		conn := r.hold(r.db)
		r.must(conn, "select 1")
		defer conn.Close()
	}
}

func (r rig) number(db *sql.DB, query string) (n int) {
	r.Helper()
	r.is(db.QueryRow(query).Scan(&n), nil)
	return n
}

func (r rig) totals() panel.Totals { return r.breaker.Status().Totals }

func (r rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("the error is %v, want %v", err, want)
	}
}

func (r rig) eventually(what string, done func() bool) {
	r.Helper()
	for giveUp := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.Fatalf("waited in vain for %s: %v, %+v", what, r.breaker.State(), r.totals())
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
