package ctl

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/sim"
)

// report is the outcome of panelctl simulate.
type report struct {
	ID         string
	Preset     conf.Preset
	Shape      sim.Shape
	Seed       uint64
	Contenders []sim.Contender
	Rows       []sim.Row
}

// Heading says what was simulated.
func (r *report) Heading() string {
	return fmt.Sprintf("Breaker %q (%s preset): latency %v, %.4g requests a second, timeout %v, seed %d",
		r.ID, r.Preset, r.Shape.Median, r.Shape.Rate, r.Shape.Timeout, r.Seed)
}

func (r *report) print(out io.Writer) error {
	fmt.Fprintf(out, "%s\n\nRequests lost, against the most that could have been served:\n\n", r.Heading())
	table := newTable(out, "SCENARIO", "YOUR SETTINGS", "ADAPTIVE", "NO BREAKER", "WHAT HAPPENS")
	row := func(name string, scores []sim.Score, figure func(sim.Score) float64, words string) {
		cells := []any{name}
		for _, s := range scores {
			cells = append(cells, percent(figure(s)))
		}
		table.row(append(cells, words)...)
	}
	lost := func(s sim.Score) float64 { return s.Lost }
	for _, each := range r.Rows {
		row(each.Scenario.Name, each.Scores, lost, each.Scenario.Description)
	}
	means := sim.Mean(r.Rows)
	table.row("", "", "", "", "")
	row("mean lost", means, lost, "")
	row("mean stalled", means, func(s sim.Score) float64 { return s.Stalled }, "Time that callers spent on failed requests, in whole timeouts")
	row("mean futile", means, func(s sim.Score) float64 { return s.Futile }, "Calls that reached the dependency and failed")
	if len(r.Rows) > 1 {
		defer fmt.Fprintln(out, "\nTo see what hedging and priorities do, add --scenario slow-tail or --scenario priorities.")
		return table.Flush()
	}
	d := detailsOf(r.Rows[0])
	p99 := func(i int) time.Duration { return time.Duration(d[i].P99 * 1e6).Round(100 * time.Microsecond) }
	table.row("p99 latency", p99(0), p99(1), p99(2), "Of the requests that were served")
	table.row("load", percent(d[0].Load), percent(d[1].Load), percent(d[2].Load), "Attempts that reached the dependency, against the requests")
	if d[0].CriticalServed != nil {
		table.row("critical served", percent(*d[0].CriticalServed), percent(*d[1].CriticalServed), percent(*d[2].CriticalServed), "")
	}
	return table.Flush()
}

func percent(n float64) string { return fmt.Sprintf("%5.1f%%", n) }

// details are one contender's figures in one scenario. P99 is in milliseconds, and the others in percent.
type details struct {
	sim.Score
	P99            float64  `json:"p99Millis,omitempty"`
	Load           float64  `json:"load,omitempty"`
	CriticalServed *float64 `json:"criticalServed,omitempty"`
}

func detailsOf(row sim.Row) (all [3]details) {
	for i, result := range row.Results {
		all[i] = details{row.Scores[i], float64(result.Latency.Quantile(.99)) / 1e6, 100 * float64(result.Attempts) / float64(max(result.Offered, 1)), nil}
		if result.Critical > 0 {
			all[i].CriticalServed = new(100 * float64(result.CriticalServed) / float64(result.Critical))
		}
	}
	return all
}

type scoresInJSON struct {
	Name      string  `json:"name,omitempty"`
	Yours     details `json:"yours"`
	Adaptive  details `json:"adaptive"`
	NoBreaker details `json:"noBreaker"`
}

type reportInJSON struct {
	ID        string         `json:"id"`
	Preset    conf.Preset    `json:"preset"`
	Latency   string         `json:"latency"`
	Timeout   string         `json:"timeout"`
	Rate      float64        `json:"rate"`
	Seed      uint64         `json:"seed"`
	Scenarios []scoresInJSON `json:"scenarios"`
	Mean      scoresInJSON   `json:"mean"`
}

func (r *report) forJSON() reportInJSON {
	mean := sim.Mean(r.Rows)
	j := reportInJSON{r.ID, r.Preset, r.Shape.Median.String(), r.Shape.Timeout.String(), r.Shape.Rate, r.Seed, nil,
		scoresInJSON{"", details{Score: mean[0]}, details{Score: mean[1]}, details{Score: mean[2]}}}
	for _, row := range r.Rows {
		d := detailsOf(row)
		j.Scenarios = append(j.Scenarios, scoresInJSON{row.Scenario.Name, d[0], d[1], d[2]})
	}
	return j
}

//go:embed report.html
var pageTemplate string

func (r *report) writePage(out io.Writer) error {
	return template.Must(template.New("").Funcs(template.FuncMap{"plots": plotsOf}).Parse(pageTemplate)).Execute(out, r)
}

// plot is a chart of 400 by 100 units. Its lines are SVG paths, one for each contender.
type plot struct {
	Title, Top, Offered string
	Length              time.Duration
	Lines               []string
}

func plotsOf(row sim.Row) []plot {
	length := row.Scenario.Length()
	stepSeconds := length.Seconds() / float64(len(row.Results[0].Timeline))
	draw := func(title, unit string, offered, value func(sim.Step) (float64, bool)) plot {
		top := 1e-9
		for _, result := range row.Results {
			for _, step := range result.Timeline {
				a, _ := offered(step)
				b, _ := value(step)
				top = max(top, a, b)
			}
		}
		p := plot{Title: title, Top: fmt.Sprintf("%.4g%s", top, unit), Length: length, Offered: path(row.Results[0].Timeline[:], top, offered)}
		for _, result := range row.Results {
			p.Lines = append(p.Lines, path(result.Timeline[:], top, value))
		}
		return p
	}
	return []plot{
		draw("Requests served a second", "",
			func(s sim.Step) (float64, bool) { return float64(s.Offered) / stepSeconds, true },
			func(s sim.Step) (float64, bool) { return float64(s.Served) / stepSeconds, true }),
		draw("Mean latency of those served", " ms",
			func(sim.Step) (float64, bool) { return 0, false },
			func(s sim.Step) (float64, bool) {
				return 1000 * s.Latency.Seconds() / float64(max(s.Served, 1)), s.Served > 0
			}),
	}
}

// path has a gap wherever there is no value.
func path(steps []sim.Step, top float64, value func(sim.Step) (float64, bool)) string {
	var d strings.Builder
	command := 'M'
	for i, step := range steps {
		v, ok := value(step)
		if !ok {
			command = 'M'
			continue
		}
		fmt.Fprintf(&d, "%c%.0f %.1f", command, (float64(i)+.5)*400/float64(len(steps)), 100-100*v/top)
		command = 'L'
	}
	return d.String()
}
