package panelsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failing answers the given steps with err.
func failing(err error, steps ...string) func(context.Context, string) error {
	return func(_ context.Context, step string) error {
		if slices.Contains(steps, step) {
			return err
		}
		return nil
	}
}

// hanging blocks in the given steps, and then blames the connection, as pgx can.
func hanging(steps ...string) func(context.Context, string) error {
	return func(ctx context.Context, step string) error {
		if slices.Contains(steps, step) {
			<-ctx.Done()
			return driver.ErrBadConn
		}
		return nil
	}
}

func exec(db *sql.DB, query string, args ...any) error {
	_, err := db.Exec(query, args...)
	return err
}

// count reads every result set.
func count(rows *sql.Rows, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	n := 0
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			n++
		}
	}
	return n, rows.Err()
}

// fill leaves n idle connections in the pool.
func fill(r *at.Rig, db *sql.DB, n int) {
	db.SetMaxIdleConns(n)
	for range n {
		conn, err := db.Conn(r.Context())
		r.Is(err, nil)
		defer conn.Close()
	}
}

func TestAGoodConnectIsNoSuccess(t *testing.T) {
	at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
		f := &fake{modern: true, answer: hanging("statement")}
		db := f.open(r)
		for range 3 {
			at.Equal(r, at.Took(func() { r.Is(exec(db, ""), panel.ErrTimeout) }), time.Second)
		}
		r.Is(exec(db, ""), panel.ErrOpen)
		at.Equal(r, [3]int32{f.opened.Load(), f.closed.Load(), f.statements.Load()}, [3]int32{3, 3, 3})
		r.Totals(panel.Totals{Timeouts: 3, Ignored: 3, Rejected: 1})

		r.Pass(10 * time.Second)
		r.Is(exec(db, ""), panel.ErrTimeout)
		r.State(panel.Open)
	})
}

func TestEveryStepIsBounded(t *testing.T) {
	for _, step := range []string{"connect", "reset", "begin"} {
		at.Run(t, "", func(r *at.Rig) {
			f := &fake{modern: true}
			db := f.open(r)
			if step != "connect" {
				fill(r, db, 5)
			}
			f.answer = hanging(step)
			for _, want := range []error{panel.ErrTimeout, panel.ErrTimeout, panel.ErrTimeout} {
				at.Equal(r, at.Took(func() { _, err := db.Begin(); r.Is(err, want) }), time.Second)
			}
			at.Equal(r, at.Took(func() { r.Is(exec(db, ""), panel.ErrOpen) }), 0)
			at.Equal(r, r.Breaker().Status().Totals.Timeouts, 3)
		})
	}
}

func TestASessionIsResetBeforeAProbe(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		fill(r, db, 1)
		var steps []string
		f.answer = func(_ context.Context, step string) error { steps = append(steps, step); return nil }
		r.Breaker().Trip()
		r.Is(exec(db, ""), panel.ErrOpen)
		r.Pass(10 * time.Second)
		r.Is(exec(db, ""), nil)
		at.Equal(r, fmt.Sprint(steps), "[reset statement]")
		r.State(panel.Closed)
	})
}

func TestRowsFollowTheRulesForBodies(t *testing.T) {
	at.Run(t, "b { max-concurrent-calls = 1, attempt-timeout = 100ms }", func(r *at.Rig) {
		f := &fake{modern: true, rowTime: 20 * time.Millisecond}
		db := f.open(r)
		fill(r, db, 2)
		n, err := count(db.Query(""))
		r.Is(err, nil)
		at.Equal(r, n, 20)

		forgotten, err := db.Query("")
		r.Is(err, nil)
		r.Is(exec(db, ""), nil)
		r.Pass(2 * time.Second)
		r.Totals(panel.Totals{Successes: 2, Ignored: 3})
		_, err = count(forgotten, nil)
		r.Is(err, panel.ErrTimeout)

		f.rowTime = 300 * time.Millisecond
		_, err = count(db.Query(""))
		r.Is(err, panel.ErrTimeout)

		f.rowTime, f.answer = 0, failing(io.ErrUnexpectedEOF, "row")
		_, err = count(db.Query(""))
		r.Is(err, io.ErrUnexpectedEOF)
		r.Totals(panel.Totals{Successes: 2, Ignored: 3, Timeouts: 1, Failures: 1})

		r.Breaker().Trip()
		r.Pass(10 * time.Second)
		probe, err := db.Query("")
		r.Is(err, nil)
		defer probe.Close()
		r.State(panel.Closed)
	})
}

