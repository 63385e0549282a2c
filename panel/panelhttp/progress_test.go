package panelhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

const auto = "b.call-timeout = auto\n"

// timesOut checks that a request fails at most a twentieth after the given time.
func (c client) timesOut(after time.Duration, text string, request func() error) {
	c.Helper()
	var err error
	took := at.Took(func() { err = request() })
	if c.Is(err, panel.ErrTimeout); took < after || took > after+after/20 || !strings.Contains(err.Error(), text) {
		c.Fatalf("got %q after %v, want %q after %v", err, took, text, after)
	}
}

// lines streams 20 lines of the content type, with a pause after each.
func lines(contentType string, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for range 20 {
			_, _ = io.WriteString(w, "{}\n")
			if w.(http.Flusher).Flush(); at.Sleep(r.Context(), pause) != nil {
				return
			}
		}
	}
}

// sips reads a request's body in steps, and answers with its length.
func sips(step int64, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var total int64
		for err := error(nil); err == nil; time.Sleep(pause) {
			var n int64
			n, err = io.CopyN(io.Discard, r.Body, step)
			total += n
		}
		fmt.Fprint(w, total)
	}
}

func TestByDefaultOnlyTenSecondsWithoutProgressEndACall(t *testing.T) {
	const noProgress = `"b" timed out (call-timeout = auto: no progress for 10s)`
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, auto+"b.max-failures = off", func(r *at.Rig) {
			at.Equal(r, len(newClient(r, lines("application/x-ndjson", 9*time.Second), http2).get("/").Body), 60)
			for _, exempt := range []string{"text/event-stream", "application/grpc+proto"} {
				at.Equal(r, len(newClient(r, lines(exempt, time.Minute), http2).get("/").Body), 60)
			}
			c := newClient(r, lines("application/x-ndjson", time.Minute), http2)
			c.timesOut(10*time.Second, noProgress, func() error { return c.get("/").Err })
			at.Equal(r, len(c.getWith(r.Within(time.Hour), "/").Body), 60)

			c = newClient(r, dependency(), http2)
			c.timesOut(10*time.Second, noProgress, func() error { return c.get("/wait/1h").Err })
			c.Is(c.getWith(r.Within(time.Hour), "/wait/30m").Err, nil)
		})
		at.Run(t, auto, func(r *at.Rig) {
			c := newClient(r, dependency(), http2)
			c.timesOut(2*time.Second, "the caller's deadline", func() error { return c.getWith(r.Within(2*time.Second), "/drip").Err })
		})
	})
}

func TestTheWaitForAFreeConnectionLastsWhileOthersAreServed(t *testing.T) {
	atOnce := func(r *at.Rig, handler http.Handler, callers int, url string) {
		next := r.Serve(handler, false)
		next.MaxConnsPerHost = 1
		transport := panelhttp.Transport(r.Panel, at.ID, next)
		var all sync.WaitGroup
		for range callers {
			all.Go(func() { at.Get(r.Context(), transport, url) })
		}
		all.Wait()
	}
	at.Run(t, auto, func(r *at.Rig) {
		atOnce(r, dependency(), 8, "http://server/wait/7s")
		atOnce(r, lines("text/plain", 5*time.Second), 4, "http://server/")
		r.Totals(panel.Totals{Successes: 12})

		took := at.Took(func() { atOnce(r, dependency(), 8, "http://server/wait/1h") })
		at.Equal(r, took < 21*time.Second, true) // One may get a connection just ahead of its timeout.
		r.State(panel.Open)
	})
}

func TestUploadsToAHungServerDoNotKeepOthersWaitingForAConnection(t *testing.T) {
	at.Run(t, auto+"b.reset-timeout = 1h", func(r *at.Rig) {
		next := r.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}), false)
		next.MaxConnsPerHost = 2
		c := client{r, panelhttp.Transport(r.Panel, at.ID, next)}
		var all sync.WaitGroup
		upload := func() { at.Do(c.transport, c.request(http.MethodPost, "/", bytes.NewReader(large[:64<<10]))) }
		all.Go(upload)
		r.Pass(5 * time.Second)
		for range 40 {
			all.Go(upload)
		}
		at.Equal(r, at.Took(all.Wait) < 40*time.Second, true)
	})
}

