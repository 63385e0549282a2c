// Package admin serves a panel's status and control over HTTP.
package admin

import (
	"encoding/json"
	"net/http"
	"path"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Option configures a handler.
type Option func(*handler)

// WithToken turns control on, for requests that carry this bearer token.
func WithToken(token string) Option { return func(h *handler) { h.token = token } }

// WithFleet makes control act on the whole fleet, and shows its instances.
func WithFleet(f Fleet) Option { return func(h *handler) { h.fleet = f } }

type handler struct {
	panel *panel.Panel
	token string
	fleet Fleet
}

// Handler serves the panel's status. It can be mounted at any prefix.
func Handler(p *panel.Panel, opts ...Option) http.Handler {
	h := &handler{panel: p}
	for _, opt := range opts {
		opt(h)
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path.Base(r.URL.Path) != "current" {
		http.NotFound(w, r)
		return
	}
	all := []map[string]any{}
	for _, s := range h.panel.Statuses() {
		if s.FirstUse == 0 || !s.Settings.Enabled {
			continue
		}
		l := s.Latency
		all = append(all, map[string]any{
			"id": idtext.Encode(s.ID), "timestamp": s.Time.UTC().Format(time.RFC3339Nano), "state": s.State,
			"totalSuccessCount": s.Totals.Successes, "totalFailureCount": s.Totals.Failed(),
			"latencyMicros": map[string]int64{
				"median": l.P50.Microseconds(), "percentile98th": l.P98.Microseconds(), "percentile99th": l.P99.Microseconds(),
				"percentile999th": l.P999.Microseconds(), "mean": l.Mean.Microseconds(), "min": l.Min.Microseconds(), "max": l.Max.Microseconds(),
			},
			"throughputOneMinute": s.Throughput, "failedThroughputOneMinute": s.FailedThroughput, "totals": Counts(s.Totals),
		})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(all)
}
