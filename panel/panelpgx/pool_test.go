package panelpgx_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/internal/sqltest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
)

func TestRandomScripts(t *testing.T) {
	t.Parallel()
	sqltest.Properties(t, sqltest.Pgxpool(pgtest.New(t).URL()))
}

func TestOnAHealthyServer(t *testing.T) {
	t.Parallel()
	inTurn(t, map[string]func(opener){
		"one call":     eachStatementIsOneCall,
		"mistakes":     mistakesAreNoFailures,
		"troubles":     theServersTroublesAreFailures,
		"timeouts":     everyWayOfWaitingTimesOut,
		"slots":        aSlotIsHeldUntilTheAnswerBegins,
		"let in":       workThatWasLetInMayFinish,
		"tokens":       onlyStatementsAndBeginsTakeTokens,
		"one row":      transactionsOnOneRowAllCommit,
		"aborted":      aTimeoutAbortsItsTransaction,
		"late timeout": aTimeoutAfterTheAnswerHarmsNothing,
		"cancel":       theCallersCancelIsAsWithoutABreaker,
		"probes":       everyKindOfWorkCanCloseIt,
		"slow caller":  theCallersOwnTimeIsNotCounted,
		"slow commit":  aSlowCommitIsWaitedFor,
		"panics":       aPanicLeavesNothingHeld,
	})
}

func eachStatementIsOneCall(open opener) {
	r := open("", 1)
	tx := r.begin()
	inner, err := tx.Begin(r.Context())
	r.Is(err, nil)
	_, err = inner.Prepare(r.Context(), "named", "select 1")
	r.Is(err, nil)
	for _, run := range waysToRun {
		r.Is(run(r.Context(), inner, "named"), nil)
	}
	r.Is(errors.Join(inner.Commit(r.Context()), tx.Commit(r.Context())), nil)
	r.Is(errors.Join(inner.Rollback(r.Context()), tx.Rollback(r.Context())), pgx.ErrTxClosed)
	r.Is(r.db.SendBatch(r.Context(), batchOf()).Close(), nil)
	r.Is(r.db.SendBatch(r.Context(), batchOf("select 1", "select 2")).Close(), nil)
	r.Is(r.db.Ping(r.Context()), nil)
	r.Totals(panel.Totals{Successes: uint64(len(waysToRun)) + 2})
}

func mistakesAreNoFailures(open opener) {
	r, errOwn := open("", 1), errors.New("the caller's own")
	ctx := r.Context()
	mistakes := []func(DBTX) error{
		func(on DBTX) error { return on.QueryRow(ctx, "select 1 where false").Scan(new(int)) },
		func(on DBTX) error { return on.QueryRow(ctx, "select 'a'").Scan(new(int)) },
		func(on DBTX) error { return collect(on.Query(ctx, "select 1, 2")) },
		func(on DBTX) error { return collect(on.Query(ctx, "select $1::int")) },
		func(on DBTX) error { return r.exec(on, "select $1::int", struct{}{}) },
		func(on DBTX) error { return copyRows(ctx, on, pgx.CopyFromRows([][]any{{1}})) },
		func(on DBTX) error { return copyRows(ctx, on, pgx.CopyFromRows([][]any{{2, 3}})) },
		func(on DBTX) error {
			return copyRows(ctx, on, pgx.CopyFromFunc(func() ([]any, error) { return nil, errOwn }))
		},
		func(on DBTX) error {
			batch := batchOf("select 1")
			batch.QueuedQueries[0].QueryRow(func(pgx.Row) error { return errOwn })
			return on.SendBatch(ctx, batch).Close()
		},
	}
	for _, run := range waysToRun {
		for _, sql := range []string{"selec 1", "insert into items values (1) returning id", "select 1 / n from items"} {
			mistakes = append(mistakes, func(on DBTX) error { return run(ctx, on, sql) })
		}
	}
	for _, mistake := range mistakes {
		err := mistake(r.db)
		at.Equal(r, err != nil, true)
		at.Equal(r, fmt.Sprintf("%T %[1]v", err), fmt.Sprintf("%T %[1]v", mistake(r.bare)))
		if r.totals().Failures != 0 {
			r.Fatalf("%v is a failure", err)
		}
	}

	tx := r.begin()
	rows, err := tx.Query(ctx, "select generate_series(1, 10)")
	r.Is(err, nil)
	at.Equal(r, r.exec(tx, "select 1") != nil, true) // The connection is busy.
	_ = tx.Rollback(ctx)
	rows.Close()
	r.Is(r.exec(tx, "select 1"), pgx.ErrTxClosed)
	r.db.Close()
	at.Equal(r, r.db.Ping(ctx) != nil, true)
	at.Equal(r, r.totals().Failures, 0)
}

