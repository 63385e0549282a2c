package panelhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

const hedging = "b { hedge-budget = 100%, hedge-delay = 10ms }\n"

func TestOnlyRequestsThatReadAreHedged(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		for method, hedged := range map[string]bool{"GET": true, "QUERY": true, "PUT": false, "DELETE": false, "POST": false} {
			at.Run(t, hedging, func(r *at.Rig) {
				var runs, cancelled atomic.Int32
				transport := panelhttp.Transport(r.Panel, at.ID, r.Serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
					run := runs.Add(1)
					body, _ := io.ReadAll(req.Body)
					if run == 1 && at.Sleep(req.Context(), 500*time.Millisecond) != nil {
						cancelled.Add(1)
					}
					w.(http.Flusher).Flush()
					time.Sleep(5 * time.Millisecond)
					fmt.Fprintf(w, "%d %s", run, body)
				}), http2))
				req, _ := http.NewRequestWithContext(r.Context(), method, "http://server/", strings.NewReader("text"))
				req.Header.Set("Idempotency-Key", "1")
				reply := at.Do(transport, req)
				r.Pass(time.Second)
				r.Is(reply.Err, nil)
				at.Equal(r, fmt.Sprint(reply.Body, " ", cancelled.Load()), map[bool]string{true: "2 text 1", false: "1 text 0"}[hedged])
				r.Totals(panel.Totals{Successes: 1})
			})
		}
	})
}

func TestAHedgeThatFailsDoesNotBeatASlowReply(t *testing.T) {
	for slow, totals := range map[int]panel.Totals{http.StatusOK: {Successes: 1}, http.StatusBadGateway: {Failures: 1}} {
		at.Run(t, hedging, func(r *at.Rig) {
			var runs atomic.Int32
			transport := panelhttp.Transport(r.Panel, at.ID, r.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if runs.Add(1) > 1 {
					http.Error(w, "busy", http.StatusServiceUnavailable)
					return
				}
				time.Sleep(500 * time.Millisecond)
				http.Error(w, "slow", slow)
			}), false))
			reply := at.Get(r.Context(), transport, "http://server/")
			at.Equal(r, fmt.Sprint(reply.Status, " ", reply.Body, runs.Load()), fmt.Sprint(slow, " slow\n", 2))
			r.Totals(totals)
		})
	}
}

func TestAServerOverItsRateLimitAnswers429(t *testing.T) {
	at.Run(t, "b { rate-limit = 1/m }", func(r *at.Rig) {
		transport := r.Serve(panelhttp.Middleware(r.Panel, at.ID)(http.NotFoundHandler()), false)
		at.Equal(r, at.Get(r.Context(), transport, "http://server/").Status, http.StatusNotFound)
		r.Pass(20500 * time.Millisecond)
		reply := at.Get(r.Context(), transport, "http://server/")
		at.Equal(r, fmt.Sprint(reply.Status, " ", reply.Header.Get("Retry-After")), "429 40")
	})
}
