package panelhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// flaky fails twice in the given way, and then sends back the request's body.
func flaky(seen *atomic.Int32, fail http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if seen.Add(1) <= 2 {
			fail(w, r)
			return
		}
		_, _ = w.Write(body)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sorry", code) }
}

func TestWhatIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		method, key string
		oneShot     bool
		fail        http.HandlerFunc
		want        int32
	}{
		"GET":                  {method: "GET", fail: status(503), want: 3},
		"PUT":                  {method: "PUT", fail: status(429), want: 3},
		"a broken connection":  {method: "DELETE", fail: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, want: 3},
		"a slow attempt":       {method: "GET", fail: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, want: 3},
		"POST with a key":      {method: "POST", key: "7", fail: status(503), want: 3},
		"POST":                 {method: "POST", fail: status(503), want: 1},
		"PATCH":                {method: "PATCH", fail: status(503), want: 1},
		"a body that is spent": {method: "PUT", oneShot: true, fail: status(503), want: 1},
		"the caller's fault":   {method: "GET", fail: status(404), want: 1},
		"not implemented":      {method: "GET", fail: status(501), want: 1},
		"a whitelisted status": {method: "GET", fail: status(502), want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			at.Run(t, "b { max-attempts = 3, attempt-timeout = 200ms, exception-whitelist = [http.502] }", func(r *at.Rig) {
				var seen atomic.Int32
				c := newClient(r, flaky(&seen, test.fail), false)
				var body io.Reader = strings.NewReader("payload")
				if test.oneShot {
					body = io.MultiReader(body)
				}
				req := c.request(test.method, "/", body)
				if test.key != "" {
					req.Header.Set("Idempotency-Key", test.key)
				}
				reply := at.Do(c.transport, req)
				at.Equal(r, seen.Load(), test.want)
				if test.want == 1 {
					at.Equal(r, reply.Body, "sorry\n")
					return
				}
				at.Equal(r, reply.Body, "payload")
				r.Totals(panel.Totals{Successes: 1})
			})
		})
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	for _, test := range []struct {
		timeout, value string
		want           time.Duration
		status         int
	}{
		{"10s", "2", 4 * time.Second, 200},
		{"10s", "Mon, 01 Jan 1990 00:00:03 GMT", 6 * time.Second, 200}, // by the server's own clock
		{"10s", "6", 6 * time.Second, 503},                             // A second wait would not fit.
		{"10s", "99999999999999999999", 0, 503},
		{"10s", "soon", 0, 200},
		{"off", "3600", 0, 503},
		{"3h", "3600", 2 * time.Hour, 200},
	} {
		at.Run(t, "b { max-attempts = 3, call-timeout = "+test.timeout+" }", func(r *at.Rig) {
			c := newClient(r, flaky(new(atomic.Int32), func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Date", "Mon, 01 Jan 1990 00:00:00 GMT")
				w.Header().Set("Retry-After", test.value)
				status(503)(w, req)
			}), false)
			at.Equal(r, at.Took(func() { at.Equal(r, c.get("/").Status, test.status) }).Truncate(time.Second), test.want)
		})
	}
}

func TestAReplacedReplyThatStallsDoesNotHoldUpTheRetry(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		at.Run(t, "b { max-attempts = 3, call-timeout = off }", func(r *at.Rig) {
			c := newClient(r, flaky(new(atomic.Int32), func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Content-Length", "10")
				w.WriteHeader(http.StatusServiceUnavailable)
				w.(http.Flusher).Flush()
				_ = at.Sleep(req.Context(), time.Hour)
			}), http2)
			at.Equal(r, at.Took(func() { at.Equal(r, c.get("/").Status, 200) }) < time.Second, true)
		})
	}
}

