package panel_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// counting returns how often it has run, after a delay that heeds the context.
func counting(delay time.Duration) func(context.Context) (int32, error) {
	var runs atomic.Int32
	return func(ctx context.Context) (int32, error) {
		n := runs.Add(1)
		select {
		case <-time.After(delay):
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func TestCacheIsByScopeBreakerAndKey(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		fn := counting(0)
		get := func(ctx context.Context, b *panel.Breaker, key string, want int32) {
			r.Helper()
			got, err := panel.Cached(ctx, b, key, fn)
			r.is(err, nil)
			equal(r, got, want)
		}
		request := r.p.WithRequestScope(r.Context())
		get(request, r.b, "k", 1)
		get(request, r.b, "k", 1)
		get(request, r.b, "other", 2)
		get(request, r.p.Breaker("c"), "k", 3)
		get(r.p.WithRequestScope(context.Background()), r.b, "k", 4)
		get(r.Context(), r.b, "k", 5)
		panel.Forget(request, r.b, "k")
		get(request, r.b, "k", 6)
		r.b.Trip()
		get(request, r.b, "k", 6)
		equal(r, r.b.Status().Activity.CacheHits, 2)
		r.b.Reset()
		r.reload("request-cache = off")
		get(request, r.b, "k", 7)
	})
}

func TestOneCallersCancelDoesNotFailTheOthers(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		request, fn := r.p.WithRequestScope(r.Context()), counting(100*ms)
		first, cancel := context.WithCancel(request)
		var callers sync.WaitGroup
		callers.Go(func() {
			_, err := panel.Cached(first, r.b, 1, fn)
			r.is(err, context.Canceled)
		})
		synctest.Wait()
		for range 10 {
			callers.Go(func() {
				got, _ := panel.Cached(request, r.b, 1, fn)
				equal(r, got, 1)
			})
		}
		r.pass(10 * ms)
		cancel()
		callers.Wait()
		r.totals(panel.Totals{Successes: 1})
	})
}

func TestADesertedRunEndsAndIsNotCached(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		request, fn := r.p.WithRequestScope(r.Context()), counting(900*ms)
		hurried, cancel := context.WithTimeout(request, 500*ms)
		defer cancel()
		_, err := panel.Cached(hurried, r.b, 1, fn)
		r.is(err, context.DeadlineExceeded)
		got, _ := panel.Cached(request, r.b, 1, fn)
		equal(r, got, 2)
		r.totals(panel.Totals{Timeouts: 1, Successes: 1})
	})
}

func TestAReaderIsNeverShared(t *testing.T) {
	scenario(t, "", func(r *rig) {
		request := r.p.WithRequestScope(r.Context())
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() {
				reader, _ := panel.Cached(request, r.b, 1, func(context.Context) (io.Reader, error) {
					time.Sleep(ms)
					return strings.NewReader("whole"), nil
				})
				text, _ := io.ReadAll(reader)
				equal(r, string(text), "whole")
			})
		}
		callers.Wait()
	})
}

func TestASharedPanicReachesItsCaller(t *testing.T) {
	scenario(t, "", func(r *rig) {
		contains(r, fmt.Sprint(recovered(func() {
			_, _ = panel.Cached(r.p.WithRequestScope(r.Context()), r.b, 1, func(ctx context.Context) (int, error) { return 0, explode(ctx) })
		})), "panel_test.explode")
	})
}

