package monitoring_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAlertsOverTime(t *testing.T) {
	if out, err := exec.Command(program(t, "promtool"), "test", "rules", "testdata/alerts_test.yml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestQueriesOnARealService(t *testing.T) {
	program(t, "prometheus")
	jobs := []string{"collector", "handler"}
	p := startPrometheus(t, startService(t), jobs...)
	for _, job := range jobs {
		eventually(t, func() error { return checkAlerts(p, job) })
		eventually(t, func() error { return checkDashboard(p, job) })
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// breakersOf names the breakers of a job for which a query has a result.
func breakersOf(p prometheusServer, job, expr string) (string, error) {
	samples, err := p.query(expr)
	var ids []string
	for _, s := range samples {
		if s.Metric["job"] == job {
			ids = append(ids, s.Metric["breaker"])
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " "), err
}

func checkAlerts(p prometheusServer, job string) error {
	loaded, err := ask[struct {
		Groups []struct {
			Rules []struct{ Name, Query string }
		}
	}](p, "rules", nil)
	if err != nil || len(loaded.Groups) == 0 {
		return errors.Join(errors.New("no rules are loaded"), err)
	}
	want := map[string]string{
		"CircuitNotClosed": "down", "CircuitFlapping": "flapping", "DependencyFailing": "failing shadow",
		"CallsShed": "full metered", "FallbacksFailing": "down", "ForceLeftOn": "forced",
	}
	idle, err := breakersOf(p, job, `breakerpanel_state{breaker="idle-open",state="open"} == 1 or breakerpanel_state{breaker="idle-half-open",state="half-open"} == 1`)
	problems := []error{err, equal("idle circuits", idle, "idle-half-open idle-open"), equal("rules", len(loaded.Groups[0].Rules), len(want))}
	for _, rule := range loaded.Groups[0].Rules {
		// The service has not run for as long as a rule looks back.
		got, err := breakersOf(p, job, strings.ReplaceAll(rule.Query, "offset 1m30s", "offset 1s"))
		problems = append(problems, err, equal(rule.Name, got, want[rule.Name]))
	}
	return errors.Join(problems...)
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

// checkDashboard demands values for every variable, and a line above 0 for every query.
func checkDashboard(p prometheusServer, job string) error {
	var d dashboard
	problems := []error{json.Unmarshal(must(os.ReadFile(shipped+"grafana.json")), &d)}
	expand := strings.NewReplacer("$job", job, "$instance", ".*", "$breaker", ".*", "$__rate_interval", "1m", "$__range", "1h").Replace
	for _, v := range d.Templating.List {
		if v.Type == "query" {
			parts := labelValues.FindStringSubmatch(expand(v.Query))
			values, err := ask[[]string](p, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}})
			problems = append(problems, err, equal(v.Name+" has values", len(values) > 0, true))
		}
	}
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			samples, err := p.query(expand(target.Expr))
			drawn := slices.ContainsFunc(samples, func(s sample) bool {
				label := legendLabel.FindStringSubmatch(target.LegendFormat)
				return must(strconv.ParseFloat(s.Value[1].(string), 64)) > 0 && (label == nil || s.Metric[label[1]] != "")
			})
			problems = append(problems, err, equal(panel.Title+" draws "+target.Expr, drawn, true))
			if panel.Title == "State" {
				states := map[string]any{}
				for _, s := range samples {
					states[s.Metric["breaker"]] = s.Value[1]
				}
				delete(states, "flapping") // A scrape may or may not have caught it open.
				problems = append(problems, equal("states", fmt.Sprint(states), "map[down:2 forced:2 idle-half-open:1 idle-open:2 shadow:2]"))
			}
		}
	}
	return errors.Join(problems...)
}