func TestEachReplacedReplyIsClosedOnce(t *testing.T) {
	at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
		var bodies []*countedBody
		next := transportFunc(func(*http.Request) (*http.Response, error) {
			bodies = append(bodies, &countedBody{Reader: strings.NewReader("sorry")})
			return &http.Response{StatusCode: http.StatusBadGateway, Body: bodies[len(bodies)-1]}, nil
		})
		at.Equal(r, at.Get(r.Context(), panelhttp.Transport(r.Panel, at.ID, next), "http://server").Body, "sorry")
		at.Equal(r, len(bodies), 3)
		for _, body := range bodies {
			at.Equal(r, body.closed, 1)
		}
		r.Totals(panel.Totals{Failures: 1})
	})
}

func TestAnotherBreakersRejectionIsNotRetried(t *testing.T) {
	at.Run(t, "b.max-attempts = 3, inner.force = open", func(r *at.Rig) {
		transport := panelhttp.Transport(r.Panel, at.ID, panelhttp.Transport(r.Panel, "inner", r.Serve(dependency(), false)))
		r.Is(at.Get(r.Context(), transport, "http://server").Err, panel.ErrOpen)
		at.Equal(r, r.Panel.Breaker("inner").Status().Totals.Rejected, 1)
	})
}

const (
	capacity = 300 // requests a second
	load     = 260
)

// limitedServer works off requests in order of arrival, also those whose
// clients have given up, as most servers do. Its backlog is bounded, but holds
// more than a client will wait for.
type limitedServer struct {
	mu      sync.Mutex
	freeAt  time.Time
	arrived int
}

func (s *limitedServer) stall(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeAt = time.Now().Add(d)
}

func (s *limitedServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.arrived++
	wait := max(time.Until(s.freeAt), 0) + time.Second/capacity
	if wait > 5*time.Second {
		s.mu.Unlock()
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
	}
	s.freeAt = time.Now().Add(wait)
	s.mu.Unlock()
	if err := at.Sleep(req.Context(), wait); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// storm offers a steady load for 50 s, with a stall of 2 s near the start.
// It returns the share of the last 10 s' calls that succeeded, and the most that
// the server saw in any 10 s, as a multiple of the load.
func storm(r *at.Rig) (recovered, peak float64) {
	const periods, perPeriod = 5, 10 * load
	server := new(limitedServer)
	transport := panelhttp.Transport(r.Panel, at.ID, server)
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	time.AfterFunc(time.Second, func() { server.stall(2 * time.Second) })
	var (
		callers sync.WaitGroup
		good    atomic.Int32
	)
	for period := range periods {
		for range perPeriod {
			callers.Go(func() {
				if resp, err := transport.RoundTrip(req); err == nil && resp.StatusCode == http.StatusOK && period == periods-1 {
					good.Add(1)
				}
			})
			time.Sleep(time.Second / load)
		}
		server.mu.Lock()
		peak, server.arrived = max(peak, float64(server.arrived)/perPeriod), 0
		server.mu.Unlock()
	}
	callers.Wait()
	return float64(good.Load()) / perPeriod, peak
}

func TestRetriesCannotStorm(t *testing.T) {
	const retries = "b { max-attempts = 3, attempt-timeout = 1s, call-timeout = 5s }\n"
	for name, test := range map[string]struct {
		settings string
		recovers bool
	}{
		"plain retries":    {"b { retry-budget = off, max-failures = off }", false},
		"the budget alone": {"b.max-failures = off", true},
		"with the circuit": {"b.max-failures = 10", true},
	} {
		t.Run(name, func(t *testing.T) {
			at.Run(t, retries+test.settings, func(r *at.Rig) {
				recovered, peak := storm(r)
				r.Logf("%.0f%% succeed in the end; the server saw at most %.3f times the load", 100*recovered, peak)
				if test.recovers {
					// The budget also has a reserve, and its window is not one of these periods.
					at.Equal(r, recovered == 1 && peak <= 1.12, true)
				} else {
					at.Equal(r, recovered == 0 && peak > 2, true)
				}
			})
		})
	}
}
