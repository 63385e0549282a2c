package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
)

// detail is what panelctl reads of one breaker.
type detail struct {
	breaker
	Timeline []point
	Marks    []struct {
		Time            time.Time
		From, To, Cause string
	}
	RecentErrors []struct {
		Error       string
		Count       uint64
		First, Last time.Time
	}
	Incidents []struct {
		Start, End         time.Time
		Reason, FirstError string
		Trips              int
		Lost               uint64
	}
}

func showCommand() *cobra.Command {
	const short = "Show a breaker's last hour: its incidents, errors, calls and transitions"
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: short,
		Long:  short + ".\nThe texts of errors need the token, which is read from " + tokenVariable + ".",
		Args:  withUsage(cobra.ExactArgs(1)),
	}
	c := newClient(cmd)
	cmd.ValidArgsFunction = c.completeID
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the service's JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query := url.Values{"id": {idtext.Encode(idtext.Decode(args[0]))}}
		return list(cmd, c, "breaker?"+query.Encode(), asJSON, printDetail)
	}
	return cmd
}

func printDetail(out io.Writer, d detail) error {
	if d.ID == "" {
		return errors.New("only other instances have this breaker; give --url the address of one, which list --fleet names")
	}
	if err := printBreakers(out, []breaker{d.breaker}); err != nil {
		return err
	}
	if len(d.Timeline) == 0 {
		_, err := fmt.Fprintln(out, "\nNothing has happened in the last hour.")
		return err
	}
	return cmp.Or(d.printIncidents(out), d.printErrors(out), printPoints(out, d.Timeline), d.printMarks(out))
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
func (d detail) clockTime(t time.Time) string {
	if d.Timestamp.Sub(t) > 12*time.Hour {
		return t.Local().Format(time.DateTime)
	}
	return t.Local().Format(time.TimeOnly)
}

func (d detail) printIncidents(out io.Writer) error {
	var rows [][]any
	for _, i := range d.Incidents {
		end := "not yet"
		if !i.End.IsZero() {
			end = d.clockTime(i.End)
		}
		rows = append(rows, []any{d.clockTime(i.Start), end, seconds(cmp.Or(i.End, d.Timestamp).Sub(i.Start)), i.Trips, i.Lost, i.Reason, cmp.Or(i.FirstError, "-")})
	}
	return section(out, "Incidents", []any{"START", "END", "FOR", "TRIPS", "CALLS LOST", "WHY", "FIRST ERROR"}, rows)
}

func (d detail) printErrors(out io.Writer) error {
	title := "Recent errors"
	var rows [][]any
	for _, e := range d.RecentErrors {
		if e.Error == "" {
			title = "Recent errors, whose texts need the service's token in " + tokenVariable
		}
		rows = append(rows, []any{e.Count, d.clockTime(e.First), d.clockTime(e.Last), cmp.Or(e.Error, "-")})
	}
	return section(out, title, []any{"COUNT", "FIRST", "LAST", "ERROR"}, rows)
}

func (d detail) printMarks(out io.Writer) error {
	var rows [][]any
	for _, m := range d.Marks {
		change := m.From + " -> " + m.To
		if m.From == m.To {
			change = "stays " + m.To
		}
		rows = append(rows, []any{d.clockTime(m.Time), change, m.Cause})
	}
	return section(out, "Transitions, orders and reloads", []any{"TIME", "STATE", "CAUSE"}, rows)
}
