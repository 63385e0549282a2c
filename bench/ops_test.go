package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

// serveUsedPanel serves the status and the metrics of breakers that have all made calls.
func serveUsedPanel(b *testing.B, breakers int) (*panel.Panel, string) {
	p := newPanel(b, "")
	for i := range 3 * breakers {
		_ = p.Breaker(fmt.Sprint("breaker-", i%breakers)).Do(context.Background(), func(context.Context) error { return nil })
	}
	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(panelprom.NewCollector(p))
	mux.Handle("/", admin.Handler(p))
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/breakers", panelprom.Handler(p))
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	return p, server.URL
}

func download(ctx context.Context, b *testing.B, url, encoding string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	request.Header.Set("Accept-Encoding", encoding)
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			b.Error(response.Status)
		}
	}
	if err != nil && ctx.Err() == nil {
		b.Error(err)
	}
}

func BenchmarkStatusOverHTTP(b *testing.B) {
	notInTheTable(b)
	for _, breakers := range []int{100, 10_000} {
		for _, c := range [][2]string{{"current", "identity"}, {"metrics", "identity"}, {"metrics", "gzip"}, {"breakers", "identity"}, {"breakers", "gzip"}} {
			b.Run(fmt.Sprintf("%s,%s,%dbreakers/impl=%s", c[0], c[1], breakers, ours), func(b *testing.B) {
				_, url := serveUsedPanel(b, breakers)
				for b.Loop() {
					download(b.Context(), b, url+"/"+c[0], c[1])
				}
			})
		}
	}
}

// BenchmarkCallsWhileWatched sets calls under a scrape each second and ten viewers
// beside calls that nobody watches. It needs a -benchtime of several seconds.
func BenchmarkCallsWhileWatched(b *testing.B) {
	notInTheTable(b)
	scraped := map[string]string{ours: "/metrics", ours + "-handler": "/breakers"}
	for _, breakers := range []int{100, 1000, 10_000} {
		for _, impl := range []string{"unwatched", ours, ours + "-handler"} {
			b.Run(fmt.Sprintf("%dbreakers/impl=%s", breakers, impl), func(b *testing.B) {
				p, url := serveUsedPanel(b, breakers)
				ctx, stop := context.WithCancel(b.Context())
				var watchers sync.WaitGroup
				defer watchers.Wait()
				defer stop()
				if path := scraped[impl]; path != "" {
					for range 10 {
						watchers.Go(func() { download(ctx, b, url+"/stream", "identity") })
					}
					watchers.Go(func() {
						for second := time.Tick(time.Second); ctx.Err() == nil; <-second {
							download(ctx, b, url+path, "gzip")
						}
					})
				}
				breaker := p.Breaker("breaker-0")
				for b.Loop() {
					_ = breaker.Do(context.Background(), func(context.Context) error { return nil })
				}
			})
		}
	}
}
