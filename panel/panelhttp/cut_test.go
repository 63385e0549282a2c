package panelhttp_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

const (
	shortTimeout = "b.call-timeout = 300ms"
	timeoutBody  = `{"name":"Timeout","detail":"circuit breaker timed out"}` + "\n"
)

// recovers is middleware that swallows every panic.
func recovers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		next.ServeHTTP(w, r)
	})
}

// eachStack runs a test with the middleware alone and among others.
func eachStack(t *testing.T, handler http.HandlerFunc, test func(*at.Rig, at.Reply)) {
	type middleware = func(http.Handler) http.Handler
	for name, stack := range map[string]func(ours middleware) http.Handler{
		"alone":             func(ours middleware) http.Handler { return ours(handler) },
		"gzip outside":      func(ours middleware) http.Handler { return at.Gzip(ours(handler)) },
		"gzip inside":       func(ours middleware) http.Handler { return ours(at.Gzip(handler)) },
		"recovery outside":  func(ours middleware) http.Handler { return recovers(ours(handler)) },
		"recovery and gzip": func(ours middleware) http.Handler { return at.Gzip(recovers(ours(handler))) },
	} {
		t.Run(name, func(t *testing.T) {
			at.EachProtocol(t, func(t *testing.T, http2 bool) {
				at.Run(t, shortTimeout, func(r *at.Rig) {
					reply := client{r, r.Serve(stack(panelhttp.Middleware(r.Panel, at.ID)), http2)}.get("/")
					r.Pass(0)
					test(r, reply)
				})
			})
		})
	}
}

// writeRows writes 100 rows in a second, unless ctx ends first.
func writeRows(ctx context.Context, w io.Writer, after func()) {
	for range 100 {
		select {
		case <-time.After(10 * ms):
			_, _ = io.WriteString(w, "row\n")
			after()
		case <-ctx.Done():
			return
		}
	}
}

func TestAReplyThatWasCutShortNeverLooksWhole(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"buffered": func(w http.ResponseWriter, r *http.Request) { writeRows(r.Context(), w, func() {}) },
		"flushed":  func(w http.ResponseWriter, r *http.Request) { writeRows(r.Context(), w, w.(http.Flusher).Flush) },
		"polling": func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(10 * ms) {
				_, _ = io.Copy(w, io.MultiReader(strings.NewReader("row\n")))
			}
		},
		"with a length": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "400")
			writeRows(r.Context(), w, func() {})
		},
		"aborted by the handler": func(w http.ResponseWriter, r *http.Request) {
			writeRows(r.Context(), w, func() {})
			panic(http.ErrAbortHandler)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStack(t, handler, func(r *at.Rig, reply at.Reply) {
				if reply.Err == nil || reply.Status != http.StatusOK {
					r.Fatalf("got %d with %d bytes and the error %v", reply.Status, len(reply.Body), reply.Err)
				}
				r.Totals(panel.Totals{Timeouts: 1})
			})
		})
	}
}

func TestAPartThatIsWrittenAfterTheTimeoutBecomes504(t *testing.T) {
	eachStack(t, func(w http.ResponseWriter, r *http.Request) {
		var rows strings.Builder
		writeRows(r.Context(), &rows, func() {})
		w.Header().Set("Content-Length", fmt.Sprint(rows.Len()))
		_, _ = io.WriteString(w, rows.String())
	}, func(r *at.Rig, reply at.Reply) {
		at.Equal(r, reply.Status, http.StatusGatewayTimeout)
		at.Equal(r, reply.Body, timeoutBody)
	})
}

func TestALateReplyThatIsKnownToBeWholeIsSent(t *testing.T) {
	late := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.WriteHeader(status)
			writeRows(context.Background(), w, func() {})
		}
	}
	whole := func(r *at.Rig, reply at.Reply) {
		r.Is(reply.Err, nil)
		at.Equal(r, reply.Body, strings.Repeat("row\n", 100))
		r.Totals(panel.Totals{Timeouts: 1})
	}
	for name, handler := range map[string]http.HandlerFunc{
		"the context is not looked at": func(w http.ResponseWriter, _ *http.Request) { writeRows(context.Background(), w, func() {}) },
		"it is looked at only in time": func(w http.ResponseWriter, r *http.Request) {
			if r.Context().Err() == nil {
				time.Sleep(time.Second)
				writeRows(context.Background(), w, func() {})
			}
		},
		"the handler's own error": late(http.StatusBadGateway),
		"an acknowledgement":      late(http.StatusCreated),
	} {
		t.Run(name, func(t *testing.T) { eachStack(t, handler, whole) })
	}
	at.Run(t, shortTimeout, func(r *at.Rig) {
		whole(r, guarded(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Length", "400")
			writeRows(context.Background(), w, func() {})
			<-req.Context().Done()
		}), false).get("/"))
	})
}

// nginx speaks HTTP/1.0 to its backends by default, and such a reply ends where its connection does.
func TestACutReplyOverHTTP10EndsInAReset(t *testing.T) {
	r := at.New(t, "b.call-timeout = 100ms")
	server := httptest.NewServer(recovers(panelhttp.Middleware(r.Panel, at.ID)(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}))))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	r.Is(err, nil)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if text, err := io.ReadAll(conn); err == nil {
		t.Fatalf("%q looks whole", text)
	}
}

func TestWriteErrorBreaksOffAReplyThatIsUnderWay(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		reply := guarded(r, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "row\n")
			panelhttp.WriteError(w, panel.ErrOpen)
		}), false).get("/")
		at.Equal(r, reply.Body, "row\n")
		r.Is(reply.Err, io.ErrUnexpectedEOF)
		r.Totals(panel.Totals{Failures: 1})
	})
}

func TestOurReplyHasNoneOfTheHandlersContentHeaders(t *testing.T) {
	content := []string{
		"Content-Language", "Content-Location", "Content-Range", "Content-Disposition", "Content-Digest", "Repr-Digest", "content-md5",
		"ETag", "Last-Modified", "Accept-Ranges", "Cache-Control", "CDN-Cache-Control", "Expires", "Trailer", "Location", "X-Accel-Redirect",
	}
	describe := func(w http.ResponseWriter) {
		for _, name := range content {
			w.Header()[name] = []string{"value"}
		}
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Length", "1000")
		w.Header().Set("Content-Security-Policy", "default-src 'none'")
	}
	check := func(r *at.Rig, reply at.Reply) {
		r.Is(reply.Err, nil)
		at.Equal(r, reply.Status, http.StatusGatewayTimeout)
		at.Equal(r, reply.Body, timeoutBody)
		at.Equal(r, reply.Header.Get("Content-Security-Policy"), "default-src 'none'")
		for _, name := range content {
			at.Equal(r, name+reply.Header.Get(name), name)
		}
	}
	givesUp := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		describe(w)
		panelhttp.WriteError(w, panel.ErrTimeout)
	})
	eachStack(t, func(w http.ResponseWriter, r *http.Request) {
		describe(w)
		<-r.Context().Done()
	}, check)
	eachStack(t, givesUp, check)
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, "", func(r *at.Rig) {
			check(r, client{r, r.Serve(givesUp, http2)}.get("/"))
			check(r, client{r, r.Serve(at.Gzip(givesUp), http2)}.get("/"))
		})
	})
}