func theServersTroublesAreFailures(open opener) {
	for sql, want := range map[string]panel.State{
		"do $$ begin raise disk_full; end $$":                 panel.Open,
		"do $$ begin raise read_only_sql_transaction; end $$": panel.Closed,
		"select pg_terminate_backend(pg_backend_pid())::int":  panel.Open,
	} {
		r := open(fmt.Sprint("max-failures = ", len(waysToRun)), 1)
		for _, run := range waysToRun {
			at.Equal(r, run(r.Context(), r.db, sql) != nil, true)
		}
		r.Totals(panel.Totals{Failures: uint64(len(waysToRun))})
		r.State(want)
	}
}

func everyWayOfWaitingTimesOut(open opener) {
	r := open("max-failures = 100, call-timeout = 30ms", 10)
	for _, run := range waysToRun {
		r.Is(run(r.Context(), r.db, "select 1 from pg_sleep(10)"), panel.ErrTimeout)
	}
	r = open("attempt-timeout = 30ms", 10)
	for _, way := range []string{"Exec", "Query", "QueryRow"} {
		r.Is(waysToRun[way](r.Context(), r.db, "select 1 from pg_sleep(10)"), panel.ErrTimeout)
	}

	r = open("max-failures = 100", 1)
	r.begin() // which takes the only connection
	for _, run := range waysToRun {
		r.Is(run(r.timeout(10*time.Millisecond), r.db, "select 1"), panel.ErrTimeout)
	}
	_, err := r.db.Begin(r.timeout(10 * time.Millisecond))
	r.Is(err, panel.ErrTimeout)
	_, err = r.db.Acquire(r.timeout(10 * time.Millisecond))
	r.Is(err, panel.ErrTimeout)
	r.Is(copyRows(r.timeout(10*time.Millisecond), r.db, pgx.CopyFromRows(nil)), panel.ErrTimeout)
}

func aSlotIsHeldUntilTheAnswerBegins(open opener) {
	r := open("max-concurrent-calls = 1, max-queued-calls = 0", 2)
	holder, err := r.bare.Acquire(r.Context())
	r.Is(err, nil)
	defer holder.Release()
	for _, run := range waysToRun {
		r.must(holder, "select pg_advisory_lock(1)")
		ended := make(chan error)
		go func() { ended <- run(r.Context(), r.db, "select 1 from pg_advisory_xact_lock(1)") }()
		r.Eventually("the lock", func() bool { return r.number(holder, "select count(*) from pg_locks where not granted") == 1 })
		refusal := r.db.Ping(r.Context())
		r.must(holder, "select pg_advisory_unlock(1)")
		r.Is(<-ended, nil)
		r.Is(refusal, panel.ErrBulkheadFull)
	}
	rows, _ := r.db.Query(r.Context(), "select generate_series(1, 3)")
	_, err = pgx.ForEachRow(rows, []any{nil}, func() error { return r.db.Ping(r.Context()) })
	r.Is(err, nil)
}

