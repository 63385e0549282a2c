package conf

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// maxBaseConfigs bounds a chain of baseConfig, and so ends a cycle.
const maxBaseConfigs = 16

const noCircuitBlock = "there is no circuitbreaker block"

// A policyName names one block of resilience4j's: an instance or a config, of one kind.
type policyName struct {
	kind     *section
	name     string
	isConfig bool
}

func (r *reader) policyBlock(n node, listAndName string) block {
	list, name, named := strings.Cut(listAndName, ".")
	list = formats.Relax(list)
	switch lists := []string{"instances", "configs", "backends", "limiters"}; {
	case !slices.Contains(lists, list):
		r.reportBadKey(n, func() string { return "is not under instances or configs" + didYouMean(list, lists) })
		return nil
	case !named && !n.isEmptyBlock():
		r.reportBadKey(n, func() string { return "needs a name after " + list })
		return nil
	case !named:
		return nil
	}
	at := policyName{n.section, name, list == "configs"}
	r.hasInstances[n.section] = r.hasInstances[n.section] || !at.isConfig
	if name == defaultID && !at.isConfig {
		r.reportBadKey(n, func() string {
			return noEffect + "in resilience4j this is one breaker, and here no breaker is named default; rename it, or move it to configs.default for all names"
		})
		return nil
	}
	if r.policies[at] == nil {
		r.policies[at] = block{keyPreset: impliedPreset(n, PresetResilience4j)}
	}
	return r.policies[at]
}

// joinPolicies makes one breaker of the blocks that have one name.
func (r *reader) joinPolicies() {
	isBase, hasCircuits := map[string]bool{}, false
	for at, b := range r.policies {
		if base := b[propBaseConfig]; base != nil {
			isBase[base.value.(string)] = true
		}
		hasCircuits = hasCircuits || at.kind == circuitPolicy
	}
	// Each breaker's origin is the first line that names it. A config that is used as a base is not a breaker.
	causes := map[string]*entry{}
	for at, b := range r.policies {
		if !at.isConfig || !isBase[at.name] || at.name == defaultID {
			causes[at.name] = earlier(causes[at.name], b[keyPreset])
		}
	}
	var defaults block
	if cause := causes[defaultID]; cause != nil {
		defaults = r.join(defaultID, hasCircuits)
		r.storeJoined(defaultID, cause, defaults, nil)
	}
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		if name != defaultID && !r.stopped() {
			r.storeJoined(name, causes[name], r.join(name, false), defaults)
		}
	}
}

// storeJoined stores each value with the precedence that it has in resilience4j. Values that an id
// inherits from default are not copied to the id, so that code for the id can override them.
func (r *reader) storeJoined(id string, cause *entry, joined, defaults block) {
	n := nodeOf(cause)
	files, library := r.idBlock(n, id), block{}
	r.spend(n, slotCost*len(joined))
	r.imply(n, r.ids, id, keyPreset, cause)
	for key, e := range joined {
		switch inherited := defaults[key]; {
		case !e.translated:
			library[key] = e
		case inherited == nil || inherited.written != e.written || !equal(inherited.value, e.value):
			r.put(files, key, e)
		}
	}
	for key, e := range defaults {
		if own := joined[key]; e.translated && !e.inert && (own == nil || !own.translated) { // The id's base does not build on default.
			r.ids[id].implied[key] = chain{library, r.builtIn.presets[PresetResilience4j], r.builtIn.standard}.find(key).entry
		}
	}
	l := r.ids[id]
	l.beforePreset = library
	r.ids[id] = l
}

// bases returns the blocks of one kind that apply to a name, highest precedence first, as resilience4j 2.4 finds them.
func (r *reader) bases(kind *section, name string) (bases chain) {
	config := func(name string) block { return r.policies[policyName{kind, name, true}] }
	instance, isCircuit := r.policies[policyName{kind, name, false}], kind == circuitPolicy
	if instance != nil {
		bases = append(bases, instance)
	} else if (kind == retryPolicy || kind == rateLimiterPolicy) && r.hasInstances[kind] && (name == defaultID || config(name) == nil) {
		return nil // In Java, annotations choose the calls that get these. The listed instances are our best guess at them.
	}
	if own := config(name); own != nil && (instance == nil || isCircuit && instance[propBaseConfig] == nil) {
		bases = append(bases, own)
	}
	for len(bases) > 0 && bases[len(bases)-1][propBaseConfig] != nil {
		e := bases[len(bases)-1][propBaseConfig]
		switch base := config(e.value.(string)); {
		case base == nil:
			r.problems.at(e, fmt.Sprintf("expected a name under %s.configs, found %q", kind.path, shorten(e.value.(string))))
			return nil
		case len(bases) > maxBaseConfigs:
			r.problems.at(e, fmt.Sprintf("is in a cycle of configs, or a chain of more than %d", maxBaseConfigs))
			return nil
		default:
			bases = append(bases, base)
		}
	}
	// A circuit breaker's named config starts from the library's defaults. All else builds on default.
	endsInConfig := len(bases) > 1 || len(bases) == 1 && instance == nil
	if config(defaultID) != nil && (!isCircuit || !endsInConfig) {
		bases = append(bases, config(defaultID))
	}
	return bases
}

