package conf

import (
	"math"
	"time"
)

// hystrix is the dialect of Netflix's Hystrix.
var hystrix = dialect{
	lenient: true, namespace: "hystrix",
	unrelated: []string{"config", "dashboard", "metrics", "plugin", "sharesecuritycontext", "stream", "timer"},
	sections: []*section{
		hystrixSection("command", commandProperties, (*reader).commandBlock),
		hystrixSection("threadpool", threadPoolProperties, (*reader).threadPoolBlock),
		hystrixSection("collapser", collapserProperties, (*reader).collapserBlock),
	},
}

func hystrixSection(name string, keys table, where func(*reader, node, string) block) *section {
	return &section{path: "hystrix." + name, keys: keys, example: defaultID, block: where, amend: (*reader).amendHystrix}
}

// Hystrix's properties that are not one key of ours. They are stored under their
// own names, so that each is inherited by itself, as it is in Hystrix.
const (
	propTimeoutEnabled = "execution.timeout.enabled"
	propSemaphore      = "execution.isolation.semaphore.maxConcurrentRequests"
	propCircuitEnabled = "circuitBreaker.enabled"
	propForceOpen      = "circuitBreaker.forceOpen"
	propForceClosed    = "circuitBreaker.forceClosed"
	propCollapserCache = "collapser.requestCache.enabled"

	propCoreSize       = "coreSize"
	propMaximumSize    = "maximumSize"
	propDiverge        = "allowMaximumSizeToDivergeFromCoreSize"
	propMaxQueueSize   = "maxQueueSize"
	propQueueThreshold = "queueSizeRejectionThreshold"
)

const rejectsEverything = "expected at least 1: in Hystrix, 0 rejects every call (circuitBreaker.forceOpen does that here)"

var commandProperties = newTable(
	property{name: "execution.isolation.strategy", key: keyIsolation,
		syntax: enum("THREAD or SEMAPHORE", map[string]any{"thread": IsolationGoroutine, "semaphore": IsolationInline})},
	property{name: "execution.isolation.thread.timeoutInMilliseconds", key: keyCallTimeout,
		syntax:  converted("a whole number of milliseconds", math.MinInt32, math.MaxInt32, func(ms int) any { return time.Duration(ms) * time.Millisecond }),
		invalid: "expected at least 1: in Hystrix this fails every call (execution.timeout.enabled = false turns the timeout off)"},
	property{name: propTimeoutEnabled, syntax: flag().syntax()},
	ownKey("execution.isolation.thread.interruptOnTimeout", "cancel-on-timeout"),
	ownKey("execution.isolation.thread.interruptOnFutureCancel", "cancel-with-caller"),
	ownKey("execution.isolation.thread.interruptOnCancel", "cancel-with-caller"),
	property{name: propSemaphore, syntax: count(0).syntax(), invalid: rejectsEverything},
	ownKey("fallback.enabled", "fallback"),
	property{name: "fallback.isolation.semaphore.maxConcurrentRequests", key: keyMaxFallbacks, syntax: count(0).syntax(),
		invalid: "expected at least 1: in Hystrix, 0 rejects every fallback (fallback.enabled = false does that here)"},
	property{name: propCircuitEnabled, syntax: flag().syntax()},
	// A circuit needs at least one call to open, so 0 means the same as 1.
	property{name: "circuitBreaker.requestVolumeThreshold", key: keyMinimumCalls,
		syntax: converted("a whole number of at least 0", 0, math.MaxInt32, func(n int) any { return max(n, 1) })},
	property{name: "circuitBreaker.errorThresholdPercentage", key: keyFailureRate,
		syntax:  converted("a whole number from 1 to 100", 0, 100, func(n int) any { return float64(n) }),
		invalid: "expected at least 1: in Hystrix, 0 opens the circuit even when no call fails"},
	// Hystrix probes when more than this many whole milliseconds have passed, so 0 means 1ms.
	property{name: "circuitBreaker.sleepWindowInMilliseconds", key: keyResetTimeout,
		syntax: converted("a whole number of milliseconds, at least 0", 0, math.MaxInt32, func(ms int) any { return time.Duration(max(ms, 1)) * time.Millisecond })},
	property{name: propForceOpen, syntax: flag().syntax()},
	property{name: propForceClosed, syntax: flag().syntax()},
	property{name: "metrics.rollingStats.timeInMilliseconds", key: keyWindow, syntax: milliseconds(1)},
	ownKey("metrics.rollingStats.numBuckets", keyWindowBuckets),
	inert("metrics.healthSnapshot.intervalInMilliseconds", "the circuit opens on the call that trips it, not at the next snapshot"),
	ownKey("metrics.rollingPercentile.enabled", "latency"),
	property{name: "metrics.rollingPercentile.timeInMilliseconds", key: keyLatencyWindow, syntax: milliseconds(1)},
	ownKey("metrics.rollingPercentile.numBuckets", keyLatencyBuckets),
	inert("metrics.rollingPercentile.bucketSize", "latencies go into a histogram, which needs no cap on samples"),
	ownKey("requestCache.enabled", keyRequestCache),
	ownKey("requestLog.enabled", "request-log"),
	ownKey("threadPoolKeyOverride", keyPool),
)

const (
	noThreads          = "goroutines are started for each call, not kept in a pool"
	noPoolMetrics      = "a pool keeps no window of its own; its breakers do"
	noCollapserMetrics = "a collapser keeps no window of its own; its breaker does"
)

var threadPoolProperties = tableOf("threadpool",
	property{name: propCoreSize, syntax: count(0).syntax()},
	property{name: propMaximumSize, syntax: count(0).syntax()},
	property{name: propDiverge, syntax: flag().syntax()},
	property{name: propMaxQueueSize, syntax: converted("a whole number", math.MinInt32, math.MaxInt32, asIs[int])},
	property{name: propQueueThreshold, syntax: count(0).syntax()},
	inert("keepAliveTimeMinutes", noThreads),
	inert("metrics.rollingStats.timeInMilliseconds", noPoolMetrics),
	inert("metrics.rollingStats.numBuckets", noPoolMetrics),
)

var collapserProperties = tableOf("collapser",
	property{name: "maxRequestsInBatch", key: "batch-size", syntax: converted("a whole number of at least 1", 1, math.MaxInt32, func(n int) any {
		if n == math.MaxInt32 { // Hystrix's way to say that there is no limit
			return 0
		}
		return n
	})},
	property{name: "timerDelayInMilliseconds", key: "batch-delay", syntax: milliseconds(0)},
	property{name: "requestCache.enabled", key: propCollapserCache, syntax: flag().syntax()},
	inert("metrics.rollingStats.timeInMilliseconds", noCollapserMetrics),
	inert("metrics.rollingStats.numBuckets", noCollapserMetrics),
	inert("metrics.rollingPercentile.enabled", noCollapserMetrics),
	inert("metrics.rollingPercentile.timeInMilliseconds", noCollapserMetrics),
	inert("metrics.rollingPercentile.numBuckets", noCollapserMetrics),
	inert("metrics.rollingPercentile.bucketSize", noCollapserMetrics),
)

func milliseconds(least int) syntax { return timeIn(time.Millisecond, "milliseconds", least) }
