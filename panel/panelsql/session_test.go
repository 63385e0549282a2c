package panelsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

type executor interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func run(ctx context.Context, on executor, statement string) error {
	_, err := on.ExecContext(ctx, statement)
	return err
}

func hold(r *at.Rig, db *sql.DB) *sql.Conn {
	conn, err := db.Conn(r.Context())
	r.Is(err, nil)
	r.Cleanup(func() { conn.Close() })
	return conn
}

func withItems(t *testing.T, address string) database {
	d := connect(t, "sqlite", address)
	d.Is(exec(d.db, "create table items (id int)"), nil)
	return d
}

func items(d database, db *sql.DB) (n int) {
	d.Is(db.QueryRow("select count(*) from items").Scan(&n), nil)
	return n
}

func TestATransactionByHandEndsAfterItsWaitersOpenTheCircuit(t *testing.T) {
	for end, stored := range map[string]int{"COMMIT": 101, "ROLLBACK": 100} {
		d := withItems(t, filepath.Join(t.TempDir(), "db")+"?_pragma=synchronous(off)&_pragma=busy_timeout(0)")
		conn := hold(d.Rig, d.db)
		d.Is(run(d.Context(), conn, "BEGIN IMMEDIATE"), nil)
		for range 10 {
			at.Equal(d, exec(d.db, "insert into items values (0)") != nil, true)
		}
		d.State(panel.Open)
		d.Is(errors.Join(run(d.Context(), conn, "insert into items values (1)"), run(d.Context(), conn, end), conn.Close()), nil)
		d.Is(exec(d.db, "select 1"), panel.ErrOpen)

		d.Breaker().Reset()
		for range 100 {
			d.Is(exec(d.db, "insert into items values (2)"), nil)
		}
		at.Equal(d, items(d, d.plain), stored)
	}
}

// An interrupted write makes SQLite roll back its whole transaction, and say nothing.
func TestATimeoutAbortsATransactionAndKeepsADatabaseInMemory(t *testing.T) {
	byHand := func(on executor) (executor, func(commit bool) error) {
		if err := run(t.Context(), on, "begin"); err != nil {
			t.Fatal(err)
		}
		return on, func(commit bool) error {
			return run(t.Context(), on, map[bool]string{true: "commit", false: "rollback"}[commit])
		}
	}
	for name, begin := range map[string]func(database) (executor, func(commit bool) error){
		"on the DB": func(d database) (executor, func(bool) error) { return byHand(d.db) },
		"on a Conn": func(d database) (executor, func(bool) error) {
			conn := hold(d.Rig, d.db)
			on, end := byHand(conn)
			return on, func(commit bool) error { defer conn.Close(); return end(commit) }
		},
		"by Begin": func(d database) (executor, func(bool) error) {
			tx, err := d.db.Begin()
			d.Is(err, nil)
			return tx, func(commit bool) error { return map[bool]func() error{true: tx.Commit, false: tx.Rollback}[commit]() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := withItems(t, ":memory:")
			for commit, want := range map[bool]error{true: panel.ErrTimeout, false: nil} {
				on, end := begin(d)
				d.Is(run(d.Context(), on, "insert into items values (1)"), nil)
				d.Is(run(d.Breaker().WithTimeout(d.Context(), 20*time.Millisecond), on, "insert into items "+endless), panel.ErrTimeout)
				d.Is(run(d.Context(), on, "insert into items values (2)"), panel.ErrTimeout)
				d.Is(end(commit), want)
				at.Equal(d, items(d, d.db), 0)
			}
		})
	}
}

func TestAnInterruptedScriptLeavesNoTransactionInThePool(t *testing.T) {
	d := withItems(t, ":memory:")
	d.Is(run(d.impatiently(), d.db, "begin; insert into items values (1); "+endless+"; commit"), panel.ErrTimeout)
	at.Equal(d, items(d, d.db), 0)
	d.Is(exec(d.db, "begin; commit"), nil)
}

