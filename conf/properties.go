package conf

import (
	"math"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/spring"
)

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

// A property is one of Hystrix's keys.
type property struct {
	name string
	// key is the name under which the value is stored.
	key string
	syntax
	// refusal is what to say of a value of zero or less, which in Hystrix has a
	// meaning that here would become "off".
	refusal string
	// idle says why the property does nothing.
	idle string
	// relaxed is name in the form that it is matched in.
	relaxed string
}

var commandProperties = propertyTable(
	property{name: "execution.isolation.strategy", key: keyIsolation, syntax: syntax{"THREAD or SEMAPHORE", func(v *hocon.Value) (any, bool) {
		isolation, ok := map[string]Isolation{"thread": IsolationGoroutine, "semaphore": IsolationInline}[word(v)]
		return isolation, ok
	}}},
	property{name: "execution.isolation.thread.timeoutInMilliseconds", key: keyCallTimeout,
		syntax:  converted("a whole number of milliseconds", math.MinInt32, math.MaxInt32, func(ms int) any { return time.Duration(ms) * time.Millisecond }),
		refusal: "expected at least 1: in Hystrix this fails every call (execution.timeout.enabled = false turns the timeout off)"},
	property{name: propTimeoutEnabled, syntax: flag().syntax()},
	same("execution.isolation.thread.interruptOnTimeout", "cancel-on-timeout"),
	same("execution.isolation.thread.interruptOnFutureCancel", "cancel-with-caller"),
	same("execution.isolation.thread.interruptOnCancel", "cancel-with-caller"),
	property{name: propSemaphore, syntax: count(0).syntax(), refusal: rejectsEverything},
	same("fallback.enabled", "fallback"),
	property{name: "fallback.isolation.semaphore.maxConcurrentRequests", key: keyMaxFallbacks, syntax: count(0).syntax(),
		refusal: "expected at least 1: in Hystrix, 0 rejects every fallback (fallback.enabled = false does that here)"},
	property{name: propCircuitEnabled, syntax: flag().syntax()},
	// No circuit opens on no calls, so a volume of 0 acts as 1 does.
	property{name: "circuitBreaker.requestVolumeThreshold", key: "minimum-calls",
		syntax: converted("a whole number of at least 0", 0, math.MaxInt32, func(n int) any { return max(n, 1) })},
	property{name: "circuitBreaker.errorThresholdPercentage", key: keyFailureRate,
		syntax:  converted("a whole number from 1 to 100", 0, 100, func(n int) any { return float64(n) }),
		refusal: "expected at least 1: in Hystrix, 0 opens the circuit even when no call fails"},
	// Hystrix probes once more than the sleep window has passed, by a clock of milliseconds.
	property{name: "circuitBreaker.sleepWindowInMilliseconds", key: keyResetTimeout,
		syntax: converted("a whole number of milliseconds, at least 0", 0, math.MaxInt32, func(ms int) any { return time.Duration(max(ms, 1)) * time.Millisecond })},
	property{name: propForceOpen, syntax: flag().syntax()},
	property{name: propForceClosed, syntax: flag().syntax()},
	property{name: "metrics.rollingStats.timeInMilliseconds", key: keyWindow, syntax: milliseconds(1)},
	same("metrics.rollingStats.numBuckets", keyWindowBuckets),
	property{name: "metrics.healthSnapshot.intervalInMilliseconds", syntax: count(0).syntax(), idle: "the circuit opens on the call that trips it, not at the next snapshot"},
	same("metrics.rollingPercentile.enabled", "latency"),
	property{name: "metrics.rollingPercentile.timeInMilliseconds", key: keyLatencyWindow, syntax: milliseconds(1)},
	same("metrics.rollingPercentile.numBuckets", keyLatencyBuckets),
	property{name: "metrics.rollingPercentile.bucketSize", syntax: count(0).syntax(), idle: "latencies go into a histogram, which needs no cap on samples"},
	same("requestCache.enabled", keyRequestCache),
	same("requestLog.enabled", "request-log"),
	same("threadPoolKeyOverride", keyPool),
)

const (
	noPoolMetrics      = "a pool keeps no window of its own; its breakers do"
	noCollapserMetrics = "a collapser keeps no window of its own; its breaker does"
)

