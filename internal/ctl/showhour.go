package ctl

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// hour is a breaker's last hour, up to Time.
type hour struct {
	Time     time.Time
	Timeline []point
	Marks    []struct {
		Time            time.Time
		From, To, Cause string
	}
	RecentErrors []ops.RecentError
	Incidents    []ops.Incident
}

// print adds whyNoText to the title of the errors if some have no text.
func (h hour) print(out io.Writer, whyNoText string) error {
	if len(h.Timeline) == 0 {
		_, err := fmt.Fprintln(out, "\nNothing has happened in the last hour.")
		return err
	}
	return cmp.Or(h.printIncidents(out), h.printErrors(out, whyNoText), printPoints(out, h.Timeline), h.printMarks(out))
}

// section prints a table under a title, or nothing if it has no rows.
func section(out io.Writer, title string, headings []any, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintf(out, "\n%s\n", title)
	table := newTable(out, headings...)
	for _, row := range rows {
		table.row(row...)
	}
	return table.Flush()
}

// clockTime adds the date to a time that is not of the last twelve hours.
func (h hour) clockTime(t time.Time) string {
	if h.Time.Sub(t) > 12*time.Hour {
		return t.Local().Format(time.DateTime)
	}
	return t.Local().Format(time.TimeOnly)
}

func (h hour) printIncidents(out io.Writer) error {
	var rows [][]any
	for _, i := range h.Incidents {
		end := "not yet"
		if !i.End.IsZero() {
			end = h.clockTime(i.End)
		}
		rows = append(rows, []any{h.clockTime(i.Start), end, seconds(cmp.Or(i.End, h.Time).Sub(i.Start)), i.Trips, i.Lost, i.Reason, cmp.Or(i.FirstError, "-")})
	}
	return section(out, "Incidents", []any{"START", "END", "FOR", "TRIPS", "CALLS LOST", "WHY", "FIRST ERROR"}, rows)
}

func (h hour) printErrors(out io.Writer, whyNoText string) error {
	title, headings := "Recent errors", []any{"COUNT", "FIRST", "LAST", "ERROR"}
	var rows [][]any
	for _, e := range h.RecentErrors {
		if e.Error == "" {
			title = "Recent errors, " + whyNoText
		}
		row := []any{e.Count, h.clockTime(e.First), h.clockTime(e.Last), cmp.Or(e.Error, "-")}
		if e.Instance != "" {
			headings, row = []any{"INSTANCE", "COUNT", "FIRST", "LAST", "ERROR"}, append([]any{e.Instance}, row...)
		}
		rows = append(rows, row)
	}
	return section(out, title, headings, rows)
}

func (h hour) printMarks(out io.Writer) error {
	var rows [][]any
	for _, m := range h.Marks {
		change := m.From + " -> " + m.To
		if m.From == m.To {
			change = "stays " + m.To
		}
		rows = append(rows, []any{h.clockTime(m.Time), change, m.Cause})
	}
	return section(out, "Transitions, orders and reloads", []any{"TIME", "STATE", "CAUSE"}, rows)
}
