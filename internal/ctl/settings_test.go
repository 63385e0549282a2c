package ctl_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/ctl"
)

func runOnFiles(t *testing.T, command string) (status int, stdout, stderr string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"app.conf":   "slow = 1500ms\ncircuit-breaker.a {\n call-timeout = ${slow}\n failure-rate = 25%, pool = db }\nbreaker-panel.pools.db.max-concurrent-calls = 4",
		"local.yml":  "circuit-breaker.a.window: 500",
		"wrong.conf": "circuit-breaker.a.max-failure = 1\ncircuit-breaker.a.window = soon\nx = ${nowhere}",
		"plain.conf": "a = [1], a += \"<b>\", big = 9007199254740993",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out, errOut strings.Builder
	return ctl.Run(t.Context(), strings.Fields(command), &out, &errOut), out.String(), errOut.String()
}

func TestCommandsOnFiles(t *testing.T) {
	for _, c := range []struct {
		command        string
		status         int
		stdout, stderr string
	}{
		{"check app.conf", 0, "ok (ids configured: 1)", ""},
		{"check app.conf local.yml", 0, "local.yml:1: warning: circuit-breaker.a.window: has no unit", ""},
		{"check --strict app.conf local.yml", 1, "warning", "failed"},
		{"check wrong.conf", 1, "", "wrong.conf:1: circuit-breaker.a.max-failure: unknown key; did you mean max-failures?\nwrong.conf:2: "},
		{"check absent.conf", 1, "", "absent.conf: "},
		{"check", 1, "", "requires at least 1"},
		{"resolve plain.conf", 0, `"big": 9007199254740993`, ""},
		{"resolve app.conf local.yml", 0, `"call-timeout": "1500ms"`, ""},
		{"resolve wrong.conf", 1, "", "wrong.conf:3: "},
		{"explain a app.conf", 0, "call-timeout              1.5s       app.conf:3", ""},
		{"explain b app.conf", 0, `No file names "b"`, ""},
		{"explain --server a app.conf", 0, "ignore     server middleware", ""},
		{"explain app.conf", 1, "", "app.conf is a file"},
		{"explain a wrong.conf", 1, "", "wrong.conf:1: "},
		{"chek", 1, "", "unknown command"},
	} {
		status, stdout, stderr := runOnFiles(t, c.command)
		if status != c.status || !strings.Contains(stdout, c.stdout) || !strings.HasPrefix(stderr, c.stderr) ||
			(stdout == "") != (c.stdout == "") || (stderr == "") != (c.stderr == "") {
			t.Errorf("%s: status %d\nstdout: %s\nstderr: %s", c.command, status, stdout, stderr)
		}
	}
}

func TestExplainAsJSON(t *testing.T) {
	type setting struct {
		Value  any
		Source string
	}
	_, stdout, _ := runOnFiles(t, "explain --json a app.conf local.yml")
	var got map[string]setting
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]setting{
		"call-timeout":         {"1.5s", "app.conf:3"},
		"window":               {"500ms", "local.yml:1"},
		"failure-rate":         {25.0, "app.conf:4"},
		"max-concurrent-calls": {4.0, "app.conf:5"},
		"batch-size":           {"off", "standard preset"},
		"enabled":              {true, "standard preset"},
		"ignored-errors":       {[]any{}, "standard preset"},
	} {
		if !reflect.DeepEqual(got[key], want) {
			t.Errorf("%s = %v, want %v", key, got[key], want)
		}
	}
}
