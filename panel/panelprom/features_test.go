package panelprom_test

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/exported"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func scrape(h http.Handler, encoding string) string {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Accept-Encoding", encoding)
	if h.ServeHTTP(w, r); w.Header().Get("Content-Encoding") == "gzip" {
		return string(must(io.ReadAll(must(gzip.NewReader(w.Body)))))
	}
	return w.Body.String()
}

// scrapeBothWays returns the lines of a scrape, which the collector and the handler must agree on.
func scrapeBothWays(t *testing.T, p *panel.Panel) []string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(panelprom.NewCollector(p))
	want := slices.Sorted(strings.Lines(scrape(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "")))
	for _, encoding := range []string{"", "br, gzip"} {
		text := scrape(panelprom.Handler(p), encoding)
		if !slices.Equal(slices.Sorted(strings.Lines(text)), want) {
			t.Fatalf("the handler gives\n%s\nand the collector\n%s", text, want)
		}
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	}
	return want
}

func TestAFeaturesSeriesBeginAtZeroAndOnlyWhereItIsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := must(panel.New(must(conf.Parse(`circuit-breaker {
			slots.max-concurrent-calls = 1, retry.max-attempts = 3
			rate { rate-limit = 30/m, rate-burst = 1 }
			hedge { hedge-budget = 100%, hedge-delay = 50ms }
			disabled.enabled = off
			shadow { force = closed, max-failures = 1 }
		}`)), panel.WithLogger(slog.New(slog.DiscardHandler))))
		defer p.Close()
		call := func(ctx context.Context, id string, err error) {
			_ = p.Breaker(id).Do(ctx, func(context.Context) error { return err })
		}
		withFallback := func(err error) {
			_, _ = panel.CallWithFallback(t.Context(), p.Breaker("fallback"),
				func(context.Context) (int, error) { return 0, err }, func(context.Context, error) (int, error) { return 1, nil })
		}
		for _, id := range []string{"plain", "slots", "rate", "retry", "hedge", "shadow", "disabled", "a\\\"\n\xff", "b\\\"\n"} {
			p.Breaker(id)
		}
		withFallback(nil)
		before := scrapeBothWays(t, p)

		permit := must(p.Breaker("slots").Acquire(t.Context()))
		call(panel.WithPriority(t.Context(), panel.Low), "slots", nil)
		permit.Done(nil)
		for range 2 {
			call(t.Context(), "rate", nil)
			call(t.Context(), "shadow", io.EOF)
		}
		call(t.Context(), "retry", io.EOF)
		withFallback(io.EOF)
		takes := make(chan time.Duration, 2)
		takes <- time.Second
		takes <- 0
		_ = p.Breaker("hedge").Do(t.Context(), func(context.Context) error { time.Sleep(<-takes); return nil })
		time.Sleep(time.Second)
		after := scrapeBothWays(t, p)

		for series, want := range map[string][2]string{
			`calls_queued{breaker="slots"}`:                           {"0", "0"},
			`sheds_total{breaker="slots",reason="bulkhead-full"}`:     {"0", "1"},
			`sheds_by_priority_total{breaker="slots",priority="low"}`: {"0", "1"},
			`rate_limit{breaker="rate"}`:                              {"0.5", "0.5"},
			`sheds_total{breaker="rate",reason="rate-limit"}`:         {"0", "1"},
			`retries_total{breaker="retry"}`:                          {"0", "2"},
			`retries_denied_total{breaker="retry"}`:                   {"0", "0"},
			`hedges_total{breaker="hedge"}`:                           {"0", "1"},
			`hedges_won_total{breaker="hedge"}`:                       {"0", "1"},
			`hedge_delay_seconds{breaker="hedge"}`:                    {"0.05", "0.05"},
			`fallbacks_total{breaker="fallback",outcome="success"}`:   {"0", "1"},
			`shadow_rejections_total{breaker="shadow"}`:               {"0", "1"},
			`sheds_total{breaker="plain",reason="adaptive-limit"}`:    {"0", "0"},
		} {
			for i, lines := range [][]string{before, after} {
				if !slices.Contains(lines, "breakerpanel_"+series+" "+want[i]+"\n") {
					t.Errorf("scrape %d does not have %s %s", i, series, want[i])
				}
			}
		}
		if strings.Contains(strings.Join(after, ""), `breaker="disabled"`) {
			t.Error("a disabled breaker has series")
		}
		// States, transitions, outcomes, the histogram, calls in flight and the adaptive limit's sheds.
		if plain := strings.Count(strings.Join(after, ""), `breaker="plain"`); plain != 3+3+6+10+1+1 {
			t.Errorf("a breaker with no settings has %d series", plain)
		}
	})
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/operations.md")))
	for _, m := range exported.Metrics {
		if row := "| `" + m.Prometheus + "` | `" + m.OTel + "` |"; !strings.Contains(manual, row) {
			t.Error("there is no row", row)
		}
	}
}