func TestAFeedThatIsFollowedUntilADeadlineIsASuccess(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, auto, func(r *at.Rig) {
			for _, feed := range []string{"application/x-ndjson", "application/grpc", "application/connect+json"} {
				err := newClient(r, lines(feed, 700*ms), http2).getWith(r.Within(2*time.Second), "/").Err
				r.Is(err, context.DeadlineExceeded)
			}
			r.Totals(panel.Totals{Successes: 3})

			silent := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/x-ndjson")
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})
			r.Is(newClient(r, silent, http2).getWith(r.Within(2*time.Second), "/").Err, panel.ErrTimeout)
		})
	})
}

func TestRequestCancelIsIgnoredButClientTimeoutIsNot(t *testing.T) {
	bothProtocols(t, auto, func(c client) {
		for _, path := range []string{"/wait/1h", "/drip"} {
			req, cancel := c.request(http.MethodGet, path, nil), make(chan struct{})
			req.Cancel = cancel //nolint:staticcheck // Older programs use it.
			time.AfterFunc(time.Second, func() { close(cancel) })
			at.Equal(c, at.Do(c.transport, req).Err != nil, true)
		}
		c.Totals(panel.Totals{Ignored: 2})

		impatient := &http.Client{Transport: c.transport, Timeout: time.Second}
		for range 3 {
			_, err := impatient.Get("http://server/wait/1h") //nolint:bodyclose // There is no reply.
			at.Equal(c, os.IsTimeout(err), true)
		}
		c.State(panel.Open)
	})
}

func TestASlowReaderGetsEveryByte(t *testing.T) {
	bothProtocols(t, auto+"b.max-concurrent-calls = 1", func(c client) {
		resp, got := c.open("/large"), new(bytes.Buffer)
		for err := error(nil); err == nil; c.Pass(time.Minute) {
			_, err = io.CopyN(got, resp.Body, 1<<20)
		}
		at.Equal(c, bytes.Equal(got.Bytes(), large), true)
		c.Totals(panel.Totals{Successes: 1})
	})
}

// slowLink carries 32 KiB a second towards the client.
type slowLink struct{ net.Conn }

func (l slowLink) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p[:min(len(p), 4<<10)])
	time.Sleep(time.Duration(n) * time.Second / (32 << 10))
	return n, err
}

func TestOneLargeChunkOnASlowLinkIsProgress(t *testing.T) {
	at.Run(t, auto, func(r *at.Rig) {
		next := r.Serve(dependency(), false)
		dial := next.DialContext
		next.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return slowLink{conn}, err
		}
		resp := client{r, panelhttp.Transport(r.Panel, at.ID, next)}.open("/large")
		_, err := io.ReadFull(resp.Body, make([]byte, len(large)))
		r.Is(err, nil)
	})
}

func TestASlowUploadIsProgress(t *testing.T) {
	path := filepath.Join(t.TempDir(), "upload")
	at.Equal(t, os.WriteFile(path, large, 0o600), nil)
	onDisk := func() io.Reader {
		file, _ := os.Open(path)
		return file
	}
	for name, body := range map[string]func() io.Reader{
		"memory": func() io.Reader { return bytes.NewReader(large) },
		"stream": func() io.Reader { return io.MultiReader(bytes.NewReader(large)) },
		"disk":   onDisk, "disk, with its length": onDisk,
	} {
		t.Run(name, func(t *testing.T) {
			at.EachProtocol(t, func(t *testing.T, http2 bool) {
				at.Run(t, auto, func(r *at.Rig) {
					c := newClient(r, sips(128<<10, time.Second), http2)
					put := func(path string) at.Reply {
						req := c.request(http.MethodPut, path, body())
						if name == "disk, with its length" {
							req.ContentLength = int64(len(large))
						}
						return at.Do(c.transport, req)
					}
					at.Equal(r, put("/").Body, fmt.Sprint(len(large)))
					c = newClient(r, dependency(), http2)
					// A file that the kernel sends is looked at twice a second.
					if took := at.Took(func() { r.Is(put("/wait/1h").Err, panel.ErrTimeout) }); took < 10*time.Second || took > 11*time.Second {
						r.Errorf("it timed out after %v", took)
					}
					r.Totals(panel.Totals{Successes: 1, Timeouts: 1})
				})
			})
		})
	}
}

func TestAnUploadThatWaitsInTheKernelIsProgress(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("it needs Linux and 14 s")
	}
	t.Parallel()
	r := at.New(t, auto)
	server := httptest.NewServer(sips(16<<10, 100*ms))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "upload")
	r.Is(os.WriteFile(path, large[:2<<20], 0o600), nil)
	file, err := os.Open(path)
	r.Is(err, nil)
	var uploads sync.WaitGroup
	for _, body := range []io.Reader{bytes.NewReader(large[:2<<20]), file} {
		req, err := http.NewRequest(http.MethodPut, server.URL, body)
		r.Is(err, nil)
		req.ContentLength = 2 << 20
		uploads.Go(func() {
			if reply := at.Do(panelhttp.Transport(r.Panel, at.ID, server.Client().Transport), req); reply.Body != fmt.Sprint(2<<20) {
				t.Errorf("an upload from %T gave %+v", body, reply)
			}
		})
	}
	uploads.Wait()
}

