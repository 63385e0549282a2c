package conf_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestOurKeysInEveryFormatAndCase(t *testing.T) {
	layouts := map[string]string{
		"a.yaml":       "%s:\n  userService:\n    %s: 3\n    %s: [io.EOF]\n%s:\n  %s: 5",
		"a.json":       `{"%s": {"userService": {` + "\n\n" + `"%s": 3, "%s": ["io.EOF"]}}, "%s": {"%s": 5}}`,
		"a.toml":       "# ours\n[%s.userService]\n%s = 3\n%s = [\n'io.EOF']\n[%s]\n%s = 5",
		"a.properties": "\n\n%[1]s.userService.%[2]s=3\n%[1]s.userService.%[3]s=io.EOF\n%[4]s.%[5]s=5",
		"a.conf":       "%s {\n userService {\n %s = 3, %s = [io.EOF] } }\n%s.%s = 5",
	}
	for _, words := range [][]any{
		{"circuit-breaker", "max-failures", "ignored-errors", "breaker-panel", "max-breakers"},
		{"circuitBreaker", "maxFailures", "ignoredErrors", "breakerPanel", "maxBreakers"},
		{"CircuitBreaker", "MaxFailures", "IgnoredErrors", "BreakerPanel", "MaxBreakers"},
		{"circuit_breaker", "max_failures", "ignored_errors", "breaker_panel", "max_breakers"},
	} {
		for name, layout := range layouts {
			cfg := mustLoad(t, name, fmt.Sprintf(layout, words...))
			expect(t, cfg, "userService: max-failures=3 ignored-errors=[io.EOF]", "userservice: max-failures=auto")
			if source := explained(t, cfg, "userService", "max-failures").Source; source != name+":3" || cfg.MaxBreakers() != 5 || cfg.Warnings() != nil {
				t.Errorf("%s, %s: source %s, max-breakers %d, warnings %v", name, words[0], source, cfg.MaxBreakers(), cfg.Warnings())
			}
		}
	}
	expect(t, mustLoad(t, "a.json", `{"CircuitBreaker": {"Default": {"MaxFailures": 2}}}`), "other: max-failures=2")
}

func TestTOML(t *testing.T) {
	cfg := mustLoad(t, "a.toml", `
started = 1979-05-27T07:32:00Z
[[servers]]
name = "a"
[servers.tls]
on = true
[[servers]]
name = "b"

[circuit-breaker]
default.window = "1000 calls"
inline = { max-failures = 1_000, fallback = false }
[circuit-breaker."f(int[]).x/y"]
exponential-backoff = 1.5
[circuit-breaker.named]
`)
	expect(t, cfg, "inline: max-failures=1000 fallback=off window=1000calls", "f(int[]).x/y: exponential-backoff=1.5")
	if !cfg.Configured("named") {
		t.Error("an empty table names its id")
	}
	tree, err := conf.Resolve("a.toml")
	if got, _ := tree.Get("servers").MarshalJSON(); err != nil || string(got) != `[{"name":"a","tls":{"on":"true"}},{"name":"b"}]` {
		t.Errorf("got %s, %v", got, err)
	}
	for text, want := range map[string]string{
		"[circuit-breaker.a]\ncall-timeout = 2s":                    "text needs quotes",
		"[circuit-breaker.a]\nb = [1,":                              "not valid TOML",
		"\n[[circuit-breaker.a]]\nmax-failures = 3":                 "found a list",
		"circuit-breaker.a.latency = true\n[circuit-breaker.a":      "not valid TOML",
		"circuit_breaker.a.pool = 'x'\ncircuit_breaker.a.pool = ''": "disagrees",
	} {
		_, err := loadFiles(t, "a.toml", text)
		expectError(t, err, "a.toml:2: ", want)
	}
}