func onlyStatementsAndBeginsTakeTokens(open opener) {
	r := open("rate-limit = 1/h, rate-burst = 3", 2)
	tx := r.begin()
	r.Is(r.exec(tx, "select 1"), nil)
	r.Is(tx.Commit(r.Context()), nil)
	r.Is(r.exec(r.db, "select 1"), nil)
	_, err := r.db.Begin(r.Context())
	r.Is(err, panel.ErrRateLimited)
}

func workThatWasLetInMayFinish(open opener) {
	r := open("", 3)
	tx := r.begin()
	conn, err := r.db.Acquire(r.Context())
	r.Is(err, nil)
	defer conn.Release()
	r.must(r.db, "select pg_advisory_lock(7)")
	r.must(r.db, "set application_name = test")
	r.Breaker().Force(panel.ForceOpen)

	for _, run := range waysToRun {
		r.Is(run(r.Context(), r.db, "select 1"), panel.ErrOpen)
		r.Is(errors.Join(run(r.Context(), tx, "select 1"), run(r.Context(), conn, "select 1")), nil)
	}
	r.Is(pgx.BeginFunc(r.Context(), r.db, nil), panel.ErrOpen)
	r.Is(r.db.AcquireFunc(r.Context(), nil), panel.ErrOpen)
	r.Is(copyRows(r.Context(), tx, pgx.CopyFromRows([][]any{{2}})), nil)
	r.Is(tx.Commit(r.Context()), nil)
	r.Is(pgx.BeginFunc(r.Context(), conn, func(tx pgx.Tx) error { return r.exec(tx, "insert into items values (3)") }), nil)
	at.Equal(r, r.number(r.bare, "select sum(id) from items"), 6)
	r.must(r.db, "reset application_name")
	r.must(r.db, "select pg_advisory_unlock(7)")
}

func transactionsOnOneRowAllCommit(open opener) {
	r := open("max-concurrent-calls = 5, max-queued-calls = 100", 10)
	var workers sync.WaitGroup
	for range 20 {
		workers.Go(func() {
			const add = "update items set n = n + 1"
			if err := pgx.BeginFunc(r.Context(), r.db, func(tx pgx.Tx) error { return errors.Join(r.exec(tx, add), r.exec(tx, add)) }); err != nil {
				r.Error(err)
			}
		})
	}
	workers.Wait()
	at.Equal(r, r.number(r.bare, "select n from items"), 40)
}

func aTimeoutAbortsItsTransaction(open opener) {
	r := open("", 1)
	for _, timeout := range []time.Duration{1, 20 * time.Millisecond} { // before the statement is sent, and after
		tx := r.begin()
		r.must(tx, "insert into items values (2)")
		_, err := tx.Exec(r.timeout(timeout), "select pg_sleep(10)")
		r.Is(err, panel.ErrTimeout)
		r.Is(r.exec(tx, "insert into items values (3)"), panel.ErrTimeout)
		r.Is(tx.Commit(r.Context()), panel.ErrTimeout)
		r.Is(tx.Rollback(r.Context()), pgx.ErrTxClosed)
		at.Equal(r, r.number(r.db, "select count(*) from items"), 1)
	}
}

func aTimeoutAfterTheAnswerHarmsNothing(open opener) {
	r := open("", 1)
	const timeout = 100 * time.Millisecond
	tx := r.begin()
	row := tx.QueryRow(r.timeout(timeout), "select 1")
	time.Sleep(2 * timeout)
	r.Is(row.Scan(new(int)), nil)
	r.must(tx, "select 1")

	tx.QueryRow(r.timeout(timeout), "selec 1") // which is never read
	r.Is(tx.Rollback(r.Context()), nil)
	r.must(r.db, "select pg_sleep(0.2)")
}

