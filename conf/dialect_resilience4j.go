package conf

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// resilience4j is the dialect of resilience4j under Spring Boot.
var resilience4j = dialect{
	lenient: true, namespace: "resilience4j", unrelated: []string{"scheduled", "micrometer", "thread", "tags"},
	sections: []*section{circuitPolicy, timeLimiterPolicy, retryPolicy, bulkheadPolicy, threadPoolPolicy, rateLimiterPolicy},
	finish:   (*reader).joinPolicies,
}

// resilience4j's properties that are not one key of ours.
const (
	propBaseConfig     = "baseConfig"
	propWindowType     = "slidingWindowType"
	propWindowSize     = "slidingWindowSize"
	propExponential    = "enableExponentialBackoff"
	propRandomized     = "enableRandomizedWait"
	propCoreThreads    = "coreThreadPoolSize"
	propLimitForPeriod = "limitForPeriod"
	propRefreshPeriod  = "limitRefreshPeriod"
	propPermitWait     = "timeoutDuration"

	oldWindowSize = "ringBufferSizeInClosedState"
	oldProbes     = "ringBufferSizeInHalfOpenState"
	oldAttempts   = "maxRetryAttempts"
)

// oldProperties are the names of version 1, each with what it sets unless its block has the newer name too.
var oldProperties = map[string][]string{
	oldWindowSize: {propWindowSize, keyMinimumCalls}, oldProbes: {keyHalfOpenProbes}, oldAttempts: {keyMaxAttempts},
}

const (
	forMonitoring = "it is for Spring's monitoring"
	forJava       = "it applies only to Java"
	isJavaCode    = "it names Java code; judge errors with panel.WithClassifier, and results with panel.CountAsFailure"
)

var circuitPolicy = policy("circuitbreaker",
	property{name: "failureRateThreshold", key: keyFailureRate, syntax: threshold},
	property{name: "slowCallRateThreshold", key: keySlowCallRate, syntax: threshold},
	property{name: "slowCallDurationThreshold", key: keySlowCallDuration, syntax: springDuration(1)},
	property{name: propWindowType, syntax: enum("COUNT_BASED or TIME_BASED", map[string]any{"countbased": false, "timebased": true})},
	property{name: propWindowSize, syntax: windowSize},
	property{name: oldWindowSize, syntax: windowSize},
	ownKey("minimumNumberOfCalls", keyMinimumCalls),
	ownKey("permittedNumberOfCallsInHalfOpenState", keyHalfOpenProbes),
	property{name: oldProbes, syntax: count(1).syntax()},
	property{name: "maxWaitDurationInHalfOpenState", key: keyProbeTimeout, syntax: springDuration(0)},
	property{name: "waitDurationInOpenState", key: keyResetTimeout, syntax: springDuration(1)},
	property{name: propExponential, syntax: flag().syntax()},
	ownKey("exponentialBackoffMultiplier", keyBackoff),
	property{name: "exponentialMaxWaitDurationInOpenState", key: keyMaxResetTimeout, syntax: springDuration(1)},
	property{name: propRandomized, syntax: flag().syntax()},
	ownKey("randomizedWaitFactor", keyRandomFactor),
	property{name: "initialState", key: keyForce, syntax: enum("CLOSED, OPEN, HALF_OPEN, DISABLED, FORCED_OPEN or METRICS_ONLY", map[string]any{
		"closed": ForceNone, "open": ForceNone, "halfopen": ForceNone, "disabled": ForceClosed, "forcedopen": ForceOpen, "metricsonly": ForceClosed,
	})},
	ownKey("recordExceptions", keyCountedErrors),
	ownKey("ignoreExceptions", keyIgnoredErrors),
	unsupported("recordFailurePredicate", isJavaCode), unsupported("ignoreExceptionPredicate", isJavaCode), unsupported("recordResultPredicate", isJavaCode),
	inert("automaticTransitionFromOpenToHalfOpenEnabled", "half-open always comes on a timer"),
	inert("transitionToStateAfterWaitDuration", "a probe that does not report always reopens the circuit"),
	inert("ignoreClassBindingExceptions", forJava),
)

var timeLimiterPolicy = policy("timelimiter",
	property{name: "timeoutDuration", key: keyCallTimeout, syntax: springDuration(1)},
	ownKey("cancelRunningFuture", "cancel-on-timeout"),
)

