package panel_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"

	_ "modernc.org/sqlite"
)

func TestAKeptContextDoesNotPinItsFunction(t *testing.T) {
	r := newRig(t, config(t, "call-timeout = 10s"))
	before := liveHeap()
	for range 100 {
		payload := make([]byte, 1<<20)
		resp, _ := panel.Call(context.Background(), r.b, func(context.Context) (*http.Response, error) {
			return &http.Response{ContentLength: int64(len(payload)), Body: http.NoBody}, nil
		})
		_ = resp.Body.Close()
	}
	r.p.Close()
	if grown := (liveHeap() - before) >> 20; grown > 10 {
		t.Fatalf("%d MiB are held after every body, and the panel, was closed", grown)
	}
}

func TestANilCloserDoesNotKeepTheContext(t *testing.T) {
	scenario(t, "", func(r *rig) {
		var kept context.Context
		_, _ = panel.Call(r.Context(), r.b, func(ctx context.Context) (*os.File, error) { kept = ctx; return nil, errDown })
		r.is(kept.Err(), context.Canceled)
	})
}

// unit wraps a transaction, as sqlx and most repositories do.
type unit struct{ *sql.Tx }

type committer interface{ Commit() error }

func TestNoCommitAfterACancel(t *testing.T) {
	db, err := sql.Open("sqlite", t.TempDir()+"/db")
	equal(t, err, nil)
	defer db.Close()
	begin := func(ctx context.Context) (*sql.Tx, error) { return db.BeginTx(ctx, nil) }
	ways := map[string]func(context.Context, *rig) (committer, error){
		"Tx": func(ctx context.Context, r *rig) (committer, error) { return panel.Call(ctx, r.b, begin) },
		"wrapper": func(ctx context.Context, r *rig) (committer, error) {
			return panel.Call(ctx, r.b, func(ctx context.Context) (unit, error) { tx, err := begin(ctx); return unit{tx}, err })
		},
		"interface": func(ctx context.Context, r *rig) (committer, error) {
			return panel.Call(ctx, r.b, func(ctx context.Context) (committer, error) { return begin(ctx) })
		},
		"permit": func(ctx context.Context, r *rig) (committer, error) {
			permit := r.acquire(ctx)
			r.Cleanup(func() { permit.Done(nil) })
			return begin(permit.Context())
		},
	}
	const keepsRunning = "call-timeout = 10s, cancel-on-timeout = off"
	for _, settings := range []string{
		"call-timeout = 10s", "call-timeout = auto", "call-timeout = off", "call-timeout = 10s, attempt-timeout = 5s",
		"call-timeout = off, attempt-timeout = 5s", "call-timeout = auto, max-concurrent-calls = 100", keepsRunning,
	} {
		for name, way := range ways {
			if settings == keepsRunning && (name == "interface" || name == "permit") {
				continue // Nothing says that these hold a transaction.
			}
			r := newRig(t, config(t, settings))
			for i := range 20 {
				ctx, cancel := context.WithCancel(context.Background())
				tx, err := way(ctx, r)
				r.is(err, nil)
				time.Sleep(time.Duration(i/19) * 5 * ms)
				if cancel(); tx.Commit() == nil {
					t.Fatalf("%s under %s was committed", name, settings)
				}
			}
		}
	}
}

// cursor is like pgx.Rows: its Close returns nothing.
type cursor struct {
	ctx    context.Context
	closed *atomic.Int32
}

func (c cursor) Next() bool { return c.ctx.Err() == nil }
func (c cursor) Close()     { c.closed.Add(1) }

// contextAfter returns the context that a function had, after it has returned the given result.
func contextAfter[T any](ctx context.Context, r *rig, result T) (kept context.Context) {
	_, err := panel.Call(ctx, r.b, func(ctx context.Context) (T, error) { kept = ctx; return result, nil })
	r.is(err, nil)
	return kept
}

