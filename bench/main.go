// Command bench runs the benchmarks of this folder and prints, for each case,
// how many times faster breakerpanel is than the fastest peer.
//
//	go run . [-bench REGEXP] [-rounds N] [-time D] [-raw FILE]
//
// Benchmarks are named Job/scene/impl=NAME. Each round runs all of them, so a
// slow spell of the machine hits every contender; benchstat takes the medians.
package main

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	ours = "breakerpanel"
	// bare is the same work with no breaker. Where a case has it, its time is
	// taken off the others', so that the ratio is one of what each adds.
	bare = "bare"
)

func main() {
	log.SetFlags(0)
	pattern := flag.String("bench", ".", "run only the benchmarks that match")
	rounds := flag.Int("rounds", 6, "how often to run each")
	duration := flag.String("time", "200ms", "how long each run lasts")
	raw := flag.String("raw", "", "also keep the raw results in this file")
	flag.Parse()
	if err := run(*pattern, *rounds, *duration, *raw); err != nil {
		log.Fatal(err)
	}
}

func run(pattern string, rounds int, duration, raw string) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if raw == "" {
		raw = filepath.Join(dir, "results.txt")
	}
	binary := filepath.Join(dir, "bench.test")
	if _, err := output("go", "test", "-c", "-o", binary); err != nil {
		return err
	}
	var results []byte
	for round := range rounds {
		log.Printf("round %d of %d", round+1, rounds)
		out, err := output(binary, "-test.run=^$", "-test.short", "-test.benchmem", "-test.bench="+pattern, "-test.benchtime="+duration)
		if err != nil {
			return err
		}
		results = append(results, out...)
	}
	if err := os.WriteFile(raw, results, 0o600); err != nil {
		return err
	}
	summary, err := output("go", "tool", "benchstat", "-format=csv", "-col=/impl", "-row=.fullname", raw)
	if err != nil {
		return err
	}
	cases, err := parse(summary)
	if err != nil {
		return err
	}
	printTable(os.Stdout, cases)
	return nil
}

func output(name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}

type benchCase struct {
	name    string
	seconds map[string]float64 // by contender
	allocs  float64            // ours
}

// parse reads benchstat's tables. Each has a row of contenders, a row of units,
// and then a row for each case.
func parse(summary []byte) ([]*benchCase, error) {
	reader := csv.NewReader(bytes.NewReader(summary))
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	var (
		cases        []*benchCase
		names, units []string
	)
	for _, row := range rows {
		if row[0] == "" {
			names, units = units, row
		}
		if row[0] == "" || row[0] == "geomean" || len(row) == 1 {
			continue
		}
		i := slices.IndexFunc(cases, func(c *benchCase) bool { return c.name == row[0] })
		if i < 0 {
			i, cases = len(cases), append(cases, &benchCase{name: row[0], seconds: map[string]float64{}})
		}
		for column, cell := range row {
			value, err := strconv.ParseFloat(cell, 64)
			switch {
			case err != nil: // not a measurement
			case units[column] == "sec/op":
				cases[i].seconds[names[column]] = value
			case units[column] == "allocs/op" && names[column] == ours:
				cases[i].allocs = value
			}
		}
	}
	return cases, nil
}

func printTable(w io.Writer, cases []*benchCase) {
	fmt.Fprintln(w, "| Case | breakerpanel | Allocations | Fastest peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|")
	for _, c := range cases {
		own, ok := c.seconds[ours]
		if !ok {
			continue
		}
		base, peer := c.seconds[bare], ""
		for name, seconds := range c.seconds {
			if name != ours && name != bare && (peer == "" || seconds < c.seconds[peer]) {
				peer = name
			}
		}
		name, _, _ := strings.Cut(c.name, "/impl=")
		if i := strings.LastIndex(name, "-"); i >= 0 && strings.Trim(name[i+1:], "0123456789") == "" {
			name = name[:i] // go test's suffix for GOMAXPROCS
		}
		if base > 0 {
			name += " (added)"
		}
		versus := "| | |"
		if peer != "" {
			versus = fmt.Sprintf("%s | %s | %s |", peer, span(c.seconds[peer]-base), ratio((c.seconds[peer]-base)/(own-base)))
		}
		fmt.Fprintf(w, "| %s | %s | %.0f | %s\n", name, span(own-base), c.allocs, versus)
	}
}

func ratio(r float64) string {
	if r < .1 {
		return fmt.Sprintf("%.2fx", r)
	}
	return fmt.Sprintf("%.1fx", r)
}

func span(seconds float64) string {
	switch {
	case seconds < 1e-8:
		return fmt.Sprintf("%.1f ns", seconds*1e9)
	case seconds < 1e-5:
		return fmt.Sprintf("%.0f ns", seconds*1e9)
	case seconds < 1e-3:
		return fmt.Sprintf("%.0f µs", seconds*1e6)
	}
	return fmt.Sprintf("%.1f ms", seconds*1e3)
}
