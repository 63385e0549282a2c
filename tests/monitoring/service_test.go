package monitoring_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

const settings = `circuit-breaker {
	down { max-failures = 1, reset-timeout = 1h }
	idle-half-open { max-failures = 1, reset-timeout = 1ms }
	failing { max-failures = off, max-attempts = 3, retry-backoff = 1ms }
	full { max-concurrent-calls = 1, max-queued-calls = 1, call-timeout = off }
	metered.rate-limit = 5/s
	hedged { hedge-budget = 100%, hedge-delay = 1ms }
	shadow { force = closed, max-failures = 1, reset-timeout = 1h }
	forced.force = open
}`

// startService serves, at /collector and /handler, breakers that are each in the trouble of their name.
func startService(t *testing.T) (url string) {
	p := must(panel.New(must(conf.Parse(settings)), panel.WithLogger(slog.New(slog.DiscardHandler))))
	var callers sync.WaitGroup
	t.Cleanup(func() { callers.Wait(); p.Close() })
	ctx := t.Context()
	call := func(id string, work func(context.Context) error) { _ = p.Breaker(id).Do(ctx, work) }
	succeed, fail := func(context.Context) error { return nil }, func(context.Context) error { return io.EOF }
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

	for p.Breaker("idle-open").State() == panel.Closed {
		call("idle-open", fail)
	}
	call("idle-half-open", fail)
	for range 2 {
		callers.Go(func() { call("full", hang) })
	}
	eventually(t, func() error { return equal("queued calls", p.Breaker("full").Status().Queued, 1) })
	callers.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			for _, id := range []string{"healthy \"\\\n", "full", "metered", "forced"} {
				call(id, succeed)
			}
			call("failing", fail)
			call("shadow", fail)
			_, _ = panel.CallWithFallback(ctx, p.Breaker("down"),
				func(context.Context) (int, error) { return 0, io.EOF }, func(context.Context, error) (int, error) { return 0, io.EOF })
			var attempted atomic.Bool
			call("hedged", func(context.Context) error {
				if !attempted.Swap(true) {
					time.Sleep(10 * time.Millisecond)
				}
				return nil
			})
			p.Breaker("flapping").Trip()
			p.Breaker("flapping").Reset()
		}
	})

	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(panelprom.NewCollector(p))
	mux.Handle("/collector", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/handler", panelprom.Handler(p))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
