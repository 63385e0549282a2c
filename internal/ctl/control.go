package ctl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

func controlCommands() []*cobra.Command {
	return []*cobra.Command{
		controlCommand("trip", "Open a circuit, which then recovers as usual"),
		controlCommand("reset", "Close a circuit and forget its recent failures"),
		controlCommand("force-open", "Reject every call until the breaker is released"),
		controlCommand("force-closed", "Reject no call until the breaker is released"),
		controlCommand("release", "Lift a force"),
	}
}

func controlCommand(action, short string) *cobra.Command {
	var scope, instance string
	cmd := &cobra.Command{
		Use:   action + " ID",
		Short: short,
		Long:  short + ".\nThe token is read from " + tokenVariable + ".",
		Args:  withUsage(cobra.ExactArgs(1)),
	}
	c := newClient(cmd)
	cmd.ValidArgsFunction = c.completeID
	cmd.Flags().StringVar(&scope, "scope", "", "fleet or instance (default: the fleet, if the service is in one)")
	_ = cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions([]string{"fleet", "instance"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().StringVar(&instance, "instance", "", "the only instance to act on, as list --fleet names it")
	_ = cmd.RegisterFlagCompletionFunc("instance", cobra.NoFileCompletions)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The id may be raw bytes, or quoted as list shows such an id.
		id := idtext.Encode(idtext.Decode(args[0]))
		order, err := json.Marshal(struct {
			ID       string `json:"id"`
			Action   string `json:"action"`
			Scope    string `json:"scope"`
			Instance string `json:"instance,omitempty"` // which the first release refuses
		}{id, action, scope, instance})
		if err != nil {
			return err
		}
		r, _, err := ask[receipt](cmd.Context(), c, http.MethodPost, "control", order)
		if _, unsure := errors.AsType[unanswered](err); unsure {
			return fmt.Errorf("%s may or may not have been done: %w", action, err)
		} else if err != nil {
			return err
		} else if r.Action != action {
			return errors.New("the answer is not an admin handler's; is --url right?")
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", cell(id), cell(r.String()))
		return err
	}
	return cmd
}

// receipt is the answer to an order.
type receipt struct {
	Action, Scope, Instance, State, Holds string
	Force                                 panel.Force
	Silent                                []string
}

func (r receipt) String() string {
	where := cmp.Or(r.Instance, "this instance")
	switch {
	case len(r.Silent) > 0:
		where = "the fleet, but not on its silent instances (" + strings.Join(r.Silent, ", ") + ")"
	case r.Scope == "fleet":
		where = "the whole fleet"
	}
	if r.Holds != "" {
		return r.Action + " reached " + where + ", but " + r.Holds
	}
	if r.State != "" {
		where += "; now " + stateText(r.State, r.Force, "")
	}
	return r.Action + " done on " + where
}

func (c *client) completeID(cmd *cobra.Command, args []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second) // The shell is frozen meanwhile.
	defer cancel()
	breakers, _, _ := ask[[]breaker](ctx, c, http.MethodGet, "current", nil)
	for _, b := range breakers {
		// Bash's completion script expands what it is given, so ids that a shell
		// would take for code are not offered.
		if strings.HasPrefix(b.ID, typed) && cell(b.ID) == b.ID && !strings.ContainsAny(b.ID, "$`<>") {
			ids = append(ids, cobra.CompletionWithDesc(b.ID, cell(b.State)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
