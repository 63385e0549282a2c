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
			cells = append(cells, fmt.Sprintf("%5.1f%%", figure(s)))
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
	return table.Flush()
}

type scoresInJSON struct {
	Name      string    `json:"name,omitempty"`
	Yours     sim.Score `json:"yours"`
	Adaptive  sim.Score `json:"adaptive"`
	NoBreaker sim.Score `json:"noBreaker"`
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
	named := func(name string, s []sim.Score) scoresInJSON { return scoresInJSON{name, s[0], s[1], s[2]} }
	j := reportInJSON{r.ID, r.Preset, r.Shape.Median.String(), r.Shape.Timeout.String(), r.Shape.Rate, r.Seed, nil, named("", sim.Mean(r.Rows))}
	for _, row := range r.Rows {
		j.Scenarios = append(j.Scenarios, named(row.Scenario.Name, row.Scores))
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
