package panelhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// guarded returns a plain client of a server behind the middleware.
func guarded(r *at.Rig, handler http.Handler, http2 bool) client {
	return client{r, r.Serve(panelhttp.Middleware(r.Panel, at.ID)(handler), http2)}
}

func refused(c client, name, retryAfter string) {
	c.Helper()
	reply := c.get("/status/200")
	at.Equal(c, reply.Status, http.StatusServiceUnavailable)
	at.Equal(c, reply.Header.Get("Retry-After"), retryAfter)
	at.Equal(c, reply.Body[:len(name)+10], `{"name":"`+name+`"`)
}

func TestAServerNeitherTripsNorTimesOutByDefault(t *testing.T) {
	at.Run(t, "default { attempt-timeout = 100ms, max-attempts = 3 }", func(r *at.Rig) {
		c := guarded(r, dependency(), false)
		for range 20 {
			at.Equal(r, c.get("/status/500").Status, 500)
		}
		at.Equal(r, at.Took(func() { at.Equal(r, c.get("/wait/1h").Status, 200) }), time.Hour)
		r.Totals(panel.Totals{Failures: 20, Successes: 1})
	})
}

func TestAServerShedsAndObeysAForce(t *testing.T) {
	at.Run(t, "b.max-concurrent-calls = 1", func(r *at.Rig) {
		c := guarded(r, dependency(), false)
		running := c.open("/drip")
		refused(c, "BulkheadFull", "1")
		_, err := io.ReadAll(running.Body)
		r.Is(err, nil)
		r.Breaker().Force(panel.ForceOpen)
		refused(c, "CircuitBreakerOpen", "1")
		r.Totals(panel.Totals{Successes: 1, Shed: 1, Rejected: 1})
		r.Panel.Close()
		refused(c, "Shutdown", "1")
	})
}

func TestAServerTripsAndTimesOutByItsOwnSettings(t *testing.T) {
	at.Run(t, "b { max-failures = 3, call-timeout = 2s }", func(r *at.Rig) {
		c := guarded(r, dependency(), false)
		for range 5 {
			c.get("/status/429")
			c.getWith(r.Within(1500*ms), "/wait/1h")
		}
		at.Equal(r, at.Took(func() { at.Equal(r, c.get("/wait/1h").Status, 504) }), 2*time.Second)
		c.get("/status/500")
		at.Equal(r, c.get("/broken").Err != nil, true)
		r.Pass(2500 * ms)
		refused(c, "CircuitBreakerOpen", "8")
		r.Totals(panel.Totals{Successes: 5, Ignored: 5, Timeouts: 1, Failures: 2, Rejected: 1})
	})
}

func TestAServersStreamsOutliveItsTimeout(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
			c := guarded(r, dependency(), http2)
			at.Equal(r, len(c.get("/events").Body), 20)
			at.Equal(r, len(c.get("/drip").Body), 4) // Flushing alone does not make a stream.
			r.Totals(panel.Totals{Successes: 1, Timeouts: 1})
		})
	}
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		upgrade(guarded(r, dependency(), false))
		r.Pass(0)
		r.Totals(panel.Totals{Successes: 1})
	})
}

func TestAHandlerCanDoWhatItCouldWithoutTheMiddleware(t *testing.T) {
	abilities := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, flushes := w.(http.Flusher)
		_, hijacks := w.(http.Hijacker)
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, flushes, hijacks, http.NewResponseController(w).SetWriteDeadline(time.Time{}))
	})
	at.Run(t, "", func(r *at.Rig) {
		for _, http2 := range []bool{false, true} {
			at.Equal(r, guarded(r, abilities, http2).get("/").Body, client{r, r.Serve(abilities, http2)}.get("/").Body)
		}
		r.Totals(panel.Totals{Failures: 2})
		recorder := httptest.NewRecorder()
		panelhttp.Middleware(r.Panel, at.ID)(abilities).ServeHTTP(struct{ http.ResponseWriter }{recorder}, httptest.NewRequest(http.MethodGet, "/", nil))
		at.Equal(r, recorder.Body.String(), "false false feature not supported")
	})
}

