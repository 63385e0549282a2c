package panelprom_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

func TestScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, err := conf.Parse("breaker-panel.max-breakers = 5, circuit-breaker.default.max-failures = 1, circuit-breaker.db.max-concurrent-calls = 3")
		if err != nil {
			t.Fatal(err)
		}
		p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(panelprom.NewCollector(p))
		expect := func(present bool, lines ...string) {
			t.Helper()
			w := httptest.NewRecorder()
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			for _, line := range lines {
				if w.Code != http.StatusOK || strings.Contains(w.Body.String(), "breakerpanel_"+line+"\n") != present {
					t.Fatalf("%s: want present = %v in\n%s", line, present, w.Body)
				}
			}
		}
		old := p.Breaker("old")
		time.Sleep(time.Minute)
		db := p.Breaker("db")
		for range 3 {
			_ = db.Do(t.Context(), func(context.Context) error { time.Sleep(20 * time.Millisecond); return io.EOF })
		}
		db.Reset()
		for _, id := range []string{"\xff", "\xfe", `"\xff"`} {
			p.Breaker(id).Force(panel.ForceOpen)
		}
		const oldSeries = `state{breaker="old",state="closed"} 1`
		expect(true, oldSeries, `state{breaker="db",state="closed"} 1`, `state{breaker="db",state="open"} 0`,
			`transitions_total{breaker="db",to="open"} 1`, `transitions_total{breaker="db",to="half-open"} 0`,
			`calls_total{breaker="db",outcome="failure"} 1`, `calls_total{breaker="db",outcome="rejected"} 2`,
			`calls_in_flight{breaker="db"} 0`, `concurrency_limit{breaker="db"} 3`, `forced{breaker="\"\\xfe\"",force="open"} 1`,
			`call_duration_seconds_bucket{breaker="db",le="0.005"} 0`, `call_duration_seconds_bucket{breaker="db",le="0.025"} 1`,
			`call_duration_seconds_sum{breaker="db"} 0.02`)
		expect(false, `concurrency_limit{breaker="old"} 0`)
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		if problems, err := promlint.NewWithMetricFamilies(families).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}

		p.Breaker("new") // evicts old
		expect(false, oldSeries)
		old.Succeed()
		expect(true, `calls_total{breaker="old",outcome="success"} 1`)
	})
}
