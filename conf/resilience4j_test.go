package conf_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

// policies writes lines such as "retry.instances.a maxAttempts=2 waitDuration=1s" as properties.
func policies(lines ...string) (text string) {
	for _, line := range lines {
		fields := strings.Fields(line)
		for _, setting := range fields[1:] {
			text += "resilience4j." + fields[0] + "." + setting + "\n"
		}
	}
	return text
}

func loadPolicies(t *testing.T, lines ...string) *conf.Config {
	t.Helper()
	return mustLoad(t, "a.properties", policies(lines...))
}

func TestEachKindOfResilience4j(t *testing.T) {
	const circuit, noCircuit = "circuitbreaker.instances.a ", " failure-rate=off slow-call-duration=off max-failures=off"
	for line, want := range map[string]string{
		circuit + "registerHealthIndicator=true": "failure-rate=50% minimum-calls=100 window=100calls slow-call-duration=1m0s slow-call-rate=100% " +
			"reset-timeout=1m0s half-open-probes=10 half-open-rule=rate max-failures=off shed-is-failure=on " +
			"call-timeout=off max-attempts=1 max-concurrent-calls=off rate-limit=off",
		circuit + "failure-rate-threshold=1 slow_call_rate_threshold=2.5f slowCallDurationThreshold=PT1M0.5S": "failure-rate=1% slow-call-rate=2.5% slow-call-duration=1m0.5s",
		circuit + "slidingWindowType=time-based slidingWindowSize=30":                                         "window=30s window-buckets=30 minimum-calls=100",
		circuit + "slidingWindowType=TIME_BASED":                                                              "window=1m40s",
		circuit + "slidingWindowSize=10 minimumNumberOfCalls=20 maxWaitDurationInHalfOpenState=P1DT2H":        "window=10calls minimum-calls=10 probe-timeout=26h0m0s",
		circuit + "waitDurationInOpenState=500 enableExponentialBackoff=true":                                 "reset-timeout=500ms exponential-backoff=1.5",
		circuit + "waitDurationInOpenState=1s enableRandomizedWait=true":                                      "random-factor=0.5 exponential-backoff=1",
		circuit + "initialState=METRICS_ONLY permittedNumberOfCallsInHalfOpenState=3":                         "force=closed half-open-probes=3",
		circuit + "recordExceptions=java.io.IOException ignoreExceptions[0]=a.B":                              "counted-errors=[java.io.IOException] ignored-errors=[a.B] shed-is-failure=off",

		"circuit-breaker.backends.a ringBufferSizeInClosedState=200 ringBufferSizeInHalfOpenState=4": "window=200calls minimum-calls=200 half-open-probes=4",
		"circuitbreaker.backends.a ringBufferSizeInClosedState=20 slidingWindowSize=30":              "window=30calls minimum-calls=20",

		"timelimiter.instances.a cancelRunningFuture=false":                     "call-timeout=1s cancel-on-timeout=off" + noCircuit,
		"retry.instances.a waitDuration=0":                                      "max-attempts=3 retry-backoff=off retry-budget=off" + noCircuit,
		"retry.backends.a maxRetryAttempts=5":                                   "max-attempts=5 retry-backoff=500ms",
		"bulkhead.instances.a maxWaitDuration=10ms":                             "max-concurrent-calls=25 max-wait=10ms max-queued-calls=0",
		"bulkhead.instances.a maxConcurrentCalls=2":                             "max-concurrent-calls=2 max-wait=off",
		"threadPoolBulkhead.instances.a maxThreadPoolSize=4":                    "max-concurrent-calls=4 max-queued-calls=100 max-wait=auto",
		"thread-pool-bulkhead.instances.a coreThreadPoolSize=9000":              "max-concurrent-calls=9000",
		"ratelimiter.limiters.a limitForPeriod=600 limitRefreshPeriod=1m":       "rate-limit=600/m rate-burst=600 max-wait=5s",
		"ratelimiter.instances.a limitRefreshPeriod=500ms timeoutDuration=PT0S": "rate-limit=50/500ms max-wait=auto",
	} {
		cfg := loadPolicies(t, line)
		expect(t, cfg, "a: preset=resilience4j "+want, "other: preset=resilience4j failure-rate=50% max-attempts=1 call-timeout=off")
		if warnings := cfg.Warnings(); warnings != nil && !strings.Contains(line, "initialState") {
			t.Errorf("%s: %v", line, warnings)
		}
	}
}

func TestBlocksOfOneNameMakeOneBreaker(t *testing.T) {
	cfg := loadPolicies(t,
		"circuitbreaker.instances.[a.b] slidingWindowSize=10", "timelimiter.instances.[a.b] timeoutDuration=2s",
		"retry.instances.[a.b] maxAttempts=3 waitDuration=100ms", "bulkhead.instances.[a.b] maxWaitDuration=1s",
		"ratelimiter.instances.[a.b] limitRefreshPeriod=1s timeoutDuration=1s")
	expect(t, cfg, "a.b: window=10calls attempt-timeout=2s call-timeout=6.2s max-concurrent-calls=25 rate-limit=50/s max-wait=1s")
	if e := explained(t, cfg, "a.b", "window"); e.Source != "a.properties:1" || !strings.Contains(e.Note, "slidingWindowSize") || cfg.Warnings() != nil {
		t.Errorf("got %+v, %v", e, cfg.Warnings())
	}
}

