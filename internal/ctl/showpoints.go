package ctl

import (
	"cmp"
	"io"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// point is what panelctl reads of an element of a timeline.
type point struct {
	Time                    time.Time
	Seconds                 float64
	State                   string
	Calls                   panel.Totals
	Activity                panel.Activity
	P99Micros               float64
	Limit, InFlight, Queued int
}

// running estimates the most calls that ran at once. InFlight includes the queued ones.
func (p *point) running() int { return max(p.InFlight-p.Queued, 0) }

func (p *point) end() time.Time { return p.Time.Add(time.Duration(p.Seconds) * time.Second) }

// joins reports whether next belongs in the row that p has begun. A row has one state,
// and lasts up to five minutes, or one if calls are lost.
func (p *point) joins(next *point) bool {
	longest := 5 * time.Minute
	if p.Calls.Failed() > 0 {
		longest = time.Minute
	}
	return next.State == p.State && (next.Calls.Failed() > 0) == (p.Calls.Failed() > 0) && next.end().Sub(p.Time) <= longest
}

func (p *point) add(next *point) {
	p.Calls.Add(next.Calls)
	p.Activity.Retries += next.Activity.Retries
	p.Activity.Hedges += next.Activity.Hedges
	p.Seconds, p.Limit = next.end().Sub(p.Time).Seconds(), cmp.Or(next.Limit, p.Limit)
	running, queued := max(p.running(), next.running()), max(p.Queued, next.Queued)
	p.P99Micros, p.InFlight, p.Queued = max(p.P99Micros, next.P99Micros), running+queued, queued
}

func printPoints(out io.Writer, points []point) error {
	var rows [][]any
	for len(points) > 0 {
		p := points[0]
		for points = points[1:]; len(points) > 0 && p.joins(&points[0]); points = points[1:] {
			p.add(&points[0])
		}
		var limit any = "-"
		if p.Limit > 0 {
			limit = p.Limit
		}
		c := p.Calls
		rows = append(rows, []any{
			p.Time.Local().Format(time.TimeOnly), seconds(p.end().Sub(p.Time)), p.State, c.Successes, c.Failures, c.Timeouts, c.Ignored, c.Rejected, c.Shed,
			p.Activity.Retries, p.Activity.Hedges, latency(p.P99Micros), p.running(), limit, p.Queued,
		})
	}
	return section(out, "The last hour", []any{
		"FROM", "FOR", "STATE", "SUCCESS", "FAILURE", "TIMEOUT", "IGNORED", "REJECTED", "SHED", "RETRIES", "HEDGES", "P99", "RUNNING", "LIMIT", "QUEUED",
	}, rows)
}