var threadPoolProperties = propertyTable(
	property{name: propCoreSize, syntax: count(0).syntax()},
	property{name: propMaximumSize, syntax: count(0).syntax()},
	property{name: propDiverge, syntax: flag().syntax()},
	property{name: propMaxQueueSize, syntax: converted("a whole number", math.MinInt32, math.MaxInt32, asIs[int])},
	property{name: propQueueThreshold, syntax: count(0).syntax()},
	idleProperty("threadpool", "keepAliveTimeMinutes", count(0).syntax(), "goroutines are started for each call, not kept in a pool"),
	idleProperty("threadpool", "metrics.rollingStats.timeInMilliseconds", count(0).syntax(), noPoolMetrics),
	idleProperty("threadpool", "metrics.rollingStats.numBuckets", count(0).syntax(), noPoolMetrics),
)

var collapserProperties = propertyTable(
	property{name: "maxRequestsInBatch", key: "batch-size", syntax: converted("a whole number of at least 1", 1, math.MaxInt32, func(n int) any {
		if n == math.MaxInt32 { // Hystrix's way to say that there is no limit
			return 0
		}
		return n
	})},
	property{name: "timerDelayInMilliseconds", key: "batch-delay", syntax: milliseconds(0)},
	property{name: "requestCache.enabled", key: propCollapserCache, syntax: flag().syntax()},
	idleProperty("collapser", "metrics.rollingStats.timeInMilliseconds", count(0).syntax(), noCollapserMetrics),
	idleProperty("collapser", "metrics.rollingStats.numBuckets", count(0).syntax(), noCollapserMetrics),
	idleProperty("collapser", "metrics.rollingPercentile.enabled", flag().syntax(), noCollapserMetrics),
	idleProperty("collapser", "metrics.rollingPercentile.timeInMilliseconds", count(0).syntax(), noCollapserMetrics),
	idleProperty("collapser", "metrics.rollingPercentile.numBuckets", count(0).syntax(), noCollapserMetrics),
	idleProperty("collapser", "metrics.rollingPercentile.bucketSize", count(0).syntax(), noCollapserMetrics),
)

// same is a property that is one of our keys under another name.
func same(name, key string) property {
	return property{name: name, key: key, syntax: keyNamed(key).syntax}
}

func idleProperty(section, name string, s syntax, why string) property {
	return property{name: name, key: section + "." + name, syntax: s, idle: why}
}

func milliseconds(least int) syntax { return timeIn(time.Millisecond, "milliseconds", least) }

func converted(want string, least, most int, convert func(int) any) syntax {
	return syntax{want, func(v *hocon.Value) (any, bool) {
		n, err := v.Int()
		return convert(n), err == nil && least <= n && n <= most
	}}
}

func propertyTable(table ...property) []property {
	for i, p := range table {
		table[i].relaxed = spring.Relax(p.name)
		if p.key == "" {
			table[i].key = p.name
		}
	}
	return table
}

// tail splits path before the last parts, as many as the property's name has.
// An id may hold dots too, so a path can only be understood from its end.
func (p *property) tail(path string) (id, tail string, hasID bool) {
	id = path
	for range strings.Count(p.name, ".") + 1 {
		if id, _, hasID = cutLast(id); !hasID {
			return "", path, false
		}
	}
	return id, path[len(id)+1:], true
}

// findProperty returns the property that path ends in, or nil.
func findProperty(table []property, path string) *property {
	relaxed := "." + spring.Relax(path)
	for i := range table {
		if before, ok := strings.CutSuffix(relaxed, table[i].relaxed); ok && strings.HasSuffix(before, ".") {
			return &table[i]
		}
	}
	return nil
}

// nearestProperty allows for a wrong letter, and for parts that were left out.
func nearestProperty(table []property, path string) string {
	_, afterID, _ := strings.Cut(path, ".")
	best, bestScore := "", math.MaxFloat64
	for _, p := range table {
		_, tail, _ := p.tail(path)
		edits := float64(min(distance(tail, p.name), distance(afterID, p.name)))
		if afterID != "" && strings.HasSuffix(p.relaxed, spring.Relax(afterID)) {
			edits /= 4
		}
		if score := edits / float64(len(p.name)); score < bestScore {
			best, bestScore = p.name, score
		}
	}
	return best
}
