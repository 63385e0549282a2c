package conf_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func TestErrorsTeach(t *testing.T) {
	for line, want := range map[string]string{
		"circuit-breaker.a.max-failure = 3":           "did you mean max-failures?",
		"circuit-breaker.a.timeout = 3s":              "did you mean call-timeout?",
		"circuit-breaker.a.whitelist = []":            "did you mean exception-whitelist?",
		"lagom.circuit-breaker.max-failures = 3":      "did you mean lagom.circuit-breaker.default.max-failures?",
		"circuit-breaker.a = 3":                       "block of settings",
		"circuit-breaker = on":                        "expected an object",
		"circuit-breaker.a.failure-rate = 120%":       `found "120%"`,
		"circuit-breaker.a.failure-rate = 0.5":        "such as 50% or 0.5%",
		"circuit-breaker.a.retry-budget = 0%":         "max-attempts = 1",
		"circuit-breaker.a.max-failures = -1":         "at least 1, or off",
		"circuit-breaker.a.max-failures = 2.9":        "whole number",
		"circuit-breaker.a.max-failures = on":         "whole number",
		"circuit-breaker.a.max-failures = null":       "found null",
		"circuit-breaker.a.max-failures = {}":         "found an object",
		"circuit-breaker.a.call-timeout = -5s":        "above zero",
		"circuit-breaker.a.call-timeout = 5 parsecs":  "duration",
		"circuit-breaker.a.reset-timeout = off":       "above zero",
		"circuit-breaker.a.window = 5ms":              "buckets of at least 1ms",
		"circuit-breaker.a.window = 0 calls":          "such as 100 calls",
		"lagom.circuit-breaker.a.max-failure = 3":     "did you mean max-failures?",
		"circuit-breaker.a.window-buckets = 1001":     "from 1 to 1000",
		"circuit-breaker.a.half-open-probes = 0":      "at least 1",
		"circuit-breaker.a.exponential-backoff = 0.5": "at least 1",
		"circuit-breaker.a.random-factor = 1.1":       "from 0 to 1",
		"circuit-breaker.a.force = opne":              "none, open or closed",
		"circuit-breaker.a.isolation = off":           "goroutine or inline",
		"circuit-breaker.a.ignored-errors = [[A]]":    "list of error names",
		"circuit-breaker.a.pool = db":                 "breaker-panel.pools",
		"circuit-breaker.a.window = ${nowhere}":       "nowhere",
		"breaker-panel.max-breaker = 5":               "did you mean max-breakers?",
		"breaker-panel.pools.db = 5":                  "block of settings",
		"breaker-panel.pools.db.max-concurrent = 5":   "did you mean max-concurrent-calls?",
		"black.door.breaker.defaultTimeOutt = 5":      "did you mean defaultTimeout?",
		"black.door.breaker.defaultFailureThresh = 0": "at least 1",

		"hystrix.command.a.execution.isolation.strategy = FIBER":                   "THREAD or SEMAPHORE",
		"hystrix.command.a.execution.isolation.thread.timeoutInMilliseconds = 0":   "execution.timeout.enabled",
		"hystrix.command.a.circuitBreaker.errorThresholdPercentage = 0":            "even when no call fails",
		"hystrix.command.a.circuitBreaker.errorThresholdPercentage = 101":          "from 1 to 100",
		"hystrix.command.a.fallback.isolation.semaphore.maxConcurrentRequests = 0": "fallback.enabled",
		"hystrix.threadpool.a.coreSize = 0":                                        "rejects every call",
		"hystrix.collapser.a.maxRequestsInBatch = 0":                               "at least 1",
	} {
		t.Run(line, func(t *testing.T) {
			key, _, _ := strings.Cut(line, " =")
			_, err := loadFiles(t, "app.conf", "\n"+line)
			expectError(t, err, "app.conf:2: "+key+": ", want)
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("one fault gave several errors: %v", err)
			}
		})
	}
}

