package ctl

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/sim"
	"github.com/breakerpanel/breakerpanel/panel"
)

// The limits keep a simulation to a minute or two, and to a few hundred megabytes.
const (
	shortestLatency, longestLatency = 100 * time.Microsecond, 5 * time.Second
	lowestRate                      = 0.5
	mostRequests, mostWaiting       = 4_000_000, 50_000
)

type simulation struct {
	id, scenario, html string
	latency            time.Duration
	rate               float64
	seed               uint64
	backends           int
	asJSON             bool
}

func simulateCommand() *cobra.Command {
	var s simulation
	cmd := &cobra.Command{
		Use:   "simulate [FILE...]",
		Short: "Show what a breaker's settings would lose in simulated outages",
		Long: `Run a real breaker through simulated outages in virtual time, and print what your
settings would lose beside the adaptive preset and beside no breaker. All three
have your call-timeout. With no files, your settings are the defaults.`,
	}
	service, flags := new(client), cmd.Flags()
	flags.StringVar(&s.id, "id", "default", "the breaker whose settings to try")
	flags.DurationVar(&s.latency, "latency", 20*time.Millisecond, "the dependency's median latency in good health")
	flags.Float64Var(&s.rate, "rate", 100, "the usual requests a second")
	flags.StringVar(&service.url, "url", "", "take latency and rate from the breaker --id of the admin handler at this address")
	flags.StringVar(&s.scenario, "scenario", "", "run only this scenario")
	flags.Uint64Var(&s.seed, "seed", 1, "the same seed gives the same requests")
	flags.BoolVar(&s.asJSON, "json", false, "print JSON")
	flags.StringVar(&s.html, "html", "", "also write a page of plots over time to this file")
	flags.IntVar(&s.backends, "backends", 0, "instead, balance over this many backends, of which one is sick")
	cmd.MarkFlagsMutuallyExclusive("backends", "html")
	_ = cmd.RegisterFlagCompletionFunc("scenario", cobra.FixedCompletions(namesOf(sim.Scenarios()), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		cfg, err := conf.Load(files...)
		if err != nil {
			return err
		}
		if service.url != "" {
			if err := s.measure(cmd, service); err != nil {
				return err
			}
		}
		return s.run(cmd, cfg)
	}
	return cmd
}

// measure takes from a running breaker what the flags do not give.
func (s *simulation) measure(cmd *cobra.Command, service *client) error {
	breakers, _, err := ask[[]breaker](cmd.Context(), service, http.MethodGet, "current", nil)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(breakers, func(b breaker) bool { return b.ID == s.id })
	switch {
	case !cmd.Flags().Changed("id"):
		return errors.New("--url needs --id; panelctl list shows the service's breakers")
	case i < 0 || breakers[i].LatencyMicros.Median == 0:
		return fmt.Errorf("the service has no recent calls through %q to take a latency from", s.id)
	}
	if !cmd.Flags().Changed("latency") {
		s.latency = max(time.Duration(breakers[i].LatencyMicros.Median)*time.Microsecond, shortestLatency)
	}
	if !cmd.Flags().Changed("rate") {
		s.rate = max(breakers[i].ThroughputOneMinute, lowestRate)
	}
	return nil
}

func namesOf(scenarios []sim.Scenario) (names []string) {
	for _, s := range scenarios {
		names = append(names, s.Name)
	}
	return names
}

// plan returns the scenarios to run, or says why they cannot be.
func (s *simulation) plan(all []sim.Scenario, shape sim.Shape) ([]sim.Scenario, error) {
	scenarios := slices.DeleteFunc(slices.Clone(all), func(other sim.Scenario) bool {
		return s.scenario == "" && other.OnRequest || s.scenario != "" && !strings.EqualFold(other.Name, s.scenario)
	})
	var requests float64
	for i := range scenarios {
		requests += scenarios[i].Requests(shape)
	}
	switch waiting := shape.Rate * min(shape.Timeout, time.Minute).Seconds(); {
	case len(scenarios) == 0:
		return nil, fmt.Errorf("there is no scenario %q; there are %s", s.scenario, strings.Join(namesOf(all), ", "))
	case shape.Median < shortestLatency || shape.Median > longestLatency:
		return nil, fmt.Errorf("--latency must be from %v to %v, not %v", shortestLatency, longestLatency, shape.Median)
	case shape.Median >= shape.Timeout:
		return nil, fmt.Errorf("--latency %v is not below the timeout of %v, so most calls would fail in good health", shape.Median, shape.Timeout)
	case !(shape.Rate >= lowestRate):
		return nil, fmt.Errorf("--rate must be at least %v, not %v", lowestRate, shape.Rate)
	case requests > mostRequests:
		return nil, fmt.Errorf("a rate of %.4g makes over %d requests; lower --rate, or pick one short --scenario", shape.Rate, mostRequests)
	case waiting > mostWaiting:
		return nil, fmt.Errorf("a rate of %.4g and a timeout of %v leave over %d calls waiting; lower --rate", shape.Rate, shape.Timeout, mostWaiting)
	}
	return scenarios, nil
}

func (s *simulation) run(cmd *cobra.Command, cfg *conf.Config) error {
	settings := cfg.Settings(s.id)
	shape := sim.Shape{Median: s.latency, Rate: s.rate, Timeout: min(settings.CallTimeout, time.Hour)}
	if shape.Timeout <= 0 {
		shape.Timeout = conf.AutoTimeout
	}
	all, balancing := sim.Scenarios(), cmd.Flags().Changed("backends")
	if balancing {
		all = sim.Sicknesses()
	}
	scenarios, err := s.plan(all, shape)
	if err != nil {
		return err
	}
	if s.id != "default" && !cfg.Configured(s.id) {
		fmt.Fprintf(cmd.ErrOrStderr(), "No file names %q; this is what it inherits.\n", s.id)
	} else if ids := cfg.IDs(); s.id == "default" && len(ids) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "These are the settings of default. For those of %q, add --id.\n", ids[0])
	}
	if balancing {
		return s.balance(cmd, cfg, scenarios, shape)
	}
	page := io.Discard
	if s.html != "" { // It is made first, so that a wrong path shows before the wait.
		file, err := os.Create(s.html)
		if err != nil {
			return err
		}
		defer file.Close()
		page = file
	}
	contenders := []sim.Contender{sim.Panel("your settings", cfg, s.id, unknownErrors(cfg)...), sim.Adaptive(settings.CallTimeout), sim.TimeoutOnly}
	rows, err := sim.Compare(cmd.Context(), testHandle(), scenarios, shape, s.seed, contenders, progress(cmd.ErrOrStderr(), len(scenarios)))
	if err != nil {
		return err
	}
	r := report{ID: s.id, Preset: settings.Preset, Shape: shape, Seed: s.seed, Contenders: contenders, Rows: rows}
	if s.asJSON {
		return errors.Join(printJSON(cmd.OutOrStdout(), r.forJSON()), r.writePage(page))
	}
	return errors.Join(r.print(cmd.OutOrStdout()), r.writePage(page))
}

// unknownErrors registers the names that a program gives in code. The simulated
// dependency has no such errors.
func unknownErrors(cfg *conf.Config) (options []panel.Option) {
	for _, e := range cfg.ErrorNames() {
		builtIn := func(prefix string) bool { return strings.HasPrefix(e.Name, prefix) }
		if !slices.ContainsFunc([]string{"http.", "context.", "com.lightbend.lagom."}, builtIn) {
			options = append(options, panel.WithError(e.Name, errors.New(e.Name)))
		}
	}
	return options
}

func progress(out io.Writer, total int) func() {
	var (
		mu   sync.Mutex // protects done and out
		done int
	)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		if fmt.Fprintf(out, "\rSimulated %d of %d scenarios", done, total); done == total {
			fmt.Fprintln(out)
		}
	}
}

// testHandle returns the *testing.T without which testing/synctest gives no
// virtual time. It comes from a test that never ends, so nothing is printed.
var testHandle = sync.OnceValue(func() *testing.T {
	handle := make(chan *testing.T)
	_ = flag.CommandLine.Parse(nil) // or package testing would read panelctl's arguments
	go testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{
		Name: "simulate", F: func(t *testing.T) { handle <- t; select {} },
	}}, nil, nil)
	return <-handle
})
