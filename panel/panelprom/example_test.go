package panelprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

func ExampleNewCollector() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(panelprom.NewCollector(p))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	_ = p.Breaker("payments").Do(context.Background(), func(context.Context) error { return nil })
	scrape := httptest.NewRecorder()
	mux.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.Contains(line, `outcome="success"`) {
			fmt.Print(line)
		}
	}
	// Output: breakerpanel_calls_total{breaker="payments",outcome="success"} 1
}

func ExampleHandler() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.Handler())
	mux.Handle("/metrics/breakers", panelprom.Handler(p)) // a second target for Prometheus
}