func TestLoadFS(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "disk.conf", "circuit-breaker.a.fallback = off")
	fsys := fstest.MapFS{
		"etc/app.conf":  {Data: []byte("include \"../base\"\ninclude file(\"disk.conf\")\ninclude \"../../disk\"")},
		"base.conf":     {Data: []byte("circuit-breaker.a { max-failures = 1, latency = off }")},
		"etc/local.yml": {Data: []byte("circuit-breaker.a.max-failures: 2")},
		"loop.conf":     {Data: []byte(`include "loop.conf"`)},
	}
	cfg, err := conf.LoadFS(fsys, "etc/app.conf", "./etc/local.yml")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, cfg, "a: max-failures=2 latency=off fallback=on")
	if _, err := conf.LoadFS(fsys, "disk.conf"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	_, err = conf.LoadFS(fsys, "loop.conf")
	expectError(t, err, "loop.conf:1: ", "cycle")
	_, err = conf.LoadFS(nil)
	expectError(t, err, "conf: ")
}

func TestFromMap(t *testing.T) {
	cfg, err := conf.FromMap(map[string]any{
		"server": map[string]any{"started": time.Now(), "handler": func() {}, "tls": struct{ on bool }{}, "none": (*int)(nil)},
		"circuitbreaker": map[any]any{
			"users": map[string]any{"maxfailures": 3.0, "calltimeout": 2 * time.Second, "ignorederrors": []string{"io.EOF"}, "pool": nil},
			404:     map[string]string{"reset_timeout": "${UNSET_IN_TESTS:-4s}"},
		},
		"circuit-breaker.orders.max-failures": new(uint8(4)),
		"circuit-breaker.orders.force":        false,
		"breaker-panel.max-breakers":          2e6,
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, cfg, "users: max-failures=3 call-timeout=2s ignored-errors=[io.EOF]", "404: reset-timeout=4s", "orders: max-failures=4")
	if e := explained(t, cfg, "users", "max-failures"); e.Source != "map" || e.Path != "" || cfg.MaxBreakers() != 2e6 || cfg.Warnings() != nil {
		t.Errorf("got %+v, %d, %v", e, cfg.MaxBreakers(), cfg.Warnings())
	}
	_, err = conf.FromMap(map[string]any{"circuit-breaker.a.max-failure": 1})
	expectError(t, err, "map: circuit-breaker.a.max-failure: unknown key")

	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, []any{cycle}
	_, err = conf.FromMap(cycle)
	expectError(t, err, "map: ", "limit exceeded")
	if cfg, err := conf.FromMap(nil); err != nil || len(cfg.Warnings()) != 1 {
		t.Errorf("got %v, %v", cfg, err)
	}
}

func TestShellDefaultsAreForOurRootsOnly(t *testing.T) {
	t.Setenv("TEST_EMPTY", "")
	t.Setenv("TEST_SET", "4s")
	const keys = `"call-timeout": "${TEST_EMPTY:-2s}", "window": "${TEST_SET:-1m}", "reset-timeout": "${UNSET_IN_TESTS:-${TEST_SET}}"`
	for _, name := range []string{"a.yml", "a.json", "a.conf"} {
		expect(t, mustLoad(t, name, `{"circuit-breaker": {"a": {`+keys+`}}}`), "a: call-timeout=2s window=4s reset-timeout=4s")
	}
	expect(t, mustLoad(t, "a.properties", "hystrix.threadpool.a.maxQueueSize=${UNSET_IN_TESTS:-1}"), "a: max-queued-calls=0")
	_, err := loadFiles(t, "a.yml", "breaker-panel.fleet.token: ${TEST_EMPTY:?needed}")
	expectError(t, err, "a.yml:1: ", `"TEST_EMPTY" is not set`)
}

func TestOnlyALoneSeparatorSplitsProperties(t *testing.T) {
	for separator, want := range map[string]string{
		"#---": "1", "!--- ": "1", "# a\n\n#---\n\n# b": "1", "# a\n#---": "auto", "#---\n# b": "auto", "#---\n#---": "auto", "#----": "auto", " #---": "auto",
	} {
		expect(t, mustLoad(t, "a.properties", "circuit-breaker.a.max-failures=1\n"+separator+"\nspring.profiles=test"), "a: max-failures="+want)
	}
}

func TestAFileTakenForHOCONSaysSo(t *testing.T) {
	_, err := loadFiles(t, "app.yaml.tmpl", "server:\n  port: 80")
	expectError(t, err, "app.yaml.tmpl:2: ", "read as HOCON", ".yaml")
	if _, err := loadFiles(t, "a.json", "{"); err == nil || strings.Contains(err.Error(), "HOCON") {
		t.Errorf("got %v", err)
	}
}

// TestCasesInAFolder runs the files that expected.json lists in the folder CONFIG_CASES.
func TestCasesInAFolder(t *testing.T) {
	folder := os.Getenv("CONFIG_CASES")
	if folder == "" {
		t.Skip("CONFIG_CASES is not set")
	}
	var cases []struct {
		File, ID       string
		Env            map[string]string
		Settings       map[string]any
		Warning, Error []string
	}
	text, err := os.ReadFile(filepath.Join(folder, "expected.json"))
	if err = errors.Join(err, json.Unmarshal(text, &cases)); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.File, func(t *testing.T) {
			for name, value := range c.Env {
				t.Setenv(name, value)
			}
			cfg, err := conf.Load(filepath.Join(folder, c.File))
			if c.Error != nil {
				expectError(t, err, "", c.Error...)
				return
			} else if err != nil {
				t.Fatal(err)
			}
			for key, want := range c.Settings {
				if got := explained(t, cfg, c.ID, key).Value; fmt.Sprint(got) != fmt.Sprint(want) {
					t.Errorf("%s is %v, want %v", key, got, want)
				}
			}
			expectError(t, fmt.Errorf("%v", cfg.Warnings()), "", c.Warning...)
		})
	}
}