func TestResilience4jFindsTheBaseOfABlock(t *testing.T) {
	cfg := loadPolicies(t,
		"circuitbreaker.configs.default failureRateThreshold=10 slidingWindowType=TIME_BASED slidingWindowSize=20 ignoreExceptions=A",
		"circuitbreaker.configs.default waitDurationInOpenState=1s enableExponentialBackoff=true exponentialBackoffMultiplier=2 exponentialMaxWaitDurationInOpenState=9s",
		"circuitbreaker.configs.shared slidingWindowSize=30", "circuitbreaker.configs.chained baseConfig=default failureRateThreshold=40",
		"circuitbreaker.configs.direct failureRateThreshold=60",
		"circuitbreaker.instances.plain slidingWindowSize=5", "circuitbreaker.instances.onShared baseConfig=shared",
		"circuitbreaker.instances.onChained baseConfig=chained waitDurationInOpenState=2s",
		"timelimiter.configs.default timeoutDuration=3s", "timelimiter.configs.shared cancelRunningFuture=false", "timelimiter.instances.onShared baseConfig=shared",
		"retry.configs.default maxAttempts=2", "retry.instances.retried waitDuration=0")
	cfg = withDefaults(t, cfg, code("plain", func(s *conf.Settings) { s.FailureRate, s.Window = 15, time.Hour }))
	expect(t, cfg,
		"unlisted: failure-rate=10% window=20s exponential-backoff=2 max-reset-timeout=9s call-timeout=3s max-attempts=1",
		"plain: failure-rate=15% window=5s ignored-errors=[A] call-timeout=3s max-attempts=1",
		"onShared: failure-rate=50% window=30calls reset-timeout=1m0s exponential-backoff=1 ignored-errors=[] call-timeout=3s cancel-on-timeout=off",
		"onChained: failure-rate=40% window=20s reset-timeout=2s exponential-backoff=1 max-reset-timeout=off",
		"direct: failure-rate=60% window=100calls", "retried: max-attempts=2 failure-rate=10% attempt-timeout=3s call-timeout=6s")
	if want := []string{"direct", "onChained", "onShared", "plain", "retried"}; !slices.Equal(cfg.IDs(), want) {
		t.Errorf("IDs = %v", cfg.IDs())
	}
	expect(t, loadPolicies(t, "retry.configs.default maxAttempts=2"), "any: max-attempts=2 failure-rate=off")
}

func TestResilience4jsWaitsBetweenAttempts(t *testing.T) {
	const wait, grow, vary = "waitDuration=1s ", "enableExponentialBackoff=true ", "enableRandomizedWait=true "
	const numbers = "exponentialBackoffMultiplier=3 exponentialMaxWaitDuration=1500ms "
	for _, c := range []struct{ base, own, want string }{
		{"", wait, "retry-backoff=1s retry-multiplier=1 retry-jitter=0 call-timeout=5s"},
		{"", wait + grow, "retry-multiplier=1.5 retry-jitter=0 call-timeout=5.5s"},
		{"", wait + vary + "randomizedWaitFactor=0.25", "retry-backoff=1.25s retry-jitter=0.4 retry-multiplier=1"},
		{"", wait + grow + vary + numbers, "retry-backoff=1.5s retry-jitter=0.667 retry-multiplier=3 max-retry-backoff=off"},
		{grow + numbers, wait, "retry-multiplier=3 max-retry-backoff=1.5s call-timeout=6s"},
		{wait, grow + numbers, "retry-backoff=1s retry-multiplier=1 max-retry-backoff=off"},
		{wait + grow + vary, wait + "enableExponentialBackoff=false enableRandomizedWait=false", "retry-backoff=1s retry-multiplier=1 retry-jitter=0"},
	} {
		cfg := loadPolicies(t, "retry.configs.default "+c.base, "retry.instances.a "+c.own, "timelimiter.instances.a timeoutDuration=1s")
		expect(t, cfg, "a: "+c.want)
	}
}

func TestOurKeysAddToResilience4j(t *testing.T) {
	setVariables(t, "DEFAULT_MAX_ATTEMPTS=4", "A_WINDOW=1m")
	cfg := mustLoad(t, "a.properties", policies("circuitbreaker.instances.a slidingWindowSize=5", "retry.instances.a waitDuration=1s")+
		"circuit-breaker.a.call-timeout=9s")
	expect(t, cfg, "a: preset=resilience4j call-timeout=9s max-attempts=4 window=1m0s minimum-calls=100")
}

