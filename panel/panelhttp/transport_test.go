package panelhttp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // for the examples
	goleak.VerifyTestMain(m)
}

const ms = time.Millisecond

var large = bytes.Repeat([]byte("0123456789abcdef"), 4<<20/16)

// dependency is a server with a path for each way to behave.
func dependency() http.Handler {
	mux := http.NewServeMux()
	drip := func(w http.ResponseWriter, r *http.Request, pause time.Duration) {
		for range 20 {
			_, _ = io.WriteString(w, "x")
			w.(http.Flusher).Flush()
			if at.Sleep(r.Context(), pause) != nil {
				return
			}
		}
	}
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, "body of "+r.PathValue("code"))
	})
	mux.HandleFunc("/wait/{time}", func(_ http.ResponseWriter, r *http.Request) {
		wait, _ := time.ParseDuration(r.PathValue("time"))
		_ = at.Sleep(r.Context(), wait)
	})
	mux.HandleFunc("/drip", func(w http.ResponseWriter, r *http.Request) { drip(w, r, 300*ms) })
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "Text/Event-Stream ; charset=utf-8")
		drip(w, r, time.Minute)
	})
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		time.Sleep(300 * ms)
		_, _ = w.Write(large)
	})
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		time.Sleep(ms)
		panic(http.ErrAbortHandler)
	})
	mux.HandleFunc("/echo", echo)
	return mux
}

func echo(w http.ResponseWriter, _ *http.Request) {
	conn, buffers, err := w.(http.Hijacker).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffers)
}

type client struct {
	*at.Rig
	transport http.RoundTripper
}

func newClient(r *at.Rig, handler http.Handler, http2 bool) client {
	return client{r, panelhttp.Transport(r.Panel, at.ID, r.Serve(handler, http2))}
}

// bothProtocols runs a test against the dependency over HTTP/1.1 and HTTP/2.
func bothProtocols(t *testing.T, settings string, test func(c client)) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, settings, func(r *at.Rig) { test(newClient(r, dependency(), http2)) })
	})
}

func (c client) get(path string) at.Reply { return c.getWith(c.Context(), path) }

func (c client) getWith(ctx context.Context, path string) at.Reply {
	return at.Get(ctx, c.transport, "http://server"+path)
}

func (c client) request(method, path string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(c.Context(), method, "http://server"+path, body)
	c.Is(err, nil)
	return req
}

func (c client) open(path string) *http.Response {
	c.Helper()
	resp, err := c.transport.RoundTrip(c.request(http.MethodGet, path, nil))
	c.Is(err, nil)
	c.Cleanup(func() { resp.Body.Close() })
	return resp
}

func TestOnlyTheServersFaultsOpenTheCircuit(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		for range 20 {
			at.Equal(c, c.get("/status/404").Body, "body of 404")
		}
		c.State(panel.Closed)
		for _, code := range []string{"500", "429", "503"} {
			at.Equal(c, c.get("/status/"+code).Body, "body of "+code)
		}
		c.Is(c.get("/status/200").Err, panel.ErrOpen)
		c.Totals(panel.Totals{Successes: 20, Failures: 3, Rejected: 1})
	})
}

func TestNamesOverruleStatuses(t *testing.T) {
	bothProtocols(t, "b { exception-whitelist = [http.503], ignored-errors = [http.404, http.304] }", func(c client) {
		for _, code := range []int{503, 404, 304} {
			at.Equal(c, c.get("/status/"+strconv.Itoa(code)).Status, code)
		}
		c.Totals(panel.Totals{Successes: 1, Ignored: 2})
	})
}

func TestRefusedConnectionsOpenTheCircuit(t *testing.T) {
	r := at.New(t, "b.call-timeout = 1m")
	server := httptest.NewServer(dependency())
	transport := panelhttp.Transport(r.Panel, at.ID, nil)
	at.Equal(r, at.Get(r.Context(), transport, server.URL+"/status/200").Body, "body of 200")
	server.Close()
	for range 3 {
		at.Get(r.Context(), transport, server.URL)
	}
	r.State(panel.Open)
	r.Totals(panel.Totals{Successes: 1, Failures: 3})
}

func TestTheTimeoutCoversHeadersAndBody(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		for _, path := range []string{"/wait/1h", "/drip"} {
			at.Equal(c, at.Took(func() { c.Is(c.get(path).Err, panel.ErrTimeout) }), time.Second)
		}
		at.Equal(c, len(c.getWith(c.Breaker().WithTimeout(c.Context(), time.Minute), "/drip").Body), 20)
		c.Totals(panel.Totals{Timeouts: 2, Successes: 1})
	})
}

func TestEveryByteArrives(t *testing.T) {
	for _, settings := range []string{"", "b.call-timeout = off", "b.attempt-timeout = 100ms"} {
		bothProtocols(t, settings, func(c client) {
			at.Equal(c, c.get("/large").Body == string(large), true)
			c.Totals(panel.Totals{Successes: 1})
		})
	}
}