func TestNamesInALowerCaseMapMatchInAnyCase(t *testing.T) {
	setVariables(t, "USER_SERVICE_MAX_ATTEMPTS=2")
	values := map[string]any{
		"circuitbreaker.userservice":         map[string]any{"maxfailures": 3, "pool": "mainDB"},
		"breakerpanel.pools.maindb":          map[string]any{"maxconcurrentcalls": 7},
		"hystrix.threadpool.orders.coresize": 4,
		"hystrix.command.orders/get":         map[string]any{"fallback.enabled": false},
		"resilience4j.circuitbreaker": map[string]any{
			"configs.sharedconfig.slidingwindowsize": 9, "instances.backenda.baseconfig": "sharedConfig",
		},
	}
	cfg, err := conf.FromMap(values)
	if err != nil {
		t.Fatal(err)
	}
	cfg = withDefaults(t, cfg, code("userService", func(s *conf.Settings) { s.MaxFailures, s.Fallback = 8, false }))
	expect(t, cfg, "userService/Find: max-failures=3 fallback=off max-attempts=2 pool=maindb max-concurrent-calls=7",
		"backendA: window=9calls", "Orders/Get: fallback=off pool=orders max-concurrent-calls=4")
	if !cfg.Configured("backendA") || cfg.Settings("userService").MaxFailures != 3 || cfg.Configured("user-service") {
		t.Errorf("got %v and %+v", cfg.IDs(), cfg.Settings("userService"))
	}

	cfg, err = conf.FromMap(map[string]any{"circuitBreaker.users.maxFailures": 3})
	if err != nil || cfg.Configured("Users") {
		t.Errorf("a map that has kept its case: got %v, %v", cfg, err)
	}
}

func TestAnIDInAMapMayBeInBrackets(t *testing.T) {
	cfg, err := conf.FromMap(map[string]any{"circuit-breaker": map[string]any{
		"[users/get]":                map[string]any{"max-failures": 1},
		"[api.v1].max-failures":      2,
		"shard[1].max-failures":      3,
		"[find(int[])].max-failures": 4,
	}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, cfg, "users/get: max-failures=1", "api.v1: max-failures=2", "shard[1]: max-failures=3", "find(int[]): max-failures=4")
}

func TestTheDefaultPoolInPascalCase(t *testing.T) {
	cfg := parse(t, "BreakerPanel.Pools { Default.MaxConcurrentCalls = 4, Db.MaxQueuedCalls = 2 }, CircuitBreaker.Users.Pool = Db")
	expect(t, cfg, "Users: max-concurrent-calls=4 max-queued-calls=2")
}
