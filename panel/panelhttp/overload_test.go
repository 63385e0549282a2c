package panelhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// busyEcho serves 200 requests a second, and does its work before it reads the body.
func busyEcho() http.HandlerFunc {
	workers := make(chan struct{}, 4)
	return func(w http.ResponseWriter, r *http.Request) {
		workers <- struct{}{}
		time.Sleep(20 * time.Millisecond)
		<-workers
		if body, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			_, _ = io.Copy(w, bytes.NewReader(body))
		}
	}
}

// sendEvenly returns how many requests a second succeeded. It waits for them all.
func sendEvenly(rate, seconds int, send func(n int) bool) float64 {
	var (
		clients sync.WaitGroup
		good    atomic.Int64
	)
	for n := range rate * seconds {
		clients.Go(func() {
			if send(n) {
				good.Add(1)
			}
		})
		time.Sleep(time.Second / time.Duration(rate))
	}
	clients.Wait()
	return float64(good.Load()) / float64(seconds)
}

// net/http does not notice that a client has hung up while its request's body is unread.
func TestAnOverloadOfPostsFromHurriedClientsIsServed(t *testing.T) {
	at.Run(t, "b.preset = adaptive", func(r *at.Rig) {
		transport := r.Serve(panelhttp.Middleware(r.Panel, at.ID)(busyEcho()), false)
		post := func(n int) bool {
			ctx, cancel := context.WithTimeout(r.Context(), 300*time.Millisecond)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://server/", strings.NewReader(strconv.Itoa(n)))
			reply := at.Do(transport, req)
			if reply.Err != nil || reply.Status != http.StatusOK {
				return false
			}
			at.Equal(r, reply.Body, strconv.Itoa(n))
			return true
		}
		sendEvenly(100, 3, post)
		if served := sendEvenly(600, 10, post); served < 170 {
			r.Errorf("served %.0f a second of 200", served)
		}
		r.Pass(5 * time.Second)
	})
}

func TestAQueuedRequestKeepsItsBodyAndItsError(t *testing.T) {
	at.Run(t, "b.preset = adaptive", func(r *at.Rig) {
		handler := panelhttp.Middleware(r.Panel, at.ID)(busyEcho())
		long := strings.Repeat("x", 100<<10)
		post := func(n int) bool {
			// Outer middleware, such as one that decompresses, can make a body longer than its header says.
			req, reply := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(long)), httptest.NewRecorder()
			want, wantBody := http.StatusOK, long
			if req.ContentLength = 100; n%2 == 0 {
				req.Body, want, wantBody = io.NopCloser(iotest.TimeoutReader(strings.NewReader("cut"))), http.StatusBadRequest, ""
			}
			handler.ServeHTTP(reply, req)
			return reply.Code == want && reply.Body.String() == wantBody
		}
		sendEvenly(100, 3, post)
		time.AfterFunc(1900*time.Millisecond, func() { at.Equal(r, r.Panel.ServerBreaker(at.ID).Status().Queued > 0, true) })
		at.Equal(r, sendEvenly(400, 2, post), 400)
	})
}

// whileQueued calls send in a burst that the server can absorb, once requests are queueing.
func whileQueued(r *at.Rig, handler http.Handler, http2 bool, send func(*http.Transport)) {
	transport := r.Serve(panelhttp.Middleware(r.Panel, at.ID)(handler), http2)
	get := func(int) bool { return at.Get(r.Context(), transport, "http://server/").Status == http.StatusOK }
	sendEvenly(100, 3, get)
	var burst sync.WaitGroup
	burst.Go(func() { sendEvenly(400, 2, get) })
	time.Sleep(1500 * time.Millisecond)
	at.Equal(r, r.Panel.ServerBreaker(at.ID).Status().Queued > 0, true)
	send(transport)
	burst.Wait()
}

