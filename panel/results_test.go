package panel_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"os"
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

func TestNoCommitAfterACancel(t *testing.T) {
	for _, how := range []string{"WithTimeout", "Call", "Call after 5ms"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, config(t, "call-timeout = 10s"))
			db, err := sql.Open("sqlite", t.TempDir()+"/db")
			r.is(err, nil)
			defer db.Close()
			committed := 0
			for range 50 {
				ctx, cancel := context.WithCancel(context.Background())
				begin := func(ctx context.Context) (*sql.Tx, error) { return db.BeginTx(ctx, nil) }
				var tx *sql.Tx
				if how == "WithTimeout" {
					ctx, stop := context.WithTimeout(ctx, 10*time.Second)
					defer stop()
					tx, err = begin(ctx)
				} else {
					tx, err = panel.Call(ctx, r.b, begin)
				}
				r.is(err, nil)
				if how == "Call after 5ms" {
					time.Sleep(5 * ms)
				}
				cancel()
				if tx.Commit() == nil {
					committed++
				}
			}
			equal(t, committed, 0)
		})
	}
}

func TestAResultCanOutliveItsFunction(t *testing.T) {
	for _, settings := range []string{"", "isolation = inline", "attempt-timeout = 100ms"} {
		scenario(t, settings, func(r *rig) {
			var kept context.Context
			_, err := panel.Call(r.Context(), r.b, func(ctx context.Context) (io.ReadCloser, error) {
				kept = ctx
				return &countingBody{}, nil
			})
			r.is(err, nil)
			equal(r, took(func() { <-kept.Done() }), time.Second)
			r.totals(panel.Totals{Successes: 1})
		})
	}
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
