package conf_test

import (
	"strings"
	"testing"
)

func TestNothingIsSkippedInSilence(t *testing.T) {
	const read = "circuit-breaker.default.call-timeout: 2s\n"
	for text, want := range map[string]string{
		"app: {circuit-breaker: {a: {max-failures: 3}, b: {window: 1s}}}": "app.circuit-breaker: is not read",
		"a.b.c.circuitBreakers.users.maxFailures: 3":                      "a.b.c.circuitBreakers: is not read",
		"my.hystrix.threadpool.a.coreSize: 3":                             "my.hystrix: is not read",
		"app.resilience4j.retry.instances.a.maxAttempts: 3":               "app.resilience4j: is not read",
		"spring.config.import: ['optional:classpath:other.yml']":          "spring.config.import: is not followed",

		"hystrix.command.a.b.metrics.rollingStatus.numBuckets: 5":     "did you mean metrics.rollingStats.numBuckets?",
		"hystrix.command.a.metrics.rollingStats.timeInMillisecond: 5": "did you mean metrics.rollingStats.timeInMilliseconds?",
		"hystrix.command.a.timeout.enabled: false":                    "did you mean execution.timeout.enabled?",
		"hystrix.command.a.timeoutInMilliseconds: 5":                  "did you mean execution.isolation.thread.timeoutInMilliseconds?",
		"hystrix.command.fallback.enabled: false":                     "did you mean hystrix.command.default.fallback.enabled?",
		"hystrix.threadpool.a.coresze: ${nowhere}":                    "did you mean coreSize?",
		"hystrix.threadpools.a.coreSize: 5":                           "did you mean hystrix.threadpool?",
		"hystrix.pool.a.coreSize: 5":                                  "did you mean threadpool?",
		"hystrix.command: on":                                         "expected an object",
	} {
		warnings := mustLoad(t, "a.yml", read+text).Warnings()
		if len(warnings) != 1 {
			t.Errorf("%s: warnings = %v", text, warnings)
			continue
		}
		expectError(t, warnings[0], "a.yml:2: ", want)
	}

	warnings := mustLoad(t, "a.yml", read, "b.toml", "port = 80", "c.conf", "include \"d.yml\"\n"+read).Warnings()
	if len(warnings) != 2 {
		t.Fatalf("warnings = %v", warnings)
	}
	expectError(t, warnings[0], "b.toml: no breaker settings")
	expectError(t, warnings[1], "d.yml: ", "not followed")
}

func TestWhatIsUsedOrNotOursDrawsNoWarning(t *testing.T) {
	cfg := mustLoad(t,
		"replaced.conf", "circuit-breaker.a.max-failures = 1",
		"values.conf", "shared.timeout = 2s",
		"values.yml", "app.breaker.max-failures: 4",
		"a.yml", strings.Join([]string{
			"spring.config.import: classpath:values.yml", "feign.hystrix.enabled: true", "hystrix.shareSecurityContext: true",
			"management.health.circuitbreakers.enabled: true", "login.max-failures: 3", "circuit-breaker.a.max-failures: ${app.breaker.maxFailures}",
		}, "\n"),
		"a.conf", "journal.circuit-breaker.max-failures = 5\ncircuit-breaker.b = ${journal.circuit-breaker} { call-timeout = ${shared.timeout} }")
	if warnings := cfg.Warnings(); warnings != nil {
		t.Errorf("warnings = %v", warnings)
	}
}

func TestNoHintWhenNothingIsNear(t *testing.T) {
	for _, key := range []string{"resilience4j.circuitbreaker.instances.a.waitInterval", "resilience4j.endpoints.enabled", "hystrix.command.a.owner.team"} {
		warnings := mustLoad(t, "a.properties", key+"=1\nhystrix.command.b.fallback.enabled=true").Warnings()
		if len(warnings) != 1 || warnings[0].Message != "unknown key" {
			t.Errorf("%s: %v", key, warnings)
		}
	}
}
