package main

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
	"github.com/breakerpanel/breakerpanel/panel/panelotel"
)

// TestSoakBalanced covers what the demo does not use: balancing, priorities and tracing.
// Its backends fail, hang and slow down, one at a time and all together.
func TestSoakBalanced(t *testing.T) {
	s := startSoak(t)
	const healthy, failing, hung, slow = 0, 1, 2, 3
	var (
		conditions [3]atomic.Int32
		addresses  []string
	)
	for i := range conditions {
		workers := make(chan struct{}, 4)
		backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch conditions[i].Load() {
			case failing:
				w.WriteHeader(http.StatusInternalServerError)
			case hung:
				<-r.Context().Done()
			case slow:
				workers <- struct{}{}
				time.Sleep(50 * time.Millisecond)
				<-workers
			case healthy:
				time.Sleep(rand.N(10 * time.Millisecond))
			}
			_, _ = io.WriteString(w, "an answer")
		}))
		defer backend.Close()
		addresses = append(addresses, backend.Listener.Addr().String())
	}
	provider := sdktrace.NewTracerProvider()
	p, err := panel.New(nil, panelotel.WithTracing(provider), panel.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	client := &http.Client{Transport: panelhttp.BalancedTransport(p, "search", balance.Static(addresses...), &http.Transport{MaxIdleConnsPerHost: 100})}
	defer client.CloseIdleConnections()

	var requests atomic.Uint64
	for range 64 {
		s.repeat(20*time.Millisecond, func(n int) {
			ctx, span := provider.Tracer("soak").Start(t.Context(), "request")
			defer span.End()
			ctx, cancel := context.WithTimeout(panel.WithPriority(ctx, []panel.Priority{panel.Critical, panel.Normal, panel.Low}[n%3]), time.Second)
			defer cancel()
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://search/", nil)
			if response, err := client.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			requests.Add(1)
		})
	}
	s.repeat(7*time.Second, func(n int) {
		cfg, err := conf.Parse("circuit-breaker.default {" + features[n%len(features)] + "}")
		if err != nil || p.Reload(cfg) != nil {
			t.Error("the reload failed: ", err)
		}
	})

	var heap, goroutines []float64
	for round := int32(0); s.ctx.Err() == nil; round++ {
		for i := range []int{1, 3}[round%2] {
			conditions[i].Store(failing + round%3)
		}
		time.Sleep(5 * time.Second)
		for i := range conditions {
			conditions[i].Store(healthy)
		}
		time.Sleep(5 * time.Second)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		heap, goroutines = append(heap, float64(stats.HeapAlloc)), append(goroutines, float64(runtime.NumGoroutine()))
	}
	s.workers.Wait()

	status := p.Breaker("search").Status()
	c := status.Totals
	t.Logf("%d requests: %+v, %+v, shed by %v", requests.Load(), c, status.Activity, status.ShedBy)
	if counted := c.Successes + c.Failures + c.Timeouts + c.Ignored + c.Rejected + c.Shed; counted != requests.Load() {
		t.Errorf("%d calls were counted", counted)
	}
	for _, status := range p.Statuses() {
		if status.InFlight != 0 || status.Queued != 0 {
			t.Errorf("%s still has %d calls in flight and %d queued", status.ID, status.InFlight, status.Queued)
		}
	}
	expectFlat(t, "heap", heap)
	expectFlat(t, "goroutines", goroutines)
}