func TestOnlyPlainDataEndsTheContext(t *testing.T) {
	type node struct {
		At       time.Time
		Children map[string][]*node
	}
	for _, settings := range []string{"", "isolation = inline", "attempt-timeout = 100ms"} {
		scenario(t, settings, func(r *rig) {
			ctx := r.Context()
			for _, kept := range []context.Context{
				contextAfter(ctx, r, "text"), contextAfter(ctx, r, &node{}), contextAfter[any](ctx, r, []int{1}), contextAfter[io.Reader](ctx, r, nil),
			} {
				r.is(kept.Err(), context.Canceled)
			}
			all := []context.Context{
				contextAfter[io.ReadCloser](ctx, r, &countingBody{}), contextAfter(ctx, r, cursor{}), contextAfter[any](ctx, r, &cursor{}),
				contextAfter(ctx, r, make(chan int)), contextAfter(ctx, r, slices.Values([]int{1})), contextAfter(ctx, r, []struct{ io.Reader }{{}}),
			}
			r.pass(time.Second - 1)
			for _, kept := range all {
				r.is(kept.Err(), nil)
			}
			r.pass(1)
			for _, kept := range all {
				r.is(kept.Err(), context.DeadlineExceeded)
			}
		})
	}
}

func TestUnderAutoAResultIsNotCutOff(t *testing.T) {
	scenario(t, "call-timeout = auto", func(r *rig) {
		rows, _ := panel.Call(r.cancelledAfter(time.Hour), r.b, func(ctx context.Context) (cursor, error) {
			ctx.Done()
			return cursor{ctx: ctx}, nil
		})
		r.pass(time.Minute)
		runtime.GC()
		r.pass(58 * time.Minute)
		equal(r, rows.Next(), true)
		r.pass(time.Minute)
		equal(r, rows.Next(), false)
	})
}

func TestAFinishedCallKeepsLittle(t *testing.T) {
	const calls = 10_000
	for _, c := range []struct {
		settings           string
		cancellable, waits bool
		after              time.Duration
		most               int
	}{
		{"call-timeout = 10s", false, false, 0, 50},
		{"call-timeout = 10s", true, false, 0, 50},
		{"call-timeout = 10s", false, true, 0, 600}, // A timer must close the channel.
		{"call-timeout = auto", false, true, 0, 50},
		{"call-timeout = auto", true, true, 11 * time.Second, 400},
	} {
		scenario(t, c.settings, func(r *rig) {
			parent, before := context.Background(), liveHeap()
			if c.cancellable {
				parent = r.Context()
			}
			for range calls {
				_, _ = panel.Call(context.WithValue(parent, key{}, make([]byte, 4096)), r.b, func(ctx context.Context) (io.Closer, error) {
					if c.waits {
						ctx.Done()
					}
					return &countingBody{}, nil
				})
			}
			r.pass(c.after / 20)
			runtime.GC()
			r.pass(c.after)
			each := (liveHeap() - before) / calls
			r.Logf("%+v: %d bytes for each call", c, each)
			between(r, each, -100, c.most)
		})
	}
}

func TestLateRowsAreClosed(t *testing.T) {
	scenario(t, "", func(r *rig) {
		late := cursor{closed: new(atomic.Int32)}
		_, err := panel.Call(r.Context(), r.b, func(context.Context) (cursor, error) { time.Sleep(time.Minute); return late, nil })
		r.is(err, panel.ErrTimeout)
		r.pass(time.Minute)
		equal(r, late.closed.Load(), 1)
	})
}

func TestResultsThatNobodyGetsAreClosedOnce(t *testing.T) {
	reply := func(delay time.Duration, err error, bodies *[]*countingBody) func(context.Context) (*http.Response, error) {
		return func(context.Context) (*http.Response, error) {
			body := &countingBody{}
			*bodies = append(*bodies, body)
			time.Sleep(delay)
			return &http.Response{Body: body}, err
		}
	}
	scenario(t, "max-attempts = 2", func(r *rig) {
		var late, replaced []*countingBody
		_, err := panel.Call(r.Context(), r.b, reply(time.Minute, nil, &late))
		r.is(err, panel.ErrTimeout)
		shared := &countingBody{}
		_, _ = panel.Call(r.Context(), r.b, func(context.Context) (io.Closer, error) { time.Sleep(time.Minute); return shared, nil })
		_, err = panel.CallWithFallback(r.Context(), r.b, reply(0, errDown, &replaced),
			func(context.Context, error) (*http.Response, error) { return nil, nil })
		r.is(err, nil)
		r.pass(time.Minute)
		equal(r, len(replaced), 2)
		for _, body := range append(late, replaced...) {
			equal(r, body.closed.Load(), 1)
		}
		equal(r, shared.closed.Load(), 0)
	})
}
