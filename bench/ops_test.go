package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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

// BenchmarkCallsWhileWatched has calls to every breaker in turn. In every other second,
// ten viewers ask for what the dashboard does, and there is a scrape. The machine's speed
// drifts, so each watched second is compared with the unwatched one beside it.
func BenchmarkCallsWhileWatched(b *testing.B) {
	notInTheTable(b)
	for _, breakers := range []int{100, 1000, 10_000} {
		for _, scraped := range []string{"breakers", "metrics"} {
			for _, callers := range []int{1, runtime.GOMAXPROCS(0)} {
				b.Run(fmt.Sprintf("%dbreakers,%s,%dcallers", breakers, scraped, callers), func(b *testing.B) {
					p, url := serveUsedPanel(b, breakers)
					paths := append(slices.Repeat([]string{"overview", "closeup?id=breaker-0"}, 10), scraped)
					var losses []float64
					for b.Loop() {
						unwatched := callsInASecond(p, breakers, callers, func() {})
						watched := callsInASecond(p, breakers, callers, func() {
							for _, path := range paths {
								download(b.Context(), b, url+"/"+path, "gzip")
							}
						})
						losses = append(losses, 100*(1-watched/unwatched))
					}
					slices.Sort(losses)
					b.ReportMetric(losses[len(losses)/4], "%lost-q1")
					b.ReportMetric(losses[len(losses)/2], "%lost-median")
					b.ReportMetric(losses[len(losses)*3/4], "%lost-q3")
				})
			}
		}
	}
}

// callsInASecond returns the rate of calls over a second, or for as long as meanwhile takes.
func callsInASecond(p *panel.Panel, breakers, callers int, meanwhile func()) float64 {
	all := make([]*panel.Breaker, breakers)
	for i := range all {
		all[i] = p.Breaker(fmt.Sprint("breaker-", i))
	}
	var (
		running sync.WaitGroup
		stop    atomic.Bool
		calls   atomic.Int64
	)
	began := time.Now()
	for caller := range callers {
		running.Go(func() {
			n := 0
			for ; !stop.Load(); n++ {
				_ = all[(n+caller*breakers/callers)%breakers].Do(context.Background(), func(context.Context) error { return nil })
			}
			calls.Add(int64(n))
		})
	}
	meanwhile()
	time.Sleep(time.Second - time.Since(began))
	stop.Store(true)
	running.Wait()
	return float64(calls.Load()) / time.Since(began).Seconds()
}
