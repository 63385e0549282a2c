package conf_test

import (
	"math"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

func code(id string, set func(*conf.Settings)) conf.Defaults { return conf.Defaults{ID: id, Set: set} }

func withDefaults(t *testing.T, cfg *conf.Config, defaults ...conf.Defaults) *conf.Config {
	t.Helper()
	cfg, err := cfg.WithDefaults(defaults...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestCodeLiesBetweenFiles(t *testing.T) {
	files := parse(t, `circuit-breaker {
		default { max-failures = 1, minimum-calls = 1, batch-size = 1, max-attempts = 1, exception-whitelist = [A] }
		pay { max-failures = 2, minimum-calls = 2, batch-size = 2 }
		"pay/refund".max-failures = 3
	}`)
	cfg := withDefaults(t, files,
		code("pay/refund", func(s *conf.Settings) { s.MaxFailures, s.MinimumCalls, s.HalfOpenProbes = 30, 30, s.MaxAttempts+1 }),
		code("pay", func(s *conf.Settings) { s.BatchSize, s.MaxAttempts = 20, 20 }),
		code("pay", func(s *conf.Settings) { s.ExceptionWhitelist = append(s.ExceptionWhitelist, "B") }),
		code("default", func(s *conf.Settings) { s.MaxFailures, s.CallTimeout = 9, 0 }),
		code("new", func(*conf.Settings) {}))
	expect(t, cfg,
		"pay/refund: max-failures=3 minimum-calls=30 batch-size=2 max-attempts=20 half-open-probes=21 call-timeout=off exception-whitelist=[A,B]",
		"other: max-failures=1 call-timeout=off exception-whitelist=[A]")
	expect(t, files, "pay/refund: minimum-calls=2 call-timeout=auto")
	if source := explained(t, cfg, "pay", "max-attempts").Source; source != "code" {
		t.Errorf("source = %q", source)
	}
	if !cfg.Configured("new") || files.Configured("new") {
		t.Error("code names an id in the copy alone")
	}
	if names := cfg.ErrorNames(); names[len(names)-1] != (conf.ErrorName{Name: "B", Key: "pay.exception-whitelist", Source: "code"}) {
		t.Errorf("ErrorNames = %v", names)
	}
}

func TestCodeChangesThePreset(t *testing.T) {
	cfg := withDefaults(t, parse(t, "circuit-breaker.default.minimum-calls = 5"),
		code("a", func(s *conf.Settings) {
			s.Preset = conf.PresetHystrix
			s.MaxFailures = 10 // what the standard preset had
			s.ResetTimeout *= 2
		}))
	expect(t, cfg, "a: call-timeout=1s failure-rate=50% max-failures=10 reset-timeout=10s minimum-calls=5 pool=a", "b: call-timeout=auto")

	cfg = withDefaults(t, parse(t, ""), code("default", func(s *conf.Settings) { s.Preset = conf.PresetHystrix }))
	expect(t, cfg, "a: call-timeout=1s pool=a", "b/c: pool=b")
}

func TestCodeAndPools(t *testing.T) {
	limit := func(n int) func(*conf.Settings) { return func(s *conf.Settings) { s.MaxConcurrentCalls = n } }
	cfg := withDefaults(t, parse(t, "hystrix.threadpool { default.coreSize = 4, sized.coreSize = 5 }"),
		code("own", limit(7)), code("g/same", limit(4)), code("sized", limit(7)), code("sized/member", limit(8)),
		code("a", func(s *conf.Settings) { s.Pool = "db" }),
		code("b", func(s *conf.Settings) { s.Pool, s.MaxConcurrentCalls = "db", 6 }))
	expect(t, cfg, "own: pool=none max-concurrent-calls=7", "g/same: pool=none max-concurrent-calls=4",
		"sized: pool=sized max-concurrent-calls=5", "sized/member: pool=none max-concurrent-calls=8",
		"a: pool=db max-concurrent-calls=6", "b: pool=db max-concurrent-calls=6")

	_, err := cfg.WithDefaults(code("c", func(s *conf.Settings) { s.Pool, s.MaxConcurrentCalls = "db", 9 }))
	expectError(t, err, "code: c.max-concurrent-calls: ", "b.max-concurrent-calls")
}

func TestImpossibleCode(t *testing.T) {
	for key, set := range map[string]func(*conf.Settings){
		"a.max-failures":        func(s *conf.Settings) { s.MaxFailures = -1 },
		"a.failure-rate":        func(s *conf.Settings) { s.FailureRate = math.NaN() },
		"a.exponential-backoff": func(s *conf.Settings) { s.ExponentialBackoff = math.Inf(1) },
		"a.window":              func(s *conf.Settings) { s.Window = time.Millisecond },
		"a.latency-buckets":     func(s *conf.Settings) { s.LatencyBuckets = 0 },
		"a.preset":              func(s *conf.Settings) { s.Preset = "akka" },
		"a.pool":                func(s *conf.Settings) { s.Pool = "undefined" },
		"a.caller-deadline":     func(s *conf.Settings) { *s = conf.Settings{} },
		"a":                     nil,
	} {
		_, err := parse(t, "").WithDefaults(code("a", set))
		expectError(t, err, "code: "+key+": expected")
	}
}

func TestCodeChoosesTheKindOfWindow(t *testing.T) {
	cfg := withDefaults(t, parse(t, "circuit-breaker.default.window = 30 calls"),
		code("timed", func(s *conf.Settings) { s.Window = 10 * time.Second }),
		code("cleared", func(s *conf.Settings) { s.WindowCalls = 0 }),
		code("short", func(s *conf.Settings) { s.WindowCalls = 5 }),
		code("other", func(s *conf.Settings) { s.Fallback = false }))
	expect(t, cfg, "timed: window=10s", "cleared: window=10s", "short: window=5calls minimum-calls=5", "other: window=30calls minimum-calls=20")
	_, err := cfg.WithDefaults(code("a", func(s *conf.Settings) { s.WindowCalls = -1 }))
	expectError(t, err, "code: a.window: ", `"-1 calls"`)
}
