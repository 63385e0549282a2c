package ctl

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/conf"
)

func explainCommand() *cobra.Command {
	var asJSON, server, backend bool
	cmd := &cobra.Command{
		Use:   "explain ID [FILE...]",
		Short: "Print each setting in force for a breaker, and where it comes from",
		Long: `Print each setting in force for a breaker, and where it comes from. Later files
win, and variables such as BREAKERPANEL_USERS_MAX_FAILURES win over them all.
Settings that a program gives in code cannot be seen from here.`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, files := args[0], args[1:]
			if info, err := os.Stat(id); len(files) == 0 && err == nil && info.Mode().IsRegular() && strings.Contains(id, ".") {
				return fmt.Errorf("%s is a file, but the id comes first\nusage: %s", id, cmd.UseLine())
			}
			cfg, err := conf.Load(files...)
			if err != nil {
				return err
			}
			if server {
				cfg = cfg.ForServers()
			} else if backend {
				cfg = cfg.ForBackends()
			}
			if asJSON {
				return printExplanationsAsJSON(cmd.OutOrStdout(), cfg.Explain(id))
			}
			for _, w := range cfg.Warnings() {
				printWarning(cmd.ErrOrStderr(), w)
			}
			if id != "default" && !cfg.Configured(id) {
				fmt.Fprintf(cmd.OutOrStdout(), "No file names %q; this is what it inherits.\n\n", id)
			}
			return printExplanations(cmd.OutOrStdout(), cfg.Explain(id))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&server, "server", false, "show the settings as server middleware gets them")
	cmd.Flags().BoolVar(&backend, "backend", false, "show the settings as a balancer's backend, ID/HOST:PORT, gets them")
	cmd.MarkFlagsMutuallyExclusive("server", "backend")
	return cmd
}

func printExplanationsAsJSON(out io.Writer, explanations []conf.Explanation) error {
	type setting struct {
		Value  any    `json:"value"`
		Source string `json:"source"`
		Note   string `json:"note,omitempty"`
	}
	settings := map[string]setting{}
	for _, e := range explanations {
		settings[e.Key] = setting{e.Value, e.Source, e.Note}
	}
	return printJSON(out, settings)
}

func printExplanations(out io.Writer, explanations []conf.Explanation) error {
	// The widths are fixed so that one long list does not push every source aside.
	const row = "%-24s  %-9s  %s\n"
	table := bufio.NewWriter(out)
	fmt.Fprintf(table, row, "KEY", "VALUE", "SOURCE")
	for _, e := range explanations {
		source := e.Source
		if e.Note != "" {
			source += " (" + e.Note + ")"
		}
		fmt.Fprintf(table, row, e.Key, cell(e.Text), cell(source))
	}
	return table.Flush()
}

// cell quotes text that would break a table or steer the terminal, or that has
// characters which cannot be seen, such as a space at its end.
func cell(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) || strings.TrimSpace(text) != text {
		return strconv.Quote(text)
	}
	return text
}
