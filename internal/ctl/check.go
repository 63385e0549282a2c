package ctl

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/conf"
)

func checkCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Report errors in the settings, and warn of unwise ones",
		Long: `Report errors in the settings, and warn of unwise ones. The files are loaded
together, with the BREAKERPANEL_ variables, and later ones win. Names of errors
are not checked: only the program that registers them knows them.`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, files []string) error {
			cfg, err := conf.Load(files...)
			if err != nil {
				return err
			}
			warnings := cfg.Warnings()
			for _, w := range warnings {
				printWarning(cmd.OutOrStdout(), w)
			}
			if strict && len(warnings) > 0 {
				return errors.New("failed: --strict allows no warnings")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "ok (ids configured: %d)\n", len(cfg.IDs()))
			return err
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func printWarning(out io.Writer, w *conf.Problem) {
	w.Source += ": warning"
	fmt.Fprintln(out, w)
}
