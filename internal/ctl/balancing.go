package ctl

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/sim"
)

const mostBackends = 100

type spreadsInJSON struct {
	Name       string     `json:"name"`
	Balanced   sim.Spread `json:"balanced"`
	RoundRobin sim.Spread `json:"roundRobin"`
}

// balance is panelctl simulate --backends.
func (s *simulation) balance(cmd *cobra.Command, cfg *conf.Config, scenarios []sim.Scenario, shape sim.Shape) error {
	if s.backends < 2 || s.backends > mostBackends {
		return fmt.Errorf("--backends must be from 2 to %d, not %d", mostBackends, s.backends)
	}
	var rows []spreadsInJSON
	done := progress(cmd.ErrOrStderr(), len(scenarios))
	for _, scenario := range scenarios {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		run := func(b sim.Balancer) sim.Spread {
			return sim.RunBalancing(testHandle(), &scenario, s.backends, shape, s.seed, b)
		}
		rows = append(rows, spreadsInJSON{scenario.Name, run(sim.Balanced(cfg, s.id, unknownErrors(cfg)...)), run(sim.RoundRobin)})
		done()
	}
	out := cmd.OutOrStdout()
	if s.asJSON {
		return printJSON(out, map[string]any{
			"id": s.id, "backends": s.backends, "latency": shape.Median.String(), "timeout": shape.Timeout.String(),
			"rate": shape.Rate, "seed": s.seed, "scenarios": rows,
		})
	}
	r := report{ID: s.id, Preset: cfg.Settings(s.id).Preset, Shape: shape, Seed: s.seed}
	fmt.Fprintf(out, "%s\n\nOne backend of %d is sick for a minute. As shares of the requests:\n\n", r.Heading(), s.backends)
	table := newTable(out, "SCENARIO", "LOST", "ROUND ROBIN LOST", "SENT TO IT", "30 S AFTER", "WHAT HAPPENS TO IT")
	percent := func(share float64) string { return fmt.Sprintf("%5.1f%%", share) }
	for i, row := range rows {
		table.row(row.Name, percent(row.Balanced.Lost), percent(row.RoundRobin.Lost), percent(row.Balanced.Shares[0]),
			percent(row.Balanced.Recovered), scenarios[i].Description)
	}
	return table.Flush()
}