func TestRequestLog(t *testing.T) {
	scenario(t, "", func(r *rig) {
		request := r.p.WithRequestScope(r.Context())
		equal(r, panel.RequestLog(request), "")
		fn := counting(12 * ms)
		for range 3 {
			_, _ = panel.Cached(request, r.b, 1, fn)
		}
		_ = r.withFallback(request, heeding, func(context.Context, error) error { time.Sleep(ms); return nil })
		_ = r.b.Do(request, sleeping(3*ms, nil))
		_ = r.b.Do(request, returning(errSkipped))
		r.b.Trip()
		_ = r.b.Do(request, explode)
		permit, _ := r.p.Breaker("new\nline").Acquire(request)
		defer permit.Done(nil)
		equal(r, panel.RequestLog(request), "b[SUCCESS][15ms]x2, b[SUCCESS, RESPONSE_FROM_CACHE][0ms]x2, "+
			`b[TIMEOUT, FALLBACK_SUCCESS][1001ms], b[BAD_REQUEST][0ms], b[SHORT_CIRCUITED, FALLBACK_MISSING][0ms], new\nline[Executed][0ms]`)
		equal(r, panel.RequestLog(r.Context()), "")
	})
	scenario(t, "", func(r *rig) {
		request := r.p.WithRequestScope(r.Context())
		r.reload("request-log = off")
		_ = r.b.Do(request, returning(errDown))
		r.reload("")
		for range 1500 {
			_ = r.b.Do(request, returning(nil))
		}
		equal(r, panel.RequestLog(request), "b[SUCCESS][0ms]x1000")
	})
}

func TestACachedCallIsCountedBeforeItReturns(t *testing.T) {
	scenario(t, "max-failures = 1", func(r *rig) {
		missed := 0
		for range 200 {
			r.b.Reset()
			_, _ = panel.Cached(r.p.WithRequestScope(r.within(500*ms)), r.b, 1, hangs)
			if r.b.State() != panel.Open {
				missed++
			}
			r.pass(10 * ms)
			r.state(panel.Open)
		}
		if missed > 0 {
			r.Fatalf("still closed after the tripping call returned, %d times of 200", missed)
		}
	})
}

func TestABodyFollowsItsCallersCancel(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.(http.Flusher).Flush()
		select {
		case <-req.Context().Done():
		case <-time.After(2 * time.Second):
		}
	}))
	defer server.Close()
	get := func(ctx context.Context) (*http.Response, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		return server.Client().Do(req)
	}
	for _, how := range []string{"Call", "Cached"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, config(t, "call-timeout = 10s"))
			ctx, cancel := context.WithCancel(r.p.WithRequestScope(context.Background()))
			defer cancel()
			var resp *http.Response
			var err error
			if how == "Call" {
				resp, err = panel.Call(ctx, r.b, get)
			} else {
				resp, err = panel.Cached(ctx, r.b, 1, get)
			}
			r.is(err, nil)
			defer resp.Body.Close()
			cancel()
			_, err = io.ReadAll(resp.Body)
			r.is(err, context.Canceled)
		})
	}
}

func TestCachedDoesNotWaitForItself(t *testing.T) {
	scenario(t, "", func(r *rig) {
		ctx := r.p.WithRequestScope(r.within(time.Hour))
		d := took(func() {
			_, _ = panel.CachedWithFallback(ctx, r.b, 1, func(context.Context) (int, error) { return 0, errDown },
				func(ctx context.Context, _ error) (int, error) {
					ctx, cancel := context.WithTimeout(ctx, 2*time.Hour) // Without this, it waits for ever.
					defer cancel()
					return panel.Cached(ctx, r.b, 1, func(context.Context) (int, error) { return 7, nil })
				})
		})
		between(r, d, 0, 2*time.Second)
	})
}

func TestASharedFallbackMayMakeCallsAtOnce(t *testing.T) {
	r := newRig(t, config(t, "max-failures = off"))
	for range 200 {
		_, _ = panel.CachedWithFallback(r.p.WithRequestScope(r.Context()), r.b, 1, func(context.Context) (int, error) { return 0, errDown },
			func(ctx context.Context, _ error) (int, error) {
				var wg sync.WaitGroup
				for _, id := range []string{"x", "y"} {
					wg.Go(func() { _ = r.p.Breaker(id).Do(ctx, sleeping(100*time.Microsecond, nil)) })
				}
				wg.Wait()
				return 1, nil
			})
	}
}
