package panelhttp_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

// breaksAfter is an event stream that sends its opening, waits, and breaks off.
func breaksAfter(opening string, wait time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, opening)
		w.(http.Flusher).Flush()
		if at.Sleep(r.Context(), wait) == nil {
			panic(http.ErrAbortHandler)
		}
	}
}

func TestEventStreamsThatBreakAtOnceOpenTheCircuit(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		for _, opening := range []string{"", ": hello\n\n", "data: first\n\n"} {
			for _, connect := range []func(*at.Rig, http.Handler, bool) client{newClient, guarded} {
				at.Run(t, "b.max-failures = 3", func(r *at.Rig) {
					c := connect(r, breaksAfter(opening, 200*ms), http2)
					for range 3 {
						at.Equal(r, c.get("/").Body, opening)
					}
					r.State(panel.Open)
					r.Pass(10 * time.Second)
					c.get("/")
					r.State(panel.Open)
					r.Totals(panel.Totals{Failures: 4})
				})
			}
		}
	})
}

func TestAnEventStreamThatLastsIsASuccessHoweverItEnds(t *testing.T) {
	const settings = "b { max-concurrent-calls = 1, attempt-timeout = 100ms, slow-call-duration = 500ms, slow-call-rate = 50%, minimum-calls = 2, window = 1h }"
	bothProtocols(t, settings, func(c client) {
		resp := c.open("/events")
		c.Is(c.get("/status/200").Err, nil) // The stream holds no slot.
		c.Pass(5 * time.Second)
		c.Totals(panel.Totals{Successes: 2})
		events, err := io.ReadAll(resp.Body)
		c.Is(err, nil)
		at.Equal(c, len(events), 20)
		for _, listen := range []time.Duration{700 * ms, 5 * time.Minute} {
			c.Is(c.getWith(c.CancelledAfter(listen), "/events").Err, context.Canceled)
			c.Is(c.getWith(c.Within(listen), "/events").Err, context.DeadlineExceeded)
		}
		c.Is(c.open("/events").Body.Close(), nil)
		at.Equal(c, newClient(c.Rig, breaksAfter("", time.Minute), false).get("/").Err != nil, true)
		c.Totals(panel.Totals{Successes: 8})
		c.State(panel.Closed)
	})
}

func TestAQuietEventStreamClosesTheCircuitAsAProbe(t *testing.T) {
	for _, settings := range []string{"", "b.call-timeout = auto", "b.call-timeout = 50ms", "b.probe-timeout = 100ms", "b { call-timeout = off, reset-timeout = 200ms }"} {
		bothProtocols(t, settings, func(c client) {
			c.Breaker().Trip()
			c.Pass(10 * time.Second)
			c.open("/events")
			c.Pass(1100 * ms)
			c.State(panel.Closed)
		})
	}
}

func TestIdleTimeoutEndsAnAnswerThatStalls(t *testing.T) {
	bothProtocols(t, "b { call-timeout = auto, idle-timeout = 5s }", func(c client) {
		c.Is(c.get("/wait/8s").Err, nil) // The answer has not begun.
		at.Equal(c, len(c.get("/drip").Body), 20)
		c.timesOut(5*time.Second, `"b" timed out (idle-timeout = 5s)`, func() error { return c.get("/events").Err })
		c.Totals(panel.Totals{Successes: 2, Timeouts: 1})
	})
	bothProtocols(t, "b.idle-timeout = 2m", func(c client) {
		resp := c.open("/events")
		_, err := io.CopyN(io.Discard, resp.Body, 2)
		c.Is(err, nil)
		c.Totals(panel.Totals{Successes: 1})
		c.Pass(time.Hour) // The caller's time is not the server's.
		rest, err := io.ReadAll(resp.Body)
		c.Is(err, nil)
		at.Equal(c, len(rest), 18)
	})
}

func TestAServersEventStreamIsCountedOnceItHasLasted(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		resp := guarded(r, breaksAfter("", time.Minute), false).open("/")
		r.Pass(5 * time.Second)
		at.Equal(r, r.Breaker().Status().Totals.Successes, 1)
		_, err := io.ReadAll(resp.Body)
		r.Is(err, io.ErrUnexpectedEOF)
		r.Totals(panel.Totals{Successes: 1})
	})
}

func TestUnderAutoRecoveryOnlyAStreamThatLastsClosesTheCircuit(t *testing.T) {
	at.Run(t, "b { reset-timeout = auto, call-timeout = auto }", func(r *at.Rig) {
		broken := newClient(r, breaksAfter(": hello\n\n", 200*ms), false)
		for range 30 {
			broken.get("/")
			r.Pass(100 * ms)
		}
		at.Equal(r, r.Breaker().Status().Totals.Successes, 0)
		at.Equal(r, r.Breaker().State() == panel.Closed, false)
		r.Pass(10 * time.Second)
		newClient(r, dependency(), false).open("/events")
		r.Pass(1100 * ms)
		r.State(panel.Closed)
	})
}
