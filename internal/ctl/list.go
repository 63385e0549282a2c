package ctl

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// breaker is what panelctl reads of an element of current. The fields after
// Lagom's are zero when the service is Lagom itself.
type breaker struct {
	ID, State                                      string
	Timestamp                                      time.Time
	TotalSuccessCount, TotalFailureCount           uint64
	ThroughputOneMinute, FailedThroughputOneMinute float64
	LatencyMicros                                  struct{ Median, Percentile99th float64 }

	Instance                                   string
	Force                                      panel.Force
	Health                                     panel.Health
	Reason, HealthReason                       string
	Rank                                       int
	Since, OutageSince, HealthSince, NextProbe time.Time
	ForcedSince                                time.Time
	Transitions                                []transition
	Rolling                                    ops.Counts
}

func listCommand() *cobra.Command {
	var asJSON, fleet bool
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List a running service's breakers, those in trouble first",
		Args:              withUsage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := newClient(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the service's JSON")
	cmd.Flags().BoolVar(&fleet, "fleet", false, "show each breaker's sum over the fleet, and its instances")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if fleet {
			return list(cmd, c, "fleet", asJSON, printFleet)
		}
		return list(cmd, c, "current", asJSON, func(out io.Writer, breakers []breaker) error {
			noteInstance(cmd.ErrOrStderr(), breakers)
			return printBreakers(out, breakers)
		})
	}
	return cmd
}

func list[T any](cmd *cobra.Command, c *client, endpoint string, asJSON bool, printTable func(io.Writer, T) error) error {
	answer, raw, err := ask[T](cmd.Context(), c, http.MethodGet, endpoint, nil)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd.OutOrStdout(), raw)
	}
	return printTable(cmd.OutOrStdout(), answer)
}

// noteInstance says which instance of a fleet answered, since a load balancer may pick any.
func noteInstance(log io.Writer, breakers []breaker) {
	if len(breakers) > 0 && breakers[0].Instance != "" {
		fmt.Fprintf(log, "This is only the instance %s. Use list --fleet to see them all.\n", cell(breakers[0].Instance))
	}
}

func printBreakers(out io.Writer, breakers []breaker) error {
	if len(breakers) == 0 {
		_, err := fmt.Fprintln(out, "No breaker has been used yet.")
		return err
	}
	summaries, byID := make([]*ops.Summary, len(breakers)), map[string]*breaker{}
	for i := range breakers {
		summaries[i], byID[breakers[i].ID] = breakers[i].summary(), &breakers[i]
	}
	rankIfNeeded(summaries)
	slices.SortFunc(summaries, func(a, b *ops.Summary) int { return a.Rank - b.Rank })
	table := newTable(out, "ID", "STATE", "FOR", "CALLS/S", "SUCCEEDED", "FAILED", "P99", "WHY")
	for _, s := range summaries {
		b := byID[s.ID]
		table.row(b.ID, stateText(b.State, b.Force, s.Health), lasted(s), rate(b.ThroughputOneMinute), b.TotalSuccessCount, b.TotalFailureCount,
			latency(b.LatencyMicros.Percentile99th), why(s))
	}
	return table.Flush()
}

func seconds(d time.Duration) string { return d.Truncate(time.Second).String() }

func rate(perSecond float64) string { return fmt.Sprintf("%.1f", perSecond) }

func latency(micros float64) string {
	if micros == 0 {
		return "-"
	}
	d, unit := time.Duration(micros*1000), time.Nanosecond
	for d/unit >= 1000 { // three digits
		unit *= 10
	}
	return d.Round(unit).String()
}

type table struct{ *tabwriter.Writer }

func newTable(out io.Writer, headings ...any) table {
	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	t.row(headings...)
	return t
}

func (t table) row(values ...any) {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = cell(fmt.Sprint(value))
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}