// postSlowly sends a body of 100 bytes, one after each pause.
func postSlowly(r *at.Rig, transport *http.Transport, pause time.Duration) at.Reply {
	body, sender := io.Pipe()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		defer sender.Close()
		for range 100 {
			select {
			case <-time.After(pause):
				_, _ = io.WriteString(sender, "x")
			case <-ctx.Done():
				return
			}
		}
	}()
	defer body.Close()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://server/", body)
	req.ContentLength = 100
	return at.Do(transport, req)
}

func TestASlowSenderIsServedInABurst(t *testing.T) {
	at.Run(t, "b.preset = adaptive", func(r *at.Rig) {
		whileQueued(r, busyEcho(), false, func(transport *http.Transport) {
			at.Equal(r, postSlowly(r, transport, time.Second).Body, strings.Repeat("x", 100))
		})
	})
}

func TestAStalledBodyIsNotAwaitedForEverInABurst(t *testing.T) {
	for settings, want := range map[string]time.Duration{"": 10 * time.Second, ", call-timeout = 4s": 4 * time.Second} {
		at.Run(t, "b { preset = adaptive"+settings+" }", func(r *at.Rig) {
			whileQueued(r, busyEcho(), false, func(transport *http.Transport) {
				start := time.Now()
				at.Equal(r, postSlowly(r, transport, time.Hour).Status, http.StatusGatewayTimeout)
				if queued := time.Since(start) - want; queued < 0 || queued > 2*time.Second {
					r.Errorf("the reply took %v, and should take %v after at most 2 s in the queue", time.Since(start), want)
				}
			})
		})
	}
}

// An unread body fills HTTP/2's flow-control window, and outlasts the server's ReadTimeout.
func TestABurstOfUploadsIsServedInFull(t *testing.T) {
	for _, c := range []struct {
		http2, chunked bool
		size           int
	}{{false, false, 64 << 10}, {false, true, 8 << 10}, {true, false, 64 << 10}, {true, true, 16 << 10}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			at.Run(t, "b.preset = adaptive", func(r *at.Rig) {
				upload, workers := strings.Repeat("0123456789abcdef", c.size/16), make(chan struct{}, 4)
				handler := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
					if body, err := io.ReadAll(req.Body); err != nil || string(body) != upload {
						w.WriteHeader(http.StatusBadRequest)
					}
					workers <- struct{}{}
					time.Sleep(100 * time.Millisecond)
					<-workers
				})
				transport := r.ServeWith(&http.Server{Handler: panelhttp.Middleware(r.Panel, at.ID)(handler), ReadTimeout: time.Second}, c.http2)
				post := func(int) bool {
					req, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://server/", strings.NewReader(upload))
					if c.chunked {
						req.ContentLength = -1
					}
					return at.Do(transport, req).Status == http.StatusOK
				}
				sendEvenly(20, 5, post)
				time.AfterFunc(2900*time.Millisecond, func() { at.Equal(r, r.Panel.ServerBreaker(at.ID).Status().Queued > 50, true) })
				at.Equal(r, sendEvenly(120, 3, post), 120)
			})
		})
	}
}

func TestAQueuedStreamNeedNotFinishItsBodyToBeAnswered(t *testing.T) {
	at.Run(t, "b.preset = adaptive", func(r *at.Rig) {
		busy := busyEcho()
		echoStream := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Method == http.MethodGet {
				busy(w, req)
				return
			}
			for range 2 {
				_, _ = io.CopyN(w, req.Body, 1)
				_ = http.NewResponseController(w).Flush()
			}
		})
		whileQueued(r, echoStream, true, func(transport *http.Transport) {
			body, sender := io.Pipe()
			defer sender.Close()
			go io.WriteString(sender, "a") //nolint:errcheck // The reply shows whether it arrived.
			req, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://server/", body)
			resp, err := transport.RoundTrip(req)
			if err != nil {
				r.Fatal(err)
			}
			defer resp.Body.Close()
			_, _ = io.WriteString(sender, "b")
			echoed, _ := io.ReadAll(resp.Body)
			at.Equal(r, string(echoed), "ab")
		})
	})
}