var retryPolicy = policy("retry",
	property{name: "maxAttempts", key: keyMaxAttempts, syntax: count(1).syntax()},
	property{name: oldAttempts, syntax: count(1).syntax()},
	property{name: "waitDuration", key: keyRetryBackoff, syntax: springDuration(0)},
	property{name: propExponential, syntax: flag().syntax()},
	ownKey("exponentialBackoffMultiplier", keyRetryMultiplier),
	property{name: "exponentialMaxWaitDuration", key: keyMaxRetryBackoff, syntax: springDuration(0)},
	property{name: propRandomized, syntax: flag().syntax()},
	ownKey("randomizedWaitFactor", keyRetryJitter),
	ownKey("retryExceptions", keyRetriedErrors),
	ownKey("ignoreExceptions", keyUnretriedErrors),
	unsupported("intervalBiFunction", "it names Java code; set waitDuration, and the keys that make it grow"),
	unsupported("retryExceptionPredicate", isJavaCode), unsupported("resultPredicate", isJavaCode),
	inert("consumeResultBeforeRetryAttempt", forJava), inert("failAfterMaxAttempts", "only errors are retried"),
)

var bulkheadPolicy = policy("bulkhead",
	property{name: "maxConcurrentCalls", key: keyMaxConcurrentCalls, syntax: count(1).syntax()},
	property{name: "maxWaitDuration", key: keyMaxWait, syntax: springDuration(0)},
)

var threadPoolPolicy = policy("thread-pool-bulkhead",
	property{name: "maxThreadPoolSize", key: keyMaxConcurrentCalls, syntax: count(1).syntax()},
	property{name: propCoreThreads, syntax: count(1).syntax()},
	ownKey("queueCapacity", keyMaxQueuedCalls),
	inert("keepAliveDuration", noThreads), inert("contextPropagators", forJava),
)

var rateLimiterPolicy = policy("ratelimiter",
	property{name: propLimitForPeriod, syntax: count(1).syntax()},
	property{name: propRefreshPeriod, syntax: springDuration(1)},
	property{name: propPermitWait, syntax: springDuration(0)},
	inert("subscribeForEvents", forMonitoring),
)

// policy is the section for one of resilience4j's kinds, with the keys that all of them take.
func policy(kind string, properties ...property) *section {
	properties = append(properties, property{name: propBaseConfig, syntax: configName},
		inert("eventConsumerBufferSize", forMonitoring), inert("registerHealthIndicator", forMonitoring),
		inert("allowHealthIndicatorToFail", forMonitoring), inert("writableStackTraceEnabled", forJava),
		unsupported(strings.TrimPrefix(kind, "thread-pool-")+"AspectOrder", "the order of a breaker's steps is fixed"))
	return &section{
		path: "resilience4j." + kind, keys: tableOf(kind, properties...), example: "instances.NAME", unrelated: []string{"tags", "metrics"},
		block: (*reader).policyBlock,
		amend: func(r *reader, _ string, p *property, e *entry) string {
			if p.key == propBaseConfig && r.ignoreCase {
				e.value = strings.ToLower(e.value.(string))
			}
			e.translated = true
			return p.key
		},
	}
}

var (
	windowSize = converted(fmt.Sprint("a whole number from 1 to ", maxWindowCalls), 1, maxWindowCalls, asIs[int])
	configName = syntax{"the name of a config", func(v *hocon.Value) (any, bool) { return strings.TrimSpace(v.Text()), word(v) != "" }}
	threshold  = between("a number from 1 to 100", reading((*hocon.Value).Float), 1, 100).syntax()
)

// springDuration also reads ISO 8601, such as PT1M30S.
func springDuration(least time.Duration) syntax {
	want := "a duration such as 500ms, 10s or PT10S"
	if least > 0 {
		want += ", above zero"
	}
	return between(want, func(v *hocon.Value) (time.Duration, bool) {
		if period, iso := strings.CutPrefix(word(v), "p"); iso {
			days, rest, _ := strings.Cut(period, "t")
			if v = hocon.NewString(v.Origin(), days+rest); !v.HasUnit() || days != "" && !strings.HasSuffix(days, "d") {
				return 0, false
			}
		}
		d, err := v.Duration()
		return d, err == nil
	}, least, math.MaxInt64).syntax()
}

// enum reads one of Java's constants, given in lower case and without underscores.
func enum(want string, values map[string]any) syntax {
	return syntax{want, func(v *hocon.Value) (any, bool) {
		value, ok := values[formats.Relax(word(v))]
		return value, ok
	}}
}