func TestResilience4jRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"retry.instances.a baseConfig=absent":                    "a name under resilience4j.retry.configs",
		"retry.configs.default baseConfig=default":               "cycle",
		"circuitbreaker.instances.a failureRateThreshold=0.5":    "from 1 to 100",
		"circuitbreaker.instances.a slidingWindowType=SLIDING":   "COUNT_BASED or TIME_BASED",
		"circuitbreaker.instances.a waitDurationInOpenState=P1M": "PT10S",
		"timelimiter.instances.a timeoutDuration=0":              "above zero",
	} {
		_, err := loadFiles(t, "a.properties", policies(line))
		expectError(t, err, "a.properties:1: resilience4j.", want)
	}
}

func TestResilience4jWarnsOfWhatItLeavesOut(t *testing.T) {
	for line, want := range map[string]string{
		"circuitbreaker.instances.a slidingWindowsSize=5":           "did you mean slidingWindowSize?",
		"circuitbreaker.instance.a slidingWindowSize=5":             "did you mean instances?",
		"circuitbreaker.configs slidingWindowSize=5":                "needs a name",
		"circuitbreaker slidingWindowSize=5":                        "circuitbreaker.instances.NAME.slidingWindowSize",
		"time.instances.a timeoutDuration=5":                        "did you mean timelimiter?",
		"circuitbreaker circuitBreakerAspectOrder=1":                "order",
		"circuitbreaker.instances.a recordFailurePredicate=a.B":     "WithClassifier",
		"circuitbreaker.instances.a exponentialBackoffMultiplier=2": "as in resilience4j",
		"retry.instances.a baseConfig=":                             "sets nothing",
		"retry.instances.a waitDuration.seconds=5":                  "waitDuration takes a duration",
		"retry.instances.a enableExponentialBackoff=true":           "needs waitDuration",
		"ratelimiter.instances.a limitForPeriod=5":                  "500ns",
		"thread-pool-bulkhead.instances.b queueCapacity=1":          "one bulkhead",
		"ratelimiter.instances.b limitRefreshPeriod=1s":             "one max-wait",
	} {
		warnings := loadPolicies(t, line, "bulkhead.instances.b maxConcurrentCalls=1", "retry tags.team=a", "scheduled.executor corePoolSize=1").Warnings()
		if text := fmt.Sprint(warnings); len(warnings) != 1 || !strings.Contains(text, want) {
			t.Errorf("%s: %s", line, text)
		}
	}
}

func TestAnInstanceNamedDefaultSetsNothingForOthers(t *testing.T) {
	cfg := loadPolicies(t, "circuitbreaker.instances.default slidingWindowSize=5", "timelimiter.instances.default timeoutDuration=2s",
		"circuitbreaker.configs.default failureRateThreshold=20", "circuitbreaker.instances.a minimumNumberOfCalls=7")
	const want = "window=100calls call-timeout=off failure-rate=20%"
	expect(t, cfg, "a: "+want, "unlisted: "+want)
	expectError(t, fmt.Errorf("%v", cfg.Warnings()), "", "a.properties:1", "a.properties:2", "rename it")
}

func TestValuesInSpringsSpelling(t *testing.T) {
	cfg := mustLoad(t, "a.yml", `
resilience4j:
  circuitbreaker.instances.a:
    failureRateThreshold: 50.0d
    slidingWindowSize: 0x10
    minimumNumberOfCalls: "#A"
    waitDurationInOpenState: 2d
    enableRandomizedWait: 1
    randomizedWaitFactor: 0.5F
    ignoreExceptions:
      - a.B
      -
  timelimiter.instances.a.cancelRunningFuture: 0
hystrix.command.b.fallback.enabled: 0`, "b.properties", policies("retry.instances.c retryExceptions[0]= retryExceptions[1]=a.C"))
	expect(t, cfg, "a: failure-rate=50% window=16calls minimum-calls=10 reset-timeout=48h0m0s random-factor=0.5 ignored-errors=[a.B] cancel-on-timeout=off",
		"b: fallback=off", "c: retried-errors=[a.C]")
	for _, line := range []string{
		"hystrix.command.a.execution.isolation.thread.timeoutInMilliseconds=10d", "hystrix.command.a.fallback.enabled=2",
		"resilience4j.retry.instances.a.waitDuration=5f", "resilience4j.retry.instances.a.maxAttempts=0x0", "circuit-breaker.a.max-failures=0x10",
	} {
		_, err := loadFiles(t, "a.properties", line)
		_, value, _ := strings.Cut(line, "=")
		expectError(t, err, "a.properties:1: ", fmt.Sprintf("found %q", value))
	}
}

func TestTheRateLimitersExceptionHasNoBearingOnTheBulkhead(t *testing.T) {
	cfg := parse(t, `resilience4j.circuitbreaker.instances {
		a.ignoreExceptions = [io.github.resilience4j.ratelimiter.RequestNotPermitted]
		b.recordExceptions = [io.github.resilience4j.ratelimiter.RequestNotPermitted]
	}`)
	expect(t, cfg, "a: shed-is-failure=on", "b: shed-is-failure=off")
}