func TestATimeoutOutsideATransactionLeavesAHeldConnectionUsable(t *testing.T) {
	d := withItems(t, ":memory:")
	conn := hold(d.Rig, d.db)
	d.Is(run(d.Context(), conn, "begin; commit"), nil)
	d.Is(run(d.impatiently(), conn, endless), panel.ErrTimeout)
	d.Is(run(d.Context(), conn, "insert into items values (1)"), nil)
}

func TestAnAbortedTransactionThatNobodyEndsBlocksThePoolOnlyBriefly(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		r.Is(exec(db, "begin"), nil)
		f.answer = hanging("statement")
		r.Is(exec(db, "insert"), panel.ErrTimeout)
		f.answer = nil
		r.Is(exec(db, "insert"), panel.ErrTimeout)
		r.Is(db.Ping(), panel.ErrTimeout)
		r.Pass(11 * time.Second)
		r.Is(exec(db, "insert"), nil)
	})
}

// lib/pq hangs up if the context ends just as the answer comes, and reports success.
func TestALateBeginOnABrokenConnectionLeavesNoAutocommit(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		fill(r, db, 1)
		f.answer = func(ctx context.Context, step string) error {
			if step == "statement" {
				<-ctx.Done()
				f.hungUp.Store(true)
			}
			return nil
		}
		r.Is(exec(db, "begin"), nil)
		f.answer = nil
		r.Is(exec(db, "insert"), panel.ErrTimeout)
		r.Is(exec(db, "rollback"), nil)
		r.Is(exec(db, "insert"), nil)
	})
}

func TestWhatAnOpenCircuitLetsThroughStraightOnTheDB(t *testing.T) {
	const refused, allowed = false, true
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"begin", "insert", allowed},
		{"\ufeff /* ; */ -- x\n\tbEgIn\nwork;", "insert", allowed},
		{"; set x = 1; start transaction", "insert", allowed},
		{"savepoint a; savepoint b; release b", "insert", allowed},
		{"savepoint a; savepoint a; release a", "insert", allowed},
		{"begin; savepoint a; rollback transaction to a; release a", "insert", allowed},
		{"begin; commit and chain", "insert", allowed},
		{"begin; select ';commit', $f$;commit$f$, \";commit\"", "insert", allowed},
		{"begin; create trigger t begin if x then y; end if; z; end;", "insert", allowed},
		{"xa start 'x'; xa end 'x'", "insert", allowed},

		{"begin; commit", "insert", refused},
		{"begin; create table t (begin int); end", "insert", refused},
		{"begin; rollback and no chain", "insert", refused},
		{"begin; prepare transaction 'x'", "insert", refused},
		{"savepoint a; release savepoint A", "insert", refused},
		{"xa start 'x'; xa commit 'x'", "insert", refused},
		{"begin run(); end;", "insert", refused},
		{"select 'begin'; -- ; begin", "insert", refused},
		{"select 'unterminated; begin", "insert", refused},
		{"select 1", "begin", refused},
		{"select 1", "begin; insert; commit", refused},

		{"select 1", "commit", allowed},
		{"select 1", "ROLLBACK", allowed},
		{"select pg_advisory_lock(1)", "select coalesce(pg_catalog.pg_advisory_unlock(1))", allowed},
		{"lock tables t write", "unlock tables", allowed},
		{"set role admin", "reset role", allowed},
		{"pragma foreign_keys = off", "pragma foreign_keys = on", allowed},
		{"select 1", "set role admin", refused},
		{"select 1", "select pg_advisory_lock(1)", refused},
	} {
		at.Run(t, "", func(r *at.Rig) {
			db := (&fake{modern: true}).open(r)
			r.Is(exec(db, c.before), nil)
			r.Breaker().Trip()
			if err := exec(db, c.after); (err == nil) != c.want {
				r.Errorf("%q after %q: %v", c.after, c.before, err)
			}
		})
	}
}

