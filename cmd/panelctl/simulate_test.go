package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// simulate starts a test of its own to get virtual time, so it is run as a program.
func TestSimulate(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, ".").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	const settings = `circuit-breaker {
		"<b>" { max-failures = 3, call-timeout = 1s, exception-whitelist = [OnlyInCode] }
		patient.call-timeout = off }`
	if err := os.WriteFile(filepath.Join(dir, "app.conf"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(args string) (stdout, stderr string, err error) {
		var out, errOut strings.Builder
		cmd := exec.Command(filepath.Join(dir, "panelctl"), strings.Fields("simulate "+args)...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errOut
		err = cmd.Run()
		return out.String(), errOut.String(), err
	}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`[{"id": "db", "throughputOneMinute": 42, "latencyMicros": {"median": 7000}}]`))
	}))
	defer service.Close()

	t.Run("scores repeat with their seed", func(t *testing.T) {
		const args = "app.conf --id <b> --scenario overload --json --html page.html --seed "
		first, progress, err := run(args + "7")
		var report struct {
			Mean struct{ Yours, Adaptive, NoBreaker struct{ Lost float64 } }
		}
		if err != nil || json.Unmarshal([]byte(first), &report) != nil || !strings.Contains(progress, "1 of 1") {
			t.Fatal(err, first, progress)
		}
		if m := report.Mean; m.Adaptive.Lost > 3 || m.Yours.Lost < 10 || m.NoBreaker.Lost < 30 {
			t.Errorf("the scores are %+v", m)
		}
		again, _, _ := run(args + "7")
		other, _, _ := run(args + "8")
		if again != first || other == strings.Replace(first, `"seed": 7`, `"seed": 8`, 1) {
			t.Errorf("the same seed gave\n%s\nand another\n%s\nafter\n%s", again, other, first)
		}
		page, _ := os.ReadFile(filepath.Join(dir, "page.html"))
		if !strings.Contains(string(page), "&lt;b&gt;") || strings.Count(string(page), "<svg") != 2 {
			t.Errorf("the page is\n%s", page)
		}
	})
	t.Run("hedging and priorities", func(t *testing.T) {
		if err := os.WriteFile(filepath.Join(dir, "hedged.conf"), []byte("circuit-breaker.default.hedge-budget = 5%"), 0o600); err != nil {
			t.Fatal(err)
		}
		type figures struct{ P99Millis, Load, Futile, CriticalServed float64 }
		figuresOf := func(scenario string) (yours, noBreaker figures) {
			out, _, err := run("hedged.conf --rate 60 --latency 200ms --json --scenario " + scenario)
			var report struct {
				Scenarios []struct{ Yours, NoBreaker figures }
			}
			if err != nil || json.Unmarshal([]byte(out), &report) != nil {
				t.Fatal(err, out)
			}
			return report.Scenarios[0].Yours, report.Scenarios[0].NoBreaker
		}
		if yours, none := figuresOf("slow-tail"); yours.P99Millis > none.P99Millis/4 || yours.Load <= 100 || yours.Load > 105 || yours.Futile > none.Futile {
			t.Errorf("hedging gives %+v, against %+v", yours, none)
		}
		if yours, none := figuresOf("priorities"); yours.CriticalServed < 99 || none.CriticalServed > 90 {
			t.Errorf("priorities give %+v, against %+v", yours, none)
		}
	})
	t.Run("balancing", func(t *testing.T) {
		out, _, err := run("--backends 3 --rate 20 --scenario flaky --json")
		var report struct {
			Scenarios []struct{ Balanced, RoundRobin struct{ Lost float64 } }
		}
		if err != nil || json.Unmarshal([]byte(out), &report) != nil || report.Scenarios[0].Balanced.Lost > 2 || report.Scenarios[0].RoundRobin.Lost < 7 {
			t.Fatal(err, out)
		}
		if _, why, err := run("--backends 1"); err == nil || !strings.Contains(why, "--backends must be from 2") {
			t.Error(err, why)
		}
	})
	for args, want := range map[string]string{
		"--rate 2":                                        "mean futile",
		"app.conf --id patient --scenario hung":           "timeout 10s",
		"--scenario dead --id db --url " + service.URL:    "latency 7ms, 42 requests a second",
		"--scenario dead --id other --url " + service.URL: `error: the service has no recent calls through "other"`,
		"--url " + service.URL:                            "error: --url needs --id",
		"--scenario dad":                                  `error: there is no scenario "dad"; there are healthy,`,
		"--latency 0":                                     "error: --latency must be from",
		"--latency 1h":                                    "error: --latency must be from",
		"app.conf --id <b> --latency 2s":                  "error: --latency 2s is not below the timeout",
		"--rate -1":                                       "error: --rate must be at least",
		"--rate NaN":                                      "error: --rate must be at least",
		"--rate Inf":                                      "error: a rate of +Inf makes over",
		"--rate 9000 --scenario dead":                     "error: a rate of 9000 and a timeout of 10s",
		"--rate 1000 --scenario overload-hour":            "error: a rate of 1000 makes over",
		"--html " + filepath.Join("absent", "page.html"):  "error: open absent",
	} {
		got, stderr, err := run(args)
		if err != nil {
			got = "error: " + stderr
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
