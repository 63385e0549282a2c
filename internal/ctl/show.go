package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// detail is what panelctl reads of the answer to GET breaker.
type detail struct {
	breaker
	hour
	Instances []fleetInstance
}

// closeup is what panelctl reads of the answer to GET closeup, whose hour is summed over a fleet.
type closeup struct {
	hour
	Trusted   bool
	Breaker   ops.Summary
	Spread    string
	Instances []fleetInstance
	// Covers names the instances whose hours are in the sum.
	Covers []string
}

const textsNeedToken = "whose texts need the service's token in " + tokenVariable

func showCommand() *cobra.Command {
	const short = "Show a breaker's last hour: its incidents, errors, calls and transitions"
	var (
		asJSON   bool
		instance string
	)
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: short,
		Long:  short + ".\nIn a fleet, it is summed over the instances.\nThe texts of errors need the token, which is read from " + tokenVariable + ".",
		Args:  withUsage(cobra.ExactArgs(1)),
	}
	c := newClient(cmd)
	cmd.ValidArgsFunction = c.completeID
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the JSON of the instance that answers")
	cmd.Flags().StringVar(&instance, "instance", "", "the only instance to show, as list --fleet names it")
	_ = cmd.RegisterFlagCompletionFunc("instance", cobra.NoFileCompletions)
	cmd.MarkFlagsMutuallyExclusive("json", "instance")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query := url.Values{"id": {idtext.Encode(idtext.Decode(args[0]))}}
		return list(cmd, c, "breaker?"+query.Encode(), asJSON, func(out io.Writer, d detail) error {
			if d.Instances == nil {
				return printDetail(out, d, instance)
			}
			query.Set("instance", instance)
			sum, _, err := ask[closeup](cmd.Context(), c, http.MethodGet, "closeup?"+query.Encode(), nil)
			if err != nil {
				return err
			} else if sum.Instances == nil { // The fleet cannot be reached.
				return printDetail(out, d, instance)
			}
			return printCloseup(out, sum, instance)
		})
	}
	return cmd
}

// printDetail prints the breaker of a service that is in no fleet, or cannot reach it.
func printDetail(out io.Writer, d detail, instance string) error {
	switch {
	case d.ID == "":
		return errors.New("only other instances have this breaker, and the fleet cannot be reached")
	case instance != "" && instance != d.Instance:
		return fmt.Errorf("the instance %q is unknown or out of reach here", instance)
	case instance == "" && d.Instance != "":
		fmt.Fprintf(out, "The fleet cannot be reached, so this is only the instance %s.\n\n", cell(d.Instance))
	}
	d.Time = d.Timestamp
	return cmp.Or(printBreakers(out, []breaker{d.breaker}), d.print(out, textsNeedToken))
}

func printCloseup(out io.Writer, c closeup, instance string) error {
	var lacking []string
	for _, i := range c.Instances {
		if !slices.Contains(c.Covers, i.Name) {
			lacking = append(lacking, i.Name)
		}
	}
	if err := printSums(out, []fleetBreaker{{Summary: c.Breaker, Spread: c.Spread, Instances: c.Instances, narrowed: instance != ""}}); err != nil {
		return err
	}
	if lacking != nil {
		fmt.Fprintf(out, "\nThe last hour lacks %s.\n", cell(strings.Join(lacking, ", ")))
	}
	switch {
	case len(c.Covers) == 0:
		return nil
	case c.Trusted:
		return c.print(out, "whose texts only their own instance has; give --url its address")
	}
	return c.print(out, textsNeedToken)
}