func TestABodyThatBreaksOffIsAFailure(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		reply := c.get("/broken")
		at.Equal(c, reply.Body, "half")
		at.Equal(c, reply.Err != nil, true)
		c.Totals(panel.Totals{Failures: 1})
	})
}

func TestASlowCallerIsNotHeldAgainstTheServer(t *testing.T) {
	bothProtocols(t, "b.max-concurrent-calls = 1", func(c client) {
		for range 5 {
			forgotten := c.open("/status/200")
			c.Is(c.get("/status/200").Err, panel.ErrBulkheadFull)
			c.Pass(2 * time.Second)
			at.Equal(c, c.Breaker().Status().InFlight, 0)
			_, err := forgotten.Body.Read(make([]byte, 1))
			c.Is(err, panel.ErrTimeout)
		}
		c.Totals(panel.Totals{Ignored: 5, Shed: 5})
	})
}

// mayCloseBesideRead is false for HTTP/1, where from Go 1.27 on such a Close
// waits on a mutex, which stops fake time.
func mayCloseBesideRead(resp *http.Response) bool { return resp.ProtoMajor == 2 }

func TestABodyClosedEarlyIsASuccess(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		resp := c.open("/drip")
		c.Is(resp.Body.Close(), nil)
		c.Is(resp.Request.Context().Err(), nil)
		_, err := resp.Body.Read(make([]byte, 1))
		c.Is(err, http.ErrBodyReadAfterClose)

		if !mayCloseBesideRead(resp) {
			c.Totals(panel.Totals{Successes: 1})
			return
		}
		resp = c.open("/drip")
		time.AfterFunc(100*ms, func() { resp.Body.Close() })
		_, err = io.ReadAll(resp.Body)
		at.Equal(c, err != nil, true)
		c.Pass(0)
		c.Totals(panel.Totals{Successes: 2})
	})
}

func TestCallersWhoLeave(t *testing.T) {
	for _, settings := range []string{"", "b.call-timeout = off"} {
		bothProtocols(t, settings, func(c client) {
			c.Is(c.get("/wait/20ms").Err, nil)
			for range 10 {
				c.Is(c.getWith(c.CancelledAfter(500*ms), "/drip").Err, context.Canceled)
				c.Is(c.getWith(c.Within(ms), "/wait/20ms").Err, context.DeadlineExceeded)
			}
			c.State(panel.Closed)
			for range 3 {
				c.Is(c.getWith(c.Within(500*ms), "/wait/1h").Err, context.DeadlineExceeded)
			}
			c.Totals(panel.Totals{Successes: 1, Ignored: 20, Timeouts: 3})
		})
	}
}

func TestAProbeIsJudgedAtItsHeaders(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		c.Breaker().Trip()
		c.Pass(10 * time.Second)
		c.open("/status/500")
		c.State(panel.Open)
		c.Pass(10 * time.Second)
		c.open("/drip")
		c.State(panel.Closed)
	})
}

// upgrade opens a connection to echo, and checks it an hour later.
func upgrade(c client) {
	req := c.request(http.MethodGet, "/echo", nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := c.transport.RoundTrip(req)
	c.Is(err, nil)
	defer resp.Body.Close()
	c.Pass(time.Hour)
	_, _ = io.WriteString(resp.Body.(io.Writer), "ping")
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 4))
	c.Is(err, nil)
	at.Equal(c, string(answer), "ping")
}

func TestAnUpgradeIsLeftAlone(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		upgrade(newClient(r, dependency(), false))
		r.Totals(panel.Totals{Successes: 1})
	})
}

type slowReader struct{}

func (slowReader) Read(p []byte) (int, error) {
	time.Sleep(700 * ms)
	return copy(p, "x"), nil
}

func TestTheCallersOwnFaultsAreIgnored(t *testing.T) {
	bothProtocols(t, "b.max-attempts = 3", func(c client) {
		badHeader := c.request(http.MethodGet, "/status/200", nil)
		badHeader.Header.Set("Name", "two\nlines")
		badScheme := c.request(http.MethodGet, "/status/200", nil)
		badScheme.URL.Scheme = "htp"
		for _, req := range []*http.Request{
			badHeader, badScheme,
			c.request(http.MethodPut, "/status/200", iotest.ErrReader(errors.New("the source failed"))),
			c.request(http.MethodPut, "/status/200", slowReader{}),
		} {
			at.Equal(c, at.Do(c.transport, req).Err != nil, true)
		}
		c.Totals(panel.Totals{Ignored: 4})
		at.Equal(c, c.Breaker().Status().Activity.Retries, 0)
	})
}

// A proxy passes on what its clients send, so these must not let one of them open the circuit.
func TestRequestsThatHTTP2RefusesAreIgnored(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := newClient(r, dependency(), true)
		c.Is(c.get("/status/200").Err, nil) // which brings the server's limit on headers
		for _, spoil := range []func(*http.Request){
			func(req *http.Request) { req.Header.Set("Upgrade", "other") },
			func(req *http.Request) { req.Header.Set("Connection", "other") },
			func(req *http.Request) { req.Header.Set("Cookie", string(large)) },
			func(req *http.Request) { req.Host = "a b" },
			func(req *http.Request) { req.URL.Opaque = "path" },
			func(req *http.Request) { req.ContentLength = 1 },
		} {
			req := c.request(http.MethodPut, "/status/200", strings.NewReader("body"))
			spoil(req)
			at.Equal(c, at.Do(c.transport, req).Err != nil, true)
		}
		c.Totals(panel.Totals{Successes: 1, Ignored: 6})
	})
}

