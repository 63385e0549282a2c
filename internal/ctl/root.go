// Package ctl holds the commands of panelctl, a file each.
package ctl

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Run runs panelctl with the given arguments, and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "panelctl",
		Short: "Check circuit breaker settings, and watch and control a running service",
		// Errors are printed bare, so that each line begins with its file and line.
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(resolveCommand(), checkCommand(), explainCommand(), simulateCommand(), listCommand(), showCommand(), watchCommand())
	root.AddCommand(controlCommands()...)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return 0
}

// withUsage makes an error about the arguments show what they should be.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