// uncomparable is a context on which == panics.
type uncomparable struct {
	context.Context
	_ []int
}

func TestAPanicKeepsItsValueAndOuterMiddlewareSeesThePattern(t *testing.T) {
	for _, settings := range []string{"", "b.call-timeout = 1s"} {
		at.Run(t, settings, func(r *at.Rig) {
			req := httptest.NewRequestWithContext(uncomparable{Context: r.Context()}, http.MethodGet, "/broken", nil)
			defer func() {
				at.Equal[any](r, recover(), http.ErrAbortHandler)
				at.Equal(r, req.Pattern, "/broken")
				r.Totals(panel.Totals{Failures: 1})
			}()
			panelhttp.Middleware(r.Panel, at.ID)(dependency()).ServeHTTP(httptest.NewRecorder(), req)
		})
	}
}

func TestARequestWhoseContextHasEndedIsNoSuccess(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		for ctx, want := range map[context.Context]int{r.Within(0): 504, r.CancelledAfter(0): 503} {
			r.Pass(0)
			recorder := httptest.NewRecorder()
			panelhttp.Middleware(r.Panel, at.ID)(dependency()).ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodGet, "/status/200", nil))
			at.Equal(r, recorder.Code, want)
		}
	})
}

func TestWriteError(t *testing.T) {
	recorder := httptest.NewRecorder()
	at.Equal(t, panelhttp.WriteError(recorder, io.EOF), false)
	at.Equal(t, panelhttp.WriteError(recorder, nil), false)
	at.Equal(t, panelhttp.WriteError(recorder, fmt.Errorf("secret host: %w", panel.ErrTimeout)), true)
	at.Equal(t, recorder.Code, http.StatusGatewayTimeout)
	at.Equal(t, recorder.Header().Get("Retry-After"), "")
	at.Equal(t, recorder.Body.String(), `{"name":"Timeout","detail":"circuit breaker timed out"}`+"\n")
}

// unwrapper is the writer of middleware that leaves the rest to http.ResponseController.
type unwrapper struct{ http.ResponseWriter }

func (w unwrapper) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAHijackThroughOtherMiddlewareOutlivesTheTimeout(t *testing.T) {
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		inner := panelhttp.Middleware(r.Panel, at.ID)(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				panic(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", at.Sleep(req.Context(), time.Minute))
		}))
		outer := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { inner.ServeHTTP(unwrapper{w}, req) })
		at.Equal(r, client{r, r.Serve(outer, false)}.get("/").Body, "<nil>")
		r.Pass(0)
		r.Totals(panel.Totals{Successes: 1})
	})
}

func TestAContextDerivedBeforeAStreamBeginsKeepsItsDeadline(t *testing.T) {
	at.Run(t, "b.call-timeout = 2s", func(r *at.Rig) {
		c := guarded(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			before, _ := req.Context().Deadline()
			ctx, cancel := context.WithTimeout(req.Context(), 30*time.Second)
			defer cancel()
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			after, _ := req.Context().Deadline()
			fmt.Fprint(w, after.Equal(before), at.Sleep(ctx, time.Hour))
		}), false)
		at.Equal(r, at.Took(func() { at.Equal(r, c.get("/").Body, "true context deadline exceeded") }), 30*time.Second)
	})
}

func TestAFloodOfHostsNeverRefusesAFixedID(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		r.LimitBreakers(20)
		server := client{r, r.Serve(panelhttp.Middleware(r.Panel, "api")(dependency()), false)}
		payments := client{r, panelhttp.Transport(r.Panel, "payments", server.transport)}
		hooks := panelhttp.PerHostTransport(r.Panel, "hooks", r.Serve(dependency(), false))
		var callers sync.WaitGroup
		defer callers.Wait()
		for i := range 100 {
			callers.Go(func() { at.Get(r.Context(), hooks, fmt.Sprint("http://host", i, "/wait/5s")) })
			r.Pass(ms)
		}
		late := client{r, panelhttp.Transport(r.Panel, "hooks/late", server.transport)}
		for _, c := range []client{server, payments, late} {
			at.Equal(r, c.get("/status/200").Body, "body of 200")
		}
	})
}
