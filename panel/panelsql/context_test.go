package panelsql_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestAContextThatTheDriverKeepsEndsOnlyWithTheCallers(t *testing.T) {
	for _, settings := range []string{"", "b.call-timeout = auto", "b.attempt-timeout = 500ms", "b.call-timeout = off", "b.max-concurrent-calls = 1"} {
		at.Run(t, settings, func(r *at.Rig) {
			kept := map[context.Context]string{}
			db := (&fake{modern: true, answer: func(ctx context.Context, step string) error {
				if step != "reset" && step != "row" {
					kept[ctx] = step
					ctx.Done()
				}
				return nil
			}}).open(r)
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()

			tx, err := db.BeginTx(ctx, nil)
			r.Is(err, nil)
			stmt, err := tx.PrepareContext(ctx, "")
			r.Is(err, nil)
			_, err = stmt.ExecContext(ctx)
			r.Is(errors.Join(err, stmt.Close()), nil)
			for _, args := range [][]any{nil, {1}} {
				_, err = tx.ExecContext(ctx, "", args...)
				r.Is(err, nil)
				_, err = count(tx.QueryContext(ctx, "", args...))
				r.Is(err, nil)
			}
			r.Pass(time.Hour)
			r.Is(tx.Commit(), nil)

			for given, step := range kept {
				if _, has := given.Deadline(); has || given.Err() != nil {
					r.Errorf("%q: the context of %s has a deadline (%v) or has ended: %v", settings, step, has, given.Err())
				}
			}
			cancel()
			for given := range kept {
				<-given.Done()
			}
		})
	}
}

func TestADriverThatWatchesAKeptContextSeesTheCallerCancel(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		var watched []<-chan struct{}
		db := (&fake{modern: true, answer: func(ctx context.Context, _ string) error {
			watched = append(watched, ctx.Done())
			return nil
		}}).open(r)
		ctx := r.CancelledAfter(time.Hour)
		stmt, err := db.PrepareContext(ctx, "")
		r.Is(err, nil)
		defer stmt.Close()
		at.Equal(r, len(watched), 2)
		at.Equal(r, at.Took(func() {
			select {
			case <-watched[0]:
			case <-watched[1]:
			}
		}), time.Hour)
		<-watched[0]
		<-watched[1]
	})
}

// taking makes each statement last for d.
func taking(d time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, step string) error {
		if step == "statement" || step == "commit" {
			return at.Sleep(ctx, d)
		}
		return nil
	}
}

func TestTheAutomaticTimeoutFollowsTheCallersDeadline(t *testing.T) {
	at.Run(t, "b.call-timeout = auto", func(r *at.Rig) {
		db := (&fake{modern: true, answer: taking(2 * time.Minute)}).open(r)
		migration := r.Within(5 * time.Minute)
		tx, err := db.BeginTx(migration, nil)
		r.Is(err, nil)
		_, err = tx.ExecContext(migration, "", 1)
		r.Is(errors.Join(err, tx.Commit()), nil)
		r.Totals(panel.Totals{Successes: 1, Ignored: 1})

		at.Equal(r, at.Took(func() { r.Is(exec(db, ""), panel.ErrTimeout) }), 10*time.Second)
		at.Equal(r, at.Took(func() { _, err = db.ExecContext(r.Within(time.Second), "") }), time.Second)
		r.Is(err, context.DeadlineExceeded)
	})
}

func TestTheAutomaticTimeoutFollowsRows(t *testing.T) {
	at.Run(t, "b.call-timeout = auto", func(r *at.Rig) {
		f := &fake{modern: true, rowTime: 9 * time.Second}
		db := f.open(r)
		for _, args := range [][]any{nil, {1}} {
			n, err := count(db.Query("", args...))
			r.Is(err, nil)
			at.Equal(r, n, 20)
		}

		slowly, err := db.Query("")
		r.Is(err, nil)
		for slowly.Next() {
			r.Pass(time.Minute)
		}
		r.Is(errors.Join(slowly.Err(), slowly.Close()), nil)
		r.Totals(panel.Totals{Successes: 3, Ignored: 1})

		f.rowTime = 11 * time.Second
		_, err = count(db.Query(""))
		r.Is(err, panel.ErrTimeout)
	})
}

func TestIdleTimeoutBoundsOnlyTheWaitForARow(t *testing.T) {
	at.Run(t, "b { call-timeout = auto, idle-timeout = 1s }", func(r *at.Rig) {
		f := &fake{modern: true, answer: taking(5 * time.Second), rowTime: 900 * time.Millisecond}
		db := f.open(r)
		_, err := count(db.Query("", 1))
		r.Is(err, nil)
		f.rowTime = 2 * time.Second
		_, err = count(db.Query("", 1))
		r.Is(err, panel.ErrTimeout)
	})
}

func TestAConnectThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{answer: func(context.Context, string) error { time.Sleep(time.Hour); return nil }}
		db := f.open(r)
		at.Equal(r, at.Took(func() { r.Is(db.Ping(), panel.ErrTimeout) }), 1250*time.Millisecond)
		r.Pass(time.Hour)
		at.Equal(r, f.closed.Load(), 1)

		f.answer = func(context.Context, string) error { panic(driver.ErrBadConn) }
		defer func() { at.Equal[any](r, recover(), driver.ErrBadConn) }()
		_ = db.Ping()
	})
}

func TestResetsThatUseUpCallersDeadlinesOpenIt(t *testing.T) {
	at.Run(t, "b.call-timeout = auto", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		fill(r, db, 50)
		f.answer = hanging("reset")
		for range 4 {
			_, err := db.ExecContext(r.Within(time.Second), "")
			r.Is(err, context.DeadlineExceeded)
		}
		r.State(panel.Open)
	})
}