func TestADriverWithNoOptionalMethods(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := new(fake)
		db := f.open(r)
		r.Is(db.Ping(), nil)
		result, err := db.Exec("", 12345)
		r.Is(err, nil)
		digits, _ := result.RowsAffected()
		at.Equal(r, digits, 5)
		n, _ := count(db.Query(""))
		at.Equal(r, n, 20)
		at.Equal(r, exec(db, "", sql.Named("name", 1)) != nil, true)
		_, err = db.BeginTx(r.Context(), &sql.TxOptions{ReadOnly: true})
		at.Equal(r, err != nil, true)
		r.Totals(panel.Totals{Successes: 2, Ignored: 3})

		// It cannot say whether a cancelled transaction left it fit for use.
		_, err = db.BeginTx(r.CancelledAfter(time.Minute), nil)
		r.Is(err, nil)
		r.Pass(time.Minute)
		at.Equal(r, f.closed.Load(), 1)
	})
}

func TestASkippedStatementCountsOnce(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true, answer: failing(io.ErrUnexpectedEOF, "statement")}
		db := f.open(r)
		for range 3 {
			r.Is(exec(db, "", 1), io.ErrUnexpectedEOF)
		}
		r.State(panel.Open)
		at.Equal(r, f.statements.Load(), 3)
	})
}

func TestASkippedStatementHasOneSlotAndOneTimeout(t *testing.T) {
	for _, attempts := range []string{"", "b.attempt-timeout = 900ms"} {
		at.Run(t, "b { max-concurrent-calls = 1, idle-timeout = 100ms }\n"+attempts, func(r *at.Rig) {
			f, each := &fake{modern: true}, 400*time.Millisecond
			db := f.open(r)
			fill(r, db, 2)
			f.answer = func(ctx context.Context, step string) error {
				if step == "prepare" || step == "statement" {
					r.Is(r.Breaker().Do(r.Context(), func(context.Context) error { return nil }), panel.ErrBulkheadFull)
					return at.Sleep(ctx, each)
				}
				return nil
			}
			r.Is(exec(db, "", 1), nil)
			_, err := count(db.Query("", 1))
			r.Is(err, nil)
			r.Totals(panel.Totals{Successes: 2, Ignored: 2, Shed: 4})

			each = 600 * time.Millisecond
			at.Equal(r, at.Took(func() { r.Is(exec(db, "", 1), panel.ErrTimeout) }), time.Second)
		})
	}
}

func TestASkippedStatementThatNeverRunsFreesItsSlot(t *testing.T) {
	at.Run(t, "b.max-concurrent-calls = 1", func(r *at.Rig) {
		conn, err := (&fake{modern: true, oneArgument: true}).open(r).Conn(r.Context())
		r.Is(err, nil)
		defer conn.Close()
		_, err = conn.ExecContext(r.Context(), "", 1, 2)
		at.Equal(r, err.Error(), "sql: expected 1 arguments, got 2")
		r.Totals(panel.Totals{Ignored: 1})
	})
}

func TestPrepareBeginAndCommitAreCountedOnlyIfTheyFail(t *testing.T) {
	at.Run(t, "b.max-failures = 10", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		work := func() error {
			tx, err := db.Begin()
			if err != nil {
				return err
			}
			defer tx.Rollback() //nolint:errcheck // It may have been committed.
			if _, err := tx.Prepare(""); err != nil {
				return err
			}
			return tx.Commit()
		}
		r.Is(work(), nil)
		r.Totals(panel.Totals{Ignored: 1})
		for _, step := range []string{"begin", "prepare", "commit"} {
			f.answer = failing(io.ErrUnexpectedEOF, step)
			r.Is(work(), io.ErrUnexpectedEOF)
		}
		r.Totals(panel.Totals{Ignored: 1, Failures: 3})

		f.answer = func(ctx context.Context, step string) error {
			if step == "commit" {
				return at.Sleep(ctx, time.Minute)
			}
			return nil
		}
		r.Is(work(), nil)
		r.Totals(panel.Totals{Ignored: 1, Failures: 3, Timeouts: 1})
	})
}

func TestOnlyStatementsAndBeginsTakeTokens(t *testing.T) {
	for _, modern := range []bool{true, false} {
		at.Run(t, "b { rate-limit = 1/s, rate-burst = 1 }", func(r *at.Rig) {
			db := (&fake{modern: modern, answer: failing(nil)}).open(r)
			r.Is(exec(db, "", 1), nil)
			r.Is(exec(db, "", 1), panel.ErrRateLimited)

			r.Pass(time.Second)
			tx, err := db.Begin()
			r.Is(err, nil)
			r.Is(tx.Commit(), nil)
			r.Pass(time.Second)
			r.Is(exec(db, "", 1), nil)
		})
	}
}