// slowSource gives a few bytes, each after a minute.
func slowSource() io.Reader {
	source, sink := io.Pipe()
	go func() {
		defer sink.Close()
		for range 3 {
			time.Sleep(time.Minute)
			_, _ = io.WriteString(sink, "x")
		}
	}()
	return source
}

func TestTheWaitForAnUploadsSourceIsNotTheServers(t *testing.T) {
	answersFirst := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.(http.Flusher).Flush()
		sips(1, 0)(w, r)
	})
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, auto, func(r *at.Rig) {
			c := newClient(r, sips(1, 0), http2)
			at.Equal(r, at.Do(c.transport, c.request(http.MethodPost, "/", slowSource())).Body, "3")
			r.Totals(panel.Totals{Ignored: 1})
			c = newClient(r, answersFirst, http2)
			at.Equal(r, at.Do(c.transport, c.request(http.MethodPost, "/", slowSource())).Body, "3")
		})
	})
}

func TestAConnectionLostDuringAStreamedUploadIsAFailure(t *testing.T) {
	at.Run(t, auto, func(r *at.Rig) {
		c := newClient(r, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			time.Sleep(time.Second)
			panic(http.ErrAbortHandler)
		}), true)
		at.Equal(r, at.Do(c.transport, c.request(http.MethodPost, "/", slowSource())).Err != nil, true)
		r.Totals(panel.Totals{Failures: 1})
	})
}

func TestARetryHasItsOwnWaitForProgress(t *testing.T) {
	for retryAfter, want := range map[string]int{"8": 200, "30": 503} {
		at.Run(t, auto+"b.max-attempts = 3", func(r *at.Rig) {
			c := newClient(r, flaky(new(atomic.Int32), func(w http.ResponseWriter, req *http.Request) {
				time.Sleep(8 * time.Second)
				w.Header().Set("Retry-After", retryAfter)
				status(503)(w, req)
			}), false)
			reply := c.get("/")
			r.Is(reply.Err, nil)
			at.Equal(r, reply.Status, want)
		})
	}
}

func TestAReverseProxyCarriesAllThatIsSlowButHealthy(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		at.Run(t, auto, func(r *at.Rig) {
			mux := http.NewServeMux()
			mux.Handle("/", dependency())
			mux.Handle("/lines", lines("application/x-ndjson", 9*time.Second))
			mux.Handle("/stalls", lines("application/x-ndjson", time.Hour))
			mux.Handle("/upload", sips(128<<10, time.Second))
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "backend"})
			proxy.Transport = panelhttp.Transport(r.Panel, at.ID, r.Serve(mux, http2))
			proxy.ErrorLog = log.New(io.Discard, "", 0)
			c := client{r, r.Serve(proxy, http2)}

			at.Equal(r, len(c.get("/lines").Body), 60)
			at.Equal(r, len(c.get("/events").Body), 20)
			at.Equal(r, at.Do(c.transport, c.request(http.MethodPut, "/upload", bytes.NewReader(large))).Body, fmt.Sprint(len(large)))
			at.Equal(r, at.Do(c.transport, c.request(http.MethodPut, "/upload", slowSource())).Body, "3")
			at.Equal(r, c.get("/stalls").Err != nil, true)
			r.Totals(panel.Totals{Successes: 3, Ignored: 1, Timeouts: 1})
			if !http2 {
				upgrade(c)
			}
		})
	})
}

func TestAHandlersReadsAndWritesAreProgress(t *testing.T) {
	at.Run(t, auto, func(r *at.Rig) {
		at.Equal(r, len(guarded(r, lines("text/csv", 9*time.Second), false).get("/").Body), 60)
		c := guarded(r, sips(128<<10, time.Second), false)
		at.Equal(r, at.Do(c.transport, c.request(http.MethodPut, "/", bytes.NewReader(large))).Body, fmt.Sprint(len(large)))
		at.Equal(r, guarded(r, dependency(), false).get("/wait/1h").Status, http.StatusGatewayTimeout)
		r.Totals(panel.Totals{Successes: 2, Timeouts: 1})
	})
}