func theCallersCancelIsAsWithoutABreaker(open opener) {
	r := open("", 10)
	for _, run := range waysToRun {
		r.Is(run(r.CancelledAfter(10*time.Millisecond), r.db, "select 1 from pg_sleep(10)"), context.Canceled)
	}
	r.Totals(panel.Totals{Ignored: uint64(len(waysToRun))})

	r = open("cancel-with-caller = off", 1)
	r.must(r.db, "select 1")
	_, err := r.db.Exec(r.CancelledAfter(100*time.Millisecond), "select pg_sleep(0.2)")
	r.Is(err, nil)
}

func everyKindOfWorkCanCloseIt(open opener) {
	r := open("reset-timeout = 1ms", 1)
	halfOpen := func() {
		r.Breaker().Trip()
		r.Eventually("half-open", func() bool { return r.Breaker().State() == panel.HalfOpen })
	}
	for _, run := range waysToRun {
		halfOpen()
		r.Is(run(r.Context(), r.db, "select 1"), nil)
		r.State(panel.Closed)
	}
	halfOpen()
	r.Is(r.db.AcquireFunc(r.Context(), func(*panelpgx.Conn) error { return nil }), nil)
	r.State(panel.Closed)

	halfOpen()
	tx := r.begin()
	r.State(panel.HalfOpen) // until its first statement
	r.must(tx, "select 1")
	r.State(panel.Closed)
	r.Is(tx.Commit(r.Context()), nil)
}

func theCallersOwnTimeIsNotCounted(open opener) {
	const pause = 500 * time.Millisecond
	r := open("call-timeout = auto, idle-timeout = 300ms", 4)
	var callers sync.WaitGroup
	for _, slowly := range []func() error{
		func() error {
			rows, _ := r.db.Query(r.Context(), "select generate_series(1, 10000)")
			time.Sleep(pause)
			return collect(rows, nil)
		},
		func() error {
			batch := batchOf("select 1", "select repeat('x', 100000)")
			batch.QueuedQueries[0].QueryRow(func(row pgx.Row) error { defer time.Sleep(pause); return row.Scan(nil) })
			return r.db.SendBatch(r.Context(), batch).Close()
		},
		func() error { // The wait for a first result is no idleness either.
			return r.db.SendBatch(r.Context(), batchOf("select pg_sleep(0.5)")).Close()
		},
	} {
		callers.Go(func() {
			if err := slowly(); err != nil {
				r.Error(err)
			}
		})
	}
	callers.Wait()

	source := pgx.CopyFromSlice(1, func(int) ([]any, error) { time.Sleep(pause); return []any{2}, nil })
	r.Is(copyRows(r.timeout(pause/2), r.db, source), panel.ErrTimeout)
	at.Equal(r, r.totals().Timeouts+r.totals().Failures, 0)
}

func aSlowCommitIsWaitedFor(open opener) {
	r := open("call-timeout = 500ms", 1)
	r.must(r.bare, `create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(1.3); return null; end';
		create constraint trigger slow after insert on items initially deferred for each row execute function slow()`)
	tx := r.begin()
	r.must(tx, "insert into items values (2)")
	r.Is(tx.Commit(r.Context()), nil)
	at.Equal(r, r.number(r.bare, "select count(*) from items"), 2)
	r.Totals(panel.Totals{Successes: 1, Timeouts: 1})
}

type panicky struct{}

func (panicky) Scan(any) error { panic("in Scan") }

func (panicky) RewriteQuery(context.Context, *pgx.Conn, string, []any) (string, []any, error) {
	panic("in RewriteQuery")
}

func aPanicLeavesNothingHeld(open opener) {
	r := open("", 1)
	for want, work := range map[string]func(){
		"in Scan":         func() { _ = r.db.QueryRow(r.Context(), "select 1").Scan(panicky{}) },
		"in RewriteQuery": func() { _ = r.exec(r.db, "select 1", panicky{}) },
	} {
		func() {
			defer func() { at.Equal[any](r, recover(), want) }()
			work()
		}()
		r.must(r.db, "select 1")
	}
}
