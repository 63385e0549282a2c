package sqltest

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

var seeds = flag.Uint64("sql.seeds", 25, "how many random SQL scripts to play")

// Properties runs both tests on d.
func Properties(t *testing.T, d Database) {
	for name, property := range map[string]func(*testing.T, Database, uint64){"as bare": sameAsBare, "no lost write": noLostWrite} {
		t.Run(name, func(t *testing.T) {
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { property(t, d, seed) })
				if t.Failed() {
					return // Its locks could be in the way of the others.
				}
			}
		})
	}
}

// sameAsBare checks that every step of a script gives the bare driver's result.
func sameAsBare(t *testing.T, d Database, seed uint64) {
	d.openEmpty(t).Close()
	bare, closeBare := d.open(t, nil)
	want := newScript(t, d, bare, nil, seed).play()
	closeBare()
	d.openEmpty(t)
	db, breaker := d.openWrapped(t)
	got := newScript(t, d, db, nil, seed).play()
	if !slices.Equal(got.log, want.log) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got.log, "\n"), strings.Join(want.log, "\n"))
	}
	if status := breaker.Status(); status.Totals.Failures+status.Totals.Timeouts != 0 || status.InFlight != 0 {
		t.Errorf("%+v with %d in flight after\n%s", status.Totals, status.InFlight, strings.Join(got.log, "\n"))
	}
}

// noLostWrite plays a script among trips, sheds and timeouts. Every acknowledged
// write must be stored, no undone write may be, and no lock may be left held.
func noLostWrite(t *testing.T, d Database, seed uint64) {
	bare := d.openEmpty(t)
	db, breaker := d.openWrapped(t)
	s := newScript(t, d, db, breaker, seed).play()
	defer func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(s.log, "\n"))
		}
	}()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	conn, err := bare.Conn(ctx)
	must(t, err)
	defer conn.Close()
	for _, statement := range d.takeAllLocks {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			t.Fatalf("a lock is still held: %s: %v", statement, err)
		}
	}
	rows, err := conn.QueryContext(ctx, selectAll)
	must(t, err)
	stored, err := readIDs(rows, -1)
	must(t, err)
	for id, want := range s.stored {
		if slices.Contains(stored, id) != want {
			t.Errorf("write %d: stored is %v, want %v", id, !want, want)
		}
	}
	if n := breaker.Status().InFlight; n != 0 {
		t.Errorf("%d calls are still in flight", n)
	}
}

// openEmpty returns the bare driver's DB, with an empty table.
func (d Database) openEmpty(t *testing.T) *sql.DB {
	db, err := sql.Open(d.Driver, d.Address)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	for _, statement := range []string{"create table if not exists items (id int primary key)", "delete from items"} {
		_, err := db.Exec(statement)
		must(t, err)
	}
	return db
}

// openWrapped has one slot, so that work which needs a second is found out.
func (d Database) openWrapped(t *testing.T) (executor, *panel.Breaker) {
	cfg, err := conf.Parse("circuit-breaker.db { max-failures = 1000, reset-timeout = 1h, max-concurrent-calls = 1, max-queued-calls = 0 }")
	must(t, err)
	p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(p.Close)
	db, closeDB := d.open(t, p)
	t.Cleanup(closeDB)
	return db, p.Breaker("db")
}

// open returns the client that is under test, through the breaker "db" unless p is nil.
func (d Database) open(t *testing.T, p *panel.Panel) (_ executor, closeDB func()) {
	if d.pgxpool {
		return openPgx(t, p, d.Address)
	}
	return openSQL(t, p, d.Driver, d.Address)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
