package adaptertest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// Troubled are settings under which the client's breaker, [ID], and the server's,
// "server", often shed, time out and retry.
const Troubled = `
	b { call-timeout = 150ms, attempt-timeout = 60ms, max-attempts = 4, retry-backoff = 1ms, retry-budget = off
	    max-concurrent-calls = 5, max-failures = 8, reset-timeout = 5ms }
	server { call-timeout = 25ms, max-concurrent-calls = 4, max-failures = 8, reset-timeout = 5ms }`

// Rows is how many rows a whole answer has.
const Rows = 20

// Ledger counts how often each write has run.
type Ledger [400]atomic.Int32

// Run is the handler of a write. It makes rows until its context ends, as a
// careless one does, and may then meet a refusal.
func (l *Ledger) Run(ctx context.Context, id int, row func()) error {
	l[id].Add(1)
	random := rand.New(rand.NewPCG(uint64(id), 3))
	for i, stallAt := 0, random.IntN(4*Rows); i < Rows && ctx.Err() == nil; i++ {
		if i == stallAt {
			_ = Sleep(ctx, time.Duration(random.IntN(50))*time.Millisecond)
		}
		row()
		if random.IntN(10*Rows) == 0 {
			return panel.ErrOpen
		}
	}
	return nil
}

// Trouble sends each write once, from several callers, while it trips the breakers
// and drops connections at random. send returns how many rows came, or an error.
func (r *Rig) Trouble(l *Ledger, drop func(), send func(id int) (rows int, err error)) {
	const callers = 6
	var (
		group sync.WaitGroup
		whole atomic.Int32
	)
	for caller := range callers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(caller), 4))
			for id := caller; id < len(l); id += callers {
				if random.IntN(15) == 0 {
					Pick(random, r.Breaker().Trip, r.Panel.Breaker("server").Trip, drop, drop)()
				}
				switch rows, err := send(id); {
				case err != nil:
					time.Sleep(5 * time.Millisecond)
				case rows != Rows || l[id].Load() != 1:
					r.Errorf("write %d looks whole, with %d rows of %d after %d runs", id, rows, Rows, l[id].Load())
				default:
					whole.Add(1)
				}
			}
		})
	}
	group.Wait()
	for id := range l {
		if runs := l[id].Load(); runs > 1 {
			r.Errorf("write %d ran %d times", id, runs)
		}
	}
	if whole.Load() == 0 {
		r.Error("no write got through")
	}
}

// Handler serves the write whose id is the request's query. It passes a refusal to refuse.
func (l *Ledger) Handler(w http.ResponseWriter, r *http.Request, refuse func(error)) {
	id, _ := strconv.Atoi(r.URL.RawQuery)
	var kept strings.Builder
	err := l.Run(r.Context(), id, func() {
		switch id % 3 {
		case 0:
			kept.WriteString("row\n")
		case 1:
			w.(http.Flusher).Flush()
			fallthrough
		default:
			_, _ = io.WriteString(w, "row\n")
		}
	})
	if err != nil {
		refuse(err)
	} else {
		_, _ = io.WriteString(w, kept.String())
	}
}

// TroubleHTTP is [Rig.Trouble] for a server of [Ledger.Handler].
func (r *Rig) TroubleHTTP(l *Ledger, server *httptest.Server, transport http.RoundTripper) {
	r.Trouble(l, server.CloseClientConnections, func(id int) (int, error) {
		req, _ := http.NewRequest(http.MethodPost, fmt.Sprint(server.URL, "?", id), strings.NewReader("charge"))
		if id%2 == 0 {
			req.Header.Set("Idempotency-Key", "")
		}
		reply := Do(transport, req)
		if reply.Err == nil && reply.Status != http.StatusOK {
			return 0, panel.HTTPStatus(reply.Status)
		}
		return strings.Count(reply.Body, "row\n"), reply.Err
	})
}
