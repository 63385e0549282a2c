package sql_test

import (
	"database/sql"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/sqltest"
	"github.com/breakerpanel/breakerpanel/panel"
)

func TestDrivers(t *testing.T) {
	t.Parallel()
	eachDriver(t, map[string]func(*testing.T, target){
		"random scripts":       randomScripts,
		"one call":             oneStatementIsOneCall,
		"one row":              transactionsOnOneRowAllCommit,
		"session lock":         aSessionLockIsFreedWhileOpen,
		"timeout on the DB":    aTimeoutStraightOnTheDBLeavesNoAutocommit,
		"bulk copy":            aBulkCopyIsStored,
		"mistakes":             mistakesAreNoFailures,
		"read-only":            aReadOnlyServerFailsWritesAndServesReads,
		"lock timeouts":        lockTimeoutsShowAndOpenNothing,
		"stale pool":           aStalePoolOpensNothing,
		"stopped":              aStoppedServerOpensIt,
		"frozen":               aFrozenServerOpensIt,
		"frozen with waiters":  aFrozenServerKeepsNobodyWaiting,
		"frozen, deadlines":    aFrozenServerOpensItBehindAFullPool,
		"frozen at the end":    aFrozenServerEndsCommitAndRollback,
		"frozen while reading": aFrozenServerEndsTheWaitForRows,
	})
}

func randomScripts(t *testing.T, on target) {
	if on.driver == "pgx" {
		t.Skip("the tests of panelsql play them")
	}
	r := open(t, on, "")
	r.must(r.admin, "drop table items")
	if on.driver == "mysql" {
		sqltest.Properties(t, sqltest.MySQL(on.address))
	} else {
		sqltest.Properties(t, sqltest.PostgreSQL(on.driver, on.address))
	}
}

func oneStatementIsOneCall(t *testing.T, on target) {
	r := open(t, on, "")
	where := " where id = " + on.either("$1", "?")
	stmt, err := r.db.Prepare("update items set n = 2" + where)
	r.is(err, nil)
	defer stmt.Close()
	for range 10 {
		r.is(r.exec(r.db, "update items set n = 1"+where, 1), nil)
		r.is(r.db.QueryRow("select n from items"+where, 1).Scan(new(int)), nil)
		tx, err := r.db.Begin()
		r.is(err, nil)
		_, err = tx.Stmt(stmt).Exec(1)
		r.is(errors.Join(err, tx.Commit()), nil)
	}
	equal(r, r.totals(), panel.Totals{Successes: 30, Ignored: 1}) // and one Connect
}