func TestAllErrorsComeTogetherInOrder(t *testing.T) {
	_, err := loadFiles(t, "app.conf", `circuit-breaker {
		default.window = 1ms
		z.max-failure = 1
		a.call-timeout = ${circuit-breaker.a.reset-timeout}
		a.reset-timeout = ${circuit-breaker.a.call-timeout}
		b.max-failures = 1
	}
	lagom.circuit-breaker.b.max-failures = 2`)
	expectError(t, err, "app.conf:2: ", "cycle", "disagrees with circuit-breaker.b.max-failures at app.conf:6")
	var sources []string
	for line := range strings.Lines(err.Error()) {
		sources = append(sources, strings.Fields(line)[0])
	}
	if got := strings.Join(sources, ""); got != "app.conf:2:app.conf:3:app.conf:4:app.conf:5:app.conf:8:" {
		t.Errorf("got %v", err)
	}
	if first, ok := errors.AsType[*conf.Problem](err); !ok || first.Key != "circuit-breaker.default.window" {
		t.Errorf("first problem = %v", first)
	}
}

func TestSpellingsInOneFileMustAgree(t *testing.T) {
	for name, text := range map[string]string{
		"lists.conf":    "akka.circuit-breaker.a.exception-allowlist = [A]\nakka.circuit-breaker.a.exception-whitelist = [%s]",
		"dialects.conf": "hystrix.command.a.metrics.rollingStats.numBuckets = 1\ncircuit-breaker.a.window-buckets = %s",
		"a.properties":  "hystrix.threadpool.a.coreSize=1\nhystrix.threadpool.a.core-size=%s",
		"dotted.yml":    "hystrix.threadpool.a.coreSize: 1\nhystrix: {threadpool: {a: {coreSize: %s}}}",
	} {
		same := "1"
		if name == "lists.conf" {
			same = "A"
		}
		mustLoad(t, name, fmt.Sprintf(text, same))
		_, err := loadFiles(t, name, fmt.Sprintf(text, "2"))
		expectError(t, err, name+":2: ", "disagrees", name+":1")
	}
}

func TestSpellingsAcrossIncludes(t *testing.T) {
	const include, own = "include \"_base.conf\"\n", "circuit-breaker.a.max-failures = 2\n"
	load := func(text string) (*conf.Config, error) {
		return loadFiles(t, "_base.conf", "lagom.circuit-breaker.a.max-failures = 1", "app.conf", text,
			"_middle.conf", include+"akka.circuit-breaker.a.max-failures = 3")
	}
	for text, want := range map[string]int{
		include + own: 2, own + include: 1, include + own + `include "absent"`: 2, include + own + `# include "x"`: 2,
		`include "_middle.conf"`: 3, "include \"_middle.conf\"\n" + include: 1,
	} {
		if cfg, err := load(text); err != nil || cfg.Settings("a").MaxFailures != want {
			t.Errorf("%q: want max-failures %d; error %v", text, want, err)
		}
		if got := parse(t, text).Settings("a").MaxFailures; got != want {
			t.Errorf("Parse(%q): max-failures %d", text, got)
		}
	}
	_, err := load(own + "include \"absent\"\nakka.circuit-breaker.a.max-failures = 4")
	expectError(t, err, "app.conf:3: ", "disagrees", "app.conf:1")
}

func TestUnreadableFiles(t *testing.T) {
	for _, name := range []string{"absent.conf", "absent.yml", "absent.properties"} {
		_, err := conf.Load(name)
		if expectError(t, err, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v is not fs.ErrNotExist", err)
		}
	}
	for name, text := range map[string]string{
		"a.conf": "\na = ]", "a.json": "{\n a: 1}", "a.yml": "a: 1\nb: c: d", "list.yml": "\n- a", "a.properties": "\na=c:\\users",
		"key.properties": "a=1\n\\u12=1\nb=2",
	} {
		_, err := loadFiles(t, name, text)
		expectError(t, err, name+":2: ")
	}
}

