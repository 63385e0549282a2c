package panelprom

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/exported"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/accept"
)

// Handler serves the series of [NewCollector], and no others, in Prometheus's text
// format. It is for a panel with thousands of breakers: most of the cost of a scrape
// is a registry's checking and encoding, and this does without a registry.
func Handler(p *panel.Panel) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Add("Vary", "Accept-Encoding")
		var out io.Writer = w
		if accept.Gzip(r) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
			defer zipped.Close()
			out = zipped
		}
		text := textWriter{bufio.NewWriterSize(out, 64<<10)}
		text.writeAll(p.Statuses())
		_ = text.Flush() // An error means that the scraper has gone.
	})
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

type textWriter struct{ *bufio.Writer }

func (w textWriter) writeAll(statuses []panel.Status) {
	idLabels := make([]string, len(statuses))
	for i := range statuses {
		idLabels[i] = "{" + exported.BreakerLabel + `="` + labelEscaper.Replace(idtext.Encode(statuses[i].ID)) + `"`
	}
	for i := range exported.Metrics {
		w.writeFamily(&exported.Metrics[i], statuses, idLabels)
	}
}

var typeNames = [...]string{exported.Gauge: "gauge", exported.FractionalGauge: "gauge", exported.Counter: "counter", exported.Histogram: "histogram"}

func (w textWriter) writeFamily(m *exported.Metric, statuses []panel.Status, idLabels []string) {
	name, begun := prefix+m.Prometheus, false
	labels := make([]string, max(len(m.Values), 1))
	for i, value := range m.Values {
		labels[i] = secondLabel(m.Label, value)
	}
	for n := range statuses {
		for i, value := range m.Series(&statuses[n]) {
			if !begun {
				begun = true
				fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, m.Help, typeNames[m.Kind])
			}
			if m.Kind == exported.Histogram {
				w.writeHistogram(name, idLabels[n], &statuses[n].LatencyTotal)
			} else {
				w.writeSample(value, name, idLabels[n], labels[i])
			}
		}
	}
}

func secondLabel(name, value string) string { return "," + name + `="` + value + `"` }

// boundLabels are those of a histogram's buckets, which all breakers have alike.
var boundLabels = func() (labels []string) {
	for bound := range new(panel.Histogram).Buckets() {
		labels = append(labels, secondLabel("le", fmt.Sprint(bound.Seconds())))
	}
	return append(labels, secondLabel("le", "+Inf"))
}()

func (w textWriter) writeHistogram(name, idLabel string, h *panel.Histogram) {
	labels := boundLabels
	for _, upTo := range h.Buckets() {
		w.writeSample(float64(upTo), name, "_bucket", idLabel, labels[0])
		labels = labels[1:]
	}
	w.writeSample(float64(h.Count), name, "_bucket", idLabel, labels[0])
	w.writeSample(h.Seconds, name, "_sum", idLabel)
	w.writeSample(float64(h.Count), name, "_count", idLabel)
}

// writeSample takes the parts of a series' name and labels, up to the closing brace.
func (w textWriter) writeSample(value float64, parts ...string) {
	line := w.AvailableBuffer()
	for _, part := range parts {
		line = append(line, part...)
	}
	line = append(line, "} "...)
	if whole := int64(value); float64(whole) == value { // This is quicker, and nearly always so.
		line = strconv.AppendInt(line, whole, 10)
	} else {
		line = strconv.AppendFloat(line, value, 'g', -1, 64)
	}
	_, _ = w.Write(append(line, '\n')) // The first error stays, for Flush.
}
