package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
)

// kindsOfTraffic make the work that one worker repeats.
var kindsOfTraffic = map[string]func(rig) func() error{
	"statements": func(r rig) func() error {
		return func() error { return r.exec(r.db, "select 1") }
	},
	"transactions": func(r rig) func() error {
		return func() error {
			tx, err := r.db.Begin()
			if err != nil {
				return err
			}
			return errors.Join(r.exec(tx, "select 1"), tx.Commit())
		}
	},
	"held connections": func(r rig) func() error {
		var conn *sql.Conn // It is kept until it fails.
		r.Cleanup(func() {
			if conn != nil {
				conn.Close()
			}
		})
		return func() (err error) {
			if conn == nil {
				if conn, err = r.db.Conn(context.Background()); err != nil {
					return err
				}
			}
			if err = r.exec(conn, "select 1"); err != nil {
				conn.Close()
				conn = nil
			}
			return err
		}
	},
}

// throughAnOutage runs each kind of traffic through a breaker of its own. Each must
// open in the outage, refuse new work, and close again afterwards.
func throughAnOutage(t *testing.T, on target, begin func() (end func())) {
	type load struct {
		rig
		name            string
		served, refused atomic.Int64
	}
	var (
		loads   []*load
		workers sync.WaitGroup
	)
	for name := range kindsOfTraffic {
		for _, reset := range []string{"100ms", "auto"} {
			loads = append(loads, &load{name: name, rig: open(t, on, "call-timeout = 300ms, exponential-backoff = 1, reset-timeout = "+reset)})
		}
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer workers.Wait()
	defer stop()
	addWorkers := func(l *load, n int) {
		for range n {
			work := kindsOfTraffic[l.name](l.rig)
			workers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
					if err := work(); err == nil {
						l.served.Add(1)
					} else if errors.Is(err, panel.ErrOpen) {
						l.refused.Add(1)
					}
				}
			})
		}
	}
	for _, l := range loads {
		addWorkers(l, 3)
	}
	for _, l := range loads {
		l.eventually(l.name+" to be served", func() bool { return l.served.Load() > 8 })
	}
	end := sync.OnceFunc(begin())
	defer end()
	// A freeze can catch workers in Commit for a few seconds. If only one
	// were left, it would always be the probe, and nothing would be refused.
	for _, l := range loads {
		if l.name == "transactions" {
			addWorkers(l, 3)
		}
	}
	for _, l := range loads {
		before := l.refused.Load()
		l.eventually(l.name+" to be refused", func() bool { return l.refused.Load() > before+20 && l.breaker.State() != panel.Closed })
	}
	end()
	for _, l := range loads {
		before := l.served.Load()
		l.eventually(l.name+" to close it", func() bool { return l.served.Load() > before+8 && l.breaker.State() == panel.Closed })
	}
}

func aStoppedServerOpensIt(t *testing.T, on target) {
	throughAnOutage(t, on, func() func() { on.Stop(); return on.Start })
}

func aFrozenServerOpensIt(t *testing.T, on target) { throughAnOutage(t, on, on.Freeze) }

func aFrozenServerEndsTheWaitForRows(t *testing.T, on target) {
	r := open(t, on, "call-timeout = auto, idle-timeout = 300ms")
	rows, err := r.db.Query(on.either("select generate_series(1, 1000000), repeat('x', 1000)", "select seq, repeat('x', 1000) from seq_1_to_1000000"))
	r.is(err, nil)
	defer on.Freeze()()
	ended := make(chan error, 1)
	go func() {
		for rows.Next() {
		}
		ended <- rows.Err()
	}()
	r.eventually("the rows to end", func() bool { return len(ended) > 0 })
	r.is(<-ended, panel.ErrTimeout)
}

// Callers wait for one of two connections, inside database/sql.
func aFrozenServerKeepsNobodyWaiting(t *testing.T, on target) {
	const timeout = 500 * time.Millisecond
	r := open(t, on, "max-failures = 100, call-timeout = 500ms")
	r.db.SetMaxOpenConns(2)
	r.fill(2)
	thaw := on.Freeze()
	defer thaw()
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			time.Sleep(time.Duration(i) * timeout / 20)
			start := time.Now()
			if err := r.exec(r.db, "select 1"); !errors.Is(err, panel.ErrTimeout) || time.Since(start) > 6*timeout {
				t.Errorf("caller %d got %v after %v", i, err, time.Since(start))
			}
		})
	}
	callers.Wait()
	thaw()
	r.must(r.db, "select 1")
}

// The callers' deadlines end their waits inside database/sql, long before call-timeout.
func aFrozenServerOpensItBehindAFullPool(t *testing.T, on target) {
	const timeout = 8 * time.Second
	r := open(t, on, "max-failures = 10, call-timeout = 8s")
	r.db.SetMaxOpenConns(2)
	r.fill(2)
	defer on.Freeze()()
	var callers sync.WaitGroup
	defer callers.Wait()
	for start := time.Now(); r.breaker.State() != panel.Open; time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > timeout {
			t.Fatalf("the circuit is still closed: %+v", r.totals())
		}
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			_, _ = r.db.ExecContext(ctx, "select 1")
		})
	}
}

func aFrozenServerEndsCommitAndRollback(t *testing.T, on target) {
	r := open(t, on, "call-timeout = 1s")
	first, err := r.db.Begin()
	r.is(err, nil)
	second, err := r.db.Begin()
	r.is(err, nil)
	r.must(first, "insert into items values (2, 0)")
	r.must(second, "update items set n = 1 where id = 1")
	thaw := on.Freeze()
	defer thaw()
	ended := make(chan error, 2)
	go func() { ended <- first.Commit() }()
	go func() { ended <- second.Rollback() }()
	r.eventually("both to end", func() bool { return len(ended) == 2 })
	r.is(<-ended, panel.ErrTimeout)
	r.is(<-ended, panel.ErrTimeout)
	thaw()
	equal(r, r.number(r.admin, "select n from items where id = 1 for update"), 0)
	equal(r, r.db.Stats().OpenConnections, 0)
}

func aStalePoolOpensNothing(t *testing.T, on target) {
	r := open(t, on, "")
	r.fill(20)
	on.Stop()
	on.Start()
	r.eventually("the server", func() bool { return r.admin.Ping() == nil })
	for range 20 {
		_ = r.exec(r.db, "select 1")
	}
	r.must(r.db, "select 1")
	equal(r, r.totals().Failures, 0)
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	for driver, options := range map[string]string{"pgx": "&default_query_exec_mode=exec", "postgres": ""} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			server := pgtest.New(t)
			on := target{server, driver, server.Pooler() + options, server.URL()}

			r := open(t, on, "max-failures = 10")
			r.fill(5)
			server.Stop()
			// Until it has failed to log in, PgBouncer keeps its clients waiting.
			_, _ = r.db.ExecContext(r.breaker.WithTimeout(r.Context(), 300*time.Millisecond), "select 1")
			before := r.totals().Successes
			for range 50 {
				_, _ = r.db.ExecContext(r.breaker.WithTimeout(r.Context(), time.Second), "select 1")
			}
			equal(r, r.totals().Successes, before)
			equal(r, r.totals().Failures >= 5, true)
			equal(r, r.breaker.State(), panel.Open)

			server.Start()
			r.eventually("the pooler", func() bool { r.breaker.Reset(); return r.exec(r.db, "select 1") == nil })
			t.Run("stopped", func(t *testing.T) { aStoppedServerOpensIt(t, on) })
		})
	}
}