func TestLimits(t *testing.T) {
	var aliases, merges, doubling strings.Builder
	aliases.WriteString("a0: &a0 [x, x]\n")
	merges.WriteString("a0: &a0 {x: y}\n")
	doubling.WriteString("circuit-breaker.a.pool=${a40}\na0=x\n")
	for i := range 40 {
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		fmt.Fprintf(&merges, "a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
		fmt.Fprintf(&doubling, "a%d=${a%d}${a%[2]d}\n", i+1, i)
	}
	for name, text := range map[string]string{
		"aliases.yml": aliases.String(), "merges.yml": merges.String(), "doubling.properties": doubling.String(),
		"documents.properties": strings.Repeat("a\n#---\n", 10_002),
		"documents.yml":        strings.Repeat("a: 1\n---\n", 10_001),
		"itself.yml":           "a: &a {b: *a}",
		"large.yml":            strings.Repeat("#", hocon.MaxInput+1),
		"deep.yml":             strings.Repeat("[", 200) + strings.Repeat("]", 200) + ": " + strings.Repeat("[", 200) + strings.Repeat("]", 200),
		"deep.toml":            strings.Repeat("a.", 200) + "b=1",
		"lists.toml":           "a=" + strings.Repeat("[", 200) + strings.Repeat("]", 200),
		"large.toml":           strings.Repeat("#", hocon.MaxInput+1),
		"deep.properties":      strings.Repeat("a.", 200) + "b=1",
	} {
		_, err := loadFiles(t, name, text)
		expectError(t, err, name, "limit exceeded")
	}

	_, err := conf.Parse("circuit-breaker." + strings.Repeat("x", 1025) + ".max-failures = 1")
	expectError(t, err, "config:1: ", "at most 1024 bytes")

	var wrong strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&wrong, "circuit-breaker.b%d.window = x\n", i)
	}
	_, err = conf.Parse(wrong.String())
	expectError(t, err, "config:1: ", "stopped after 1000 errors")
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"circuit-breaker.a.call-timeout = 10":                                  "no unit, so it is milliseconds: 10ms",
		"circuit-breaker { default.max-failures = off, a {}, b {} }":           "can never open",
		"hystrix.command.a.circuitBreaker.enabled = false":                     "can never open",
		"circuit-breaker.a.force = open":                                       "forced open",
		"circuit-breaker.a { slow-call-duration = 1s, call-timeout = 1s }":     "before it is slow",
		"circuit-breaker.a { attempt-timeout = 1m, call-timeout = 1s }":        "covers all attempts",
		"circuit-breaker.a.max-reset-timeout = 1s":                             "below reset-timeout",
		"circuit-breaker.a { preset = adaptive, random-factor = 1 }":           "times its own probes",
		"circuit-breaker.a { max-queued-calls = 1, preset = standard }":        "nothing ever queues",
		"circuit-breaker.a { hedge-budget = 5%, max-concurrent-calls = 1 }":    "no call is ever hedged",
		"circuit-breaker.a { exception-whitelist = A, ignored-errors = A }":    "in both",
		"circuit-breaker.Default.max-failures = 1":                             "did you mean default?",
		"circuit-breaker.a.fallback.enabled = off":                             "settings are flat",
		"breaker-panel.pools.db.max-concurrent-calls = 1":                      "no breaker is in the pool",
		"circuitBreakers.a.max-failures = 1, circuit-breaker.b {}":             "did you mean circuit-breaker?",
		"hystrix.command.a.execution.fallback.enabled = true":                  "did you mean hystrix.command.a.fallback.enabled?",
		"hystrix.command.a.fallback.enabled = true, akka.circuit-breaker.b {}": "circuit-breaker.default.preset",
		"circuit-breaker.a.rateLimit.enabled = off":                            "settings are flat",
		"circuit-breaker.a.retry.max-attempts = 2":                             `the id "a.retry"; did you mean "a"?`,
		"circuit-breaker.instances.a.max-failures = 2":                         `the id "instances.a"; did you mean "a"?`,
		"other = 1": "no breaker settings",
		"breaker-panel.pools.db {}, circuit-breaker.a { pool = db, max-concurrent-calls = 1 }": "has no effect",
	} {
		warnings := mustLoad(t, "app.conf", text).Warnings()
		if len(warnings) != 1 {
			t.Errorf("%s: warnings = %v", text, warnings)
			continue
		}
		expectError(t, warnings[0], "app.conf", want)
	}
	if warnings := mustLoad(t, "app.conf", "circuit-breaker.a { call-timeout = 0 }, circuit-breaker.orders.retry.max-failures = 1, circuit-breaker.b { enabled = off, max-failures = off }").Warnings(); len(warnings) > 0 {
		t.Errorf("warnings = %v", warnings)
	}
}
