package ctl

import (
	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/conf"
)

func resolveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resolve FILE...",
		Short: "Print whole files as JSON, with includes and substitutions resolved",
		Long: `Print whole files as JSON, with includes and substitutions resolved.
Later files win. Nothing is left out, passwords included.`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, files []string) error {
			tree, err := conf.Resolve(files...)
			if err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), tree)
		},
	}
}