func transactionsOnOneRowAllCommit(t *testing.T, on target) {
	r := open(t, on, "max-concurrent-calls = 10, max-queued-calls = 100, call-timeout = 10s")
	var begun, done sync.WaitGroup
	begun.Add(20)
	for range 20 {
		done.Go(func() {
			tx, err := r.db.Begin()
			begun.Done()
			if begun.Wait(); err == nil {
				err = r.exec(tx, "update items set n = n + 1")
				time.Sleep(10 * time.Millisecond) // for the others to wait on the lock
				err = errors.Join(err, r.exec(tx, "update items set n = n + 1"), tx.Commit())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	equal(r, r.number(r.admin, "select n from items"), 40)
}

func aSessionLockIsFreedWhileOpen(t *testing.T, on target) {
	r := open(t, on, "")
	for _, session := range []executor{r.hold(r.db), r.db} {
		r.breaker.Reset()
		r.must(session, on.either("select pg_advisory_lock(7)", "do get_lock('l', 1)"))
		r.breaker.Trip()
		r.must(session, on.either("select pg_advisory_unlock(7)", "do release_lock('l')"))
		equal(r, r.number(r.admin, on.either("select pg_try_advisory_xact_lock(7)::int", "select is_free_lock('l')")), 1)
	}
}

// The driver hangs up at a timeout, and the pool would offer another connection.
func aTimeoutStraightOnTheDBLeavesNoAutocommit(t *testing.T, on target) {
	if on.driver == "pgx" {
		t.Skip("pgx drops any connection that comes back to the pool in a transaction")
	}
	for _, begin := range []string{"begin", on.either("start transaction", "set @@session.autocommit = 0")} {
		r := open(t, on, "")
		r.must(r.db, begin, "insert into items values (2, 0)")
		_, err := r.db.ExecContext(r.breaker.WithTimeout(r.Context(), 20*time.Millisecond), on.either("select pg_sleep(0.5)", "do sleep(0.5)"))
		r.is(err, panel.ErrTimeout)
		r.is(r.exec(r.db, "insert into items values (3, 0)"), panel.ErrTimeout)
		r.is(r.exec(r.db, "commit"), panel.ErrTimeout)
		r.must(r.db, "insert into items values (4, 0)")
		equal(r, r.number(r.admin, "select sum(id) from items"), 1+4)
	}
}

func mistakesAreNoFailures(t *testing.T, on target) {
	r := open(t, on, "")
	for _, mistake := range []func(*sql.Tx) error{
		func(tx *sql.Tx) error { return r.exec(tx, "selec 1") },
		func(tx *sql.Tx) error { return r.exec(tx, "delete from items where id = "+on.either("$1", "?"), 1, 2) },
		func(tx *sql.Tx) error {
			return r.exec(tx, on.either("select $1::nonesuch", "select ?"), time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC))
		},
		func(tx *sql.Tx) error { // a statement while the same connection has rows open
			rows, err := tx.Query("select * from items, items b union all select 1, 2, 3, 4")
			r.is(err, nil)
			defer rows.Close()
			return r.exec(tx, "select 1")
		},
	} {
		tx, err := r.db.Begin()
		r.is(err, nil)
		equal(r, mistake(tx) != nil, true)
		_ = tx.Commit()
		equal(r, r.totals().Failures, 0)
	}
	if on.driver == "postgres" {
		_, err := r.db.Prepare("copy items from stdin") // It needs a transaction.
		equal(r, err != nil, true)
		tx, err := r.db.Begin()
		r.is(err, nil)
		r.must(tx, "commit")
		equal(r, tx.Commit() != nil, true)
		equal(r, r.totals().Failures, 0)
	}
}

func aReadOnlyServerFailsWritesAndServesReads(t *testing.T, on target) {
	addresses := []string{on.address}
	if on.driver == "mysql" {
		addresses = append(addresses, on.address+"?rejectReadOnly=true")
	}
	for _, on.address = range addresses {
		r := open(t, on, "")
		admin := r.hold(r.admin) // PostgreSQL's setting is for new sessions.
		r.must(admin, on.either("alter database postgres set default_transaction_read_only = on", "set global read_only = 1"))
		for range 10 {
			_ = r.exec(r.db, "update items set n = 1")
		}
		r.must(admin, on.either("alter database postgres reset all", "set global read_only = 0"))
		equal(r, r.totals().Failures >= 10, true)
		equal(r, r.number(r.db, "select n from items"), 0)
	}
}

func lockTimeoutsShowAndOpenNothing(t *testing.T, on target) {
	r := open(t, on, "")
	holder := r.hold(r.admin)
	r.must(holder, "begin", "update items set n = 1")
	defer r.must(holder, "rollback")
	for range 10 {
		_ = r.exec(r.db, "select * from items for update nowait")
	}
	equal(r, r.totals().Failures, 10)
	equal(r, r.number(r.db, "select n from items"), 0)
}

func aBulkCopyIsStored(t *testing.T, on target) {
	if on.driver != "postgres" {
		t.Skip("only lib/pq copies through a prepared statement")
	}
	r := open(t, on, "")
	tx, err := r.db.Begin()
	r.is(err, nil)
	defer tx.Rollback() //nolint:errcheck // It may have been committed.
	stmt, err := tx.Prepare("copy items from stdin")
	r.is(err, nil)
	defer stmt.Close()
	r.breaker.Trip()
	for id := range 1000 {
		_, err = stmt.Exec(id+2, 0)
		r.is(err, nil)
	}
	_, err = stmt.Exec()
	r.is(errors.Join(err, stmt.Close(), tx.Commit()), nil)
	equal(r, r.number(r.admin, "select count(*) from items"), 1001)
}
