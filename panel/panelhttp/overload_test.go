package panelhttp_test

import (
	"bytes"
	"context"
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
func whileQueued(r *at.Rig, handler http.Handler, send func(*http.Transport)) {
	transport := r.Serve(panelhttp.Middleware(r.Panel, at.ID)(handler), false)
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
		whileQueued(r, busyEcho(), func(transport *http.Transport) {
			at.Equal(r, postSlowly(r, transport, time.Second).Body, strings.Repeat("x", 100))
		})
	})
}

func TestAStalledBodyIsNotAwaitedForEverInABurst(t *testing.T) {
	for settings, want := range map[string]time.Duration{"": 10 * time.Second, ", call-timeout = 4s": 4 * time.Second} {
		at.Run(t, "b { preset = adaptive"+settings+" }", func(r *at.Rig) {
			whileQueued(r, busyEcho(), func(transport *http.Transport) {
				start := time.Now()
				at.Equal(r, postSlowly(r, transport, time.Hour).Status, http.StatusGatewayTimeout)
				at.Equal(r, time.Since(start), want)
			})
		})
	}
}