func TestOnlyAConnectionThatWasLetInMayGoOn(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		db := (&fake{modern: true}).open(r)
		used, raw, unused := hold(r, db), hold(r, db), hold(r, db)
		r.Is(run(r.Context(), used, "set role admin"), nil)
		r.Is(raw.Raw(func(c any) error { panelsql.Unwrap(c); return nil }), nil)
		r.Breaker().Trip()
		r.Is(errors.Join(run(r.Context(), used, "anything"), run(r.Context(), raw, "anything")), nil)
		r.Is(run(r.Context(), unused, "anything"), panel.ErrOpen)

		r.Is(used.Close(), nil)
		again := hold(r, db)
		r.Is(run(r.Context(), again, "set role admin"), panel.ErrOpen)
		r.Is(run(r.Context(), again, "rollback"), nil)
		r.Is(run(r.Context(), again, "anything"), panel.ErrOpen)

		r.Panel.Close()
		r.Is(run(r.Context(), raw, "anything"), nil)
	})
}

func TestAHeldConnectionAloneOpensAndClosesIt(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true, answer: failing(io.ErrUnexpectedEOF, "statement")}
		conn := hold(r, f.open(r))
		for range 5 {
			r.Is(run(r.Context(), conn, ""), io.ErrUnexpectedEOF)
		}
		r.State(panel.Open)
		f.answer = nil
		r.Pass(10 * time.Second)
		r.Is(run(r.Context(), conn, ""), nil)
		r.State(panel.Closed)
	})
}

func TestATransactionThatProbesIsJudgedByItsFirstStatement(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		fill(r, db, 2)
		r.Breaker().Trip()
		for _, c := range []struct {
			answer error
			want   panel.State
		}{{io.ErrUnexpectedEOF, panel.Open}, {nil, panel.Closed}} {
			r.Pass(time.Minute)
			f.answer = failing(c.answer, "statement")
			tx, err := db.Begin()
			r.Is(err, nil)
			_, err = db.Begin()
			r.Is(err, panel.ErrOpen)
			r.Is(run(r.Context(), tx, ""), c.answer)
			r.Is(tx.Rollback(), nil)
			r.State(c.want)
		}
	})
}

func TestAStatementWhileReadingRowsNeedsNoSecondSlot(t *testing.T) {
	at.Run(t, "b { max-concurrent-calls = 1, max-queued-calls = 10 }", func(r *at.Rig) {
		db := (&fake{modern: true}).open(r)
		rows, err := db.Query("")
		r.Is(err, nil)
		defer rows.Close()
		for rows.Next() {
			r.Is(exec(db, ""), nil)
		}
		r.Is(rows.Err(), nil)
	})
}

func TestRawOffersTheInterfacesOfADriver(t *testing.T) {
	d := withItems(t, ":memory:")
	conn := hold(d.Rig, d.db)
	d.Is(conn.Raw(func(c any) error {
		_, oldErr := c.(driver.Execer).Exec("insert into items values (?)", []driver.Value{int64(1)}) //nolint:staticcheck // Users still call it.
		_, err := c.(driver.ExecerContext).ExecContext(d.Context(), "insert into items values (2)", nil)
		_, serializeErr := panelsql.Unwrap(c).(interface{ Serialize() ([]byte, error) }).Serialize()
		return errors.Join(oldErr, err, serializeErr, c.(driver.Pinger).Ping(d.Context()))
	}), nil)
	d.Is(conn.Close(), nil)
	at.Equal(d, items(d, d.db), 2)
}

func TestAnArgumentThatOnlyTheStatementCanConvert(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := new(fake)
		bare := sql.OpenDB(f)
		defer bare.Close()
		for _, db := range []*sql.DB{bare, f.open(r)} {
			r.Is(exec(db, "", struct{ X int }{1}), nil)
		}
	})
}

// Connecting and preparing come first, and must not use up each turn to probe.
func TestItClosesAgainWithNoIdleConnections(t *testing.T) {
	for _, reset := range []string{"10s", "auto"} {
		at.Run(t, "b.reset-timeout = "+reset, func(r *at.Rig) {
			db := new(fake).open(r)
			db.SetMaxIdleConns(0)
			r.Breaker().Trip()
			r.Pass(10 * time.Second)
			r.Is(exec(db, "", 1), nil)
			r.State(panel.Closed)
		})
	}
}