func TestAReplyWithNoBodyNeedsNoClose(t *testing.T) {
	bothProtocols(t, "b.max-concurrent-calls = 1", func(c client) {
		for method, path := range map[string]string{http.MethodHead: "/status/200", http.MethodDelete: "/status/204", http.MethodGet: "/wait/0s"} {
			resp, err := c.transport.RoundTrip(c.request(method, path, nil))
			c.Is(err, nil)
			defer resp.Body.Close()
		}
		c.Totals(panel.Totals{Successes: 3})
	})
}

func TestAStalledUploadDoesNotOutlastItsCall(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		send := func(ctx context.Context) error {
			source, sink := io.Pipe()
			time.AfterFunc(time.Hour, func() { sink.Close() })
			return at.Do(c.transport, c.request(http.MethodPut, "/status/200", source).WithContext(ctx)).Err
		}
		at.Equal(c, at.Took(func() { c.Is(send(c.Context()), panel.ErrTimeout) }), time.Second)
		at.Equal(c, at.Took(func() { c.Is(send(c.CancelledAfter(500*ms)), context.Canceled) }), 500*ms)
		c.Totals(panel.Totals{Ignored: 2})
	})
}

func TestAServerThatIsSilentAfterAnUploadTimesOut(t *testing.T) {
	bothProtocols(t, "", func(c client) {
		c.Is(at.Do(c.transport, c.request(http.MethodPost, "/wait/1h", io.LimitReader(slowReader{}, 1))).Err, panel.ErrTimeout)
		c.Totals(panel.Totals{Timeouts: 1})
	})
}

type countedBody struct {
	io.Reader
	closed int
}

func (b *countedBody) Close() error { b.closed++; return nil }

func TestARejectedRequestHasItsBodyClosed(t *testing.T) {
	bothProtocols(t, "b.force = open", func(c client) {
		body := &countedBody{Reader: strings.NewReader("x")}
		_, err := c.transport.RoundTrip(c.request(http.MethodPost, "/", body))
		c.Is(err, panel.ErrOpen)
		at.Equal(c, body.closed, 1)
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAPanicInTheNextTransportIsAFailure(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		defer func() {
			at.Equal[any](r, recover(), "boom")
			r.Totals(panel.Totals{Failures: 1})
		}()
		next := transportFunc(func(*http.Request) (*http.Response, error) { panic("boom") })
		at.Get(r.Context(), panelhttp.Transport(r.Panel, at.ID, next), "http://server")
	})
}

// A RoundTripper must return either a response or an error, but http.Client
// copes with one that returns both or neither.
func TestBothAResponseAndAnErrorOrNeitherIsAnError(t *testing.T) {
	for name, next := range map[string]transportFunc{
		"both": func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("half"))}, io.ErrUnexpectedEOF
		},
		"neither": func(*http.Request) (*http.Response, error) { return nil, nil },
	} {
		for _, settings := range []string{"", "b.max-attempts = 2", hedging} {
			for _, balanced := range []bool{false, true} {
				t.Run(name, func(t *testing.T) {
					at.Run(t, settings, func(r *at.Rig) {
						transport := panelhttp.Transport(r.Panel, at.ID, next)
						if balanced {
							transport = panelhttp.BalancedTransport(r.Panel, at.ID, balance.Static("backend:80"), next)
						}
						bare, wrapped := at.Get(r.Context(), next, "http://server/"), at.Get(r.Context(), transport, "http://server/")
						if bare.Err == nil || wrapped.Err == nil {
							r.Fatalf("want errors; the bare client has %+v, and the wrapped one %+v", bare, wrapped)
						}
						if name == "both" {
							r.Is(wrapped.Err, io.ErrUnexpectedEOF)
						}
						status := r.Breaker().Status()
						at.Equal(r, status.Totals.Failures, 1)
						at.Equal(r, status.InFlight, 0)
					})
				})
			}
		}
	}
}

func TestEachHostHasItsBreaker(t *testing.T) {
	at.Run(t, "b.max-failures = 2", func(r *at.Rig) {
		next := transportFunc(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
		transport := panelhttp.PerHostTransport(r.Panel, at.ID, next)
		for _, url := range []string{
			"http://one/a", "http://user:secret@ONE:80/b", "https://one", "http://[::1]", "http://two:",
			"http://" + strings.Repeat("long", 100),
		} {
			r.Is(at.Get(r.Context(), transport, url).Err, io.ErrUnexpectedEOF)
		}
		r.Is(at.Get(r.Context(), transport, "http://one").Err, panel.ErrOpen)
		r.IDs("b", "b/[::1]:80", "b/one:443", "b/one:80", "b/two:80")
	})
}
