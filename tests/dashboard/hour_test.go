package dashboard_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestThePageOpensWithWhatHappenedBefore(t *testing.T) {
	t.Parallel()
	const settings = "circuit-breaker.search { max-concurrent-calls = 1, max-attempts = 2, max-failures = 4 }\n"
	b, p := newBrowser(t), newPanel(t, settings)
	call(p, "mail", 1, nil)
	call(p, "search/10.0.0.1:80", 1, nil)
	call(p, "search", 10, errDown)
	search := p.Breaker("search")
	search.Reset()
	_ = search.Do(t.Context(), func(context.Context) error {
		_ = search.Do(panel.WithPriority(t.Context(), panel.Low), func(context.Context) error { return nil })
		return nil
	})
	reload := func(more string) error {
		cfg, err := conf.Parse(settings + more)
		return cmp.Or(err, p.Reload(cfg))
	}
	if reload("circuit-breaker.search.call-timeout = 3s") != nil || reload("circuit-breaker.x.ignored-errors = [no.Such]") == nil {
		t.Fatal("the first reload should be taken, and the second refused")
	}

	b.open(serve(t, admin.Handler(p, admin.WithToken(token))).URL)
	b.sees("#row-1.backend", "search/10.0.0.1:80")
	b.sees("#d-backends", "10.0.0.1:80")
	b.sees("#d-incidents", "4 failures in a row")
	b.sees("#legend", "Calls in these 5 min")
	b.sees("#legend", "Rejected 6")
	b.until(`["path.failures", ".mark.transition", ".mark.order", ".mark.reload"].every((s) => document.querySelector("#traffic " + s))`)
	b.until(`document.querySelector("#limit .bound").getAttribute("d")`)
	b.sees("#d-activity", "bulkhead-full 1")
	b.sees("#d-activity", "low 1")
	b.sees("#d-activity", "Retries")
	b.sees("#d-errors", "need the token")
	b.sees("#reload-notice", "New settings were refused")

	b.unlock()
	b.sees("#d-errors", "refused")
	b.sees("#reload-notice", "no.Such")
	b.click("#unlock")
	b.sees("#d-errors", "need the token")
	b.lacks("body", "db://")
}

func TestALongQueueDoesNotHideTheLimit(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t, "circuit-breaker.db { max-concurrent-calls = 4, max-queued-calls = 200, call-timeout = off }")
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	// The calls come slowly, so that few join the queue while it is being read.
	for queued := -3; queued <= 200; queued++ {
		callers.Go(func() {
			_ = p.Breaker("db").Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil })
		})
		for p.Breaker("db").Status().Queued < queued {
			time.Sleep(time.Millisecond)
		}
	}
	call(p, "db", 1, nil) // It is shed.
	b.open(serve(t, admin.Handler(p)).URL)
	b.sees("#s-queue", "Queued calls")
	const topOfAxis = `Number(document.querySelectorAll("#%s text")[2].textContent)`
	b.until(fmt.Sprintf(topOfAxis+" === 200 && "+topOfAxis+" <= 10", "queue", "limit"))
}

func TestThePageShowsHedges(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t, "circuit-breaker.search { hedge-budget = 100%, hedge-delay = 10ms }")
	var attempts atomic.Int32
	err := p.Breaker("search").Do(t.Context(), func(ctx context.Context) error {
		if attempts.Add(1) == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	if err != nil {
		t.Fatal(err)
	}
	b.open(serve(t, admin.Handler(p)).URL)
	b.sees("#d-activity", "1 sent, 1 answered first")
	b.until(`document.querySelector("#attempts .main").getAttribute("d")`)
}

// slowWriter passes on 2 Mbit a second, and counts the bytes.
type slowWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w slowWriter) Write(data []byte) (int, error) {
	time.Sleep(time.Duration(len(data)) * time.Second / 250_000)
	w.sent.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

// It runs by itself, since it takes the time.
func TestManyBreakersOverASlowLine(t *testing.T) {
	b, p := newBrowser(t), newPanel(t)
	for i := range 2000 {
		call(p, fmt.Sprintf("acme.v1.Service%d/Method%d", i/20, i), 1+i%7, nil)
	}
	var sent atomic.Int64
	h := admin.Handler(p)
	b.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(slowWriter{w, &sent}, r) })).URL)
	b.sees("#subline", "2,000 breakers")
	sent.Store(0)
	start := time.Now()
	for i := range 3 {
		p.Breaker(fmt.Sprint("acme.v1.Service0/Method", i)).Trip()
		b.sees("h1", fmt.Sprint(i+1, " open"))
	}
	took := time.Since(start)
	perSecond := float64(sent.Load()) / took.Seconds()
	if t.Logf("a trip showed in %v, on %.0f bytes a second", took/3, perSecond); took/3 > 3*time.Second || perSecond > 80_000 {
		t.Error("that is too much")
	}
}