// join converts all the blocks of one name to our keys. Entries without translated set are resilience4j's defaults.
func (r *reader) join(name string, keepCircuit bool) block {
	b := block{}
	add := func(bases chain) bool {
		for _, base := range slices.Backward(bases) {
			for old, keys := range oldProperties {
				for _, key := range keys {
					b[key] = cmp.Or(base[old], b[key])
				}
			}
			maps.Copy(b, base)
		}
		return len(bases) > 0
	}
	if bases := r.bases(circuitPolicy, name); add(bases) {
		b.joinWindow()
		b.joinSheds()
		r.joinOpenPeriod(b, bases)
	} else if !keepCircuit {
		b[keyFailureRate], b[keySlowCallDuration] = libraryDefault(0.0, noCircuitBlock), libraryDefault(noTime, noCircuitBlock)
	}
	if add(r.bases(timeLimiterPolicy, name)) {
		b.orDefault(keyCallTimeout, time.Second)
	}
	if bases := r.bases(retryPolicy, name); add(bases) {
		r.joinRetryWaits(b, bases)
		b.joinAttempts()
	}
	semaphore, threads := r.bases(bulkheadPolicy, name), r.bases(threadPoolPolicy, name)
	hasInstance := func(kind *section) bool { return r.policies[policyName{kind, name, false}] != nil }
	if (semaphore == nil || hasInstance(threadPoolPolicy) && !hasInstance(bulkheadPolicy)) && add(threads) {
		b.orDefault(keyMaxQueuedCalls, 100)
		b.orDefault(keyMaxConcurrentCalls, max(runtime.NumCPU(), b.orDefault(propCoreThreads, 1).value.(int)))
	} else if add(semaphore) {
		b.orDefault(keyMaxConcurrentCalls, 25)
		b.orDefault(keyMaxWait, noTime)
		if hasInstance(threadPoolPolicy) && threads != nil {
			r.warnings.at(threads[0][keyPreset], noEffect+"a breaker has one bulkhead, and this name is under resilience4j.bulkhead too")
		}
	}
	if add(r.bases(rateLimiterPolicy, name)) {
		r.joinRateLimit(b)
	}
	maps.DeleteFunc(b, func(key string, e *entry) bool {
		return e == nil || key == keyPreset || keyNamed(key) == nil && !e.inert
	})
	return b
}

func libraryDefault(value any, note string) *entry {
	return &entry{value: value, origin: origin{name: string(PresetResilience4j) + " preset"}, note: note}
}

// orDefault gives a key the library's default if it is not written, and returns its entry.
func (b block) orDefault(key string, value any) *entry {
	if b[key] == nil {
		b[key] = libraryDefault(value, "")
	}
	return b[key]
}

// writtenOf returns first if a file set it, and otherwise second.
func writtenOf(first, second *entry) *entry {
	if first.translated {
		return first
	}
	return second
}

func (b block) joinWindow() {
	size, byTime := b.orDefault(propWindowSize, 100), b.orDefault(propWindowType, false)
	if n, from := size.value.(int), writtenOf(size, byTime); byTime.value == true {
		b[keyWindow], b[keyWindowBuckets] = from.with(time.Duration(n)*time.Second, ""), from.with(min(n, maxBuckets), "")
	} else if from.translated {
		b[keyWindow] = from.with(callCount(n), "")
	}
}

// joinSheds derives shed-is-failure from the lists of errors. In Java a full bulkhead throws an
// exception, which the circuit breaker judges like any other.
func (b block) joinSheds() {
	namesSheds := func(list *entry) bool {
		return slices.ContainsFunc(list.value.([]string), func(class string) bool {
			_, class, _ = cutLast(class)
			return slices.Contains([]string{"BulkheadFullException", "RuntimeException", "Exception", "Throwable"}, class)
		})
	}
	if ignored := b[keyIgnoredErrors]; ignored != nil && namesSheds(ignored) {
		b[keyShedIsFailure] = ignored.with(false, "")
	} else if counted := b[keyCountedErrors]; counted != nil && len(counted.value.([]string)) > 0 && !namesSheds(counted) {
		b[keyShedIsFailure] = counted.with(false, "")
	}
}

func (r *reader) joinRateLimit(b block) {
	calls, period := b.orDefault(propLimitForPeriod, 50), b[propRefreshPeriod]
	if period == nil {
		if calls.translated {
			r.warnings.at(calls, "limits nothing without limitRefreshPeriod, whose default is 500ns")
		}
		return
	}
	limit := RateLimit{Calls: float64(calls.value.(int)), Per: period.value.(time.Duration)}
	if !keyNamed(keyRateLimit).valid(limit) {
		r.warnings.at(period, noEffect+"expected "+keyNamed(keyRateLimit).want)
		return
	}
	from := writtenOf(calls, period)
	b[keyRateLimit], b[keyRateBurst] = from.with(limit, ""), from.with(calls.value, "")

	forPermit, forSlot := b.orDefault(propPermitWait, 5*time.Second), b[keyMaxWait]
	switch {
	case forSlot == nil && forPermit.value == noTime: // auto waits in a thread pool's queue, and not for a rate limit
	case forSlot == nil || forSlot.value == forPermit.value:
		b[keyMaxWait] = forPermit
	default:
		if forPermit.value.(time.Duration) > forSlot.value.(time.Duration) {
			b[keyMaxWait] = forPermit
		}
		r.warnings.at(writtenOf(b[keyMaxWait], from), fmt.Sprintf("a breaker has one max-wait, so its bulkhead and its rate limit both wait up to %v", b[keyMaxWait].value))
	}
}
