package conf

import (
	"cmp"
	"math"
	"time"
)

// resilience4j does not inherit the keys of backoff and jitter one by one. It takes them together
// from the nearest block that sets the wait's duration, and this file does the same.

// What resilience4j uses when backoff or jitter is turned on without a number.
const (
	libraryMultiplier = 1.5
	libraryJitter     = .5
)

func isOn(e *entry) bool { return e != nil && e.value == true }

func (r *reader) joinOpenPeriod(b block, bases chain) {
	period, rule := bases.find(keyResetTimeout), block{}
	var own block
	if period.entry != nil {
		own = bases[period.depth]
	}
	if on := own[propExponential]; isOn(on) {
		rule[propExponential], rule[keyBackoff] = on, cmp.Or(own[keyBackoff], on.with(libraryMultiplier, ""))
		if own[keyBackoff] != nil {
			rule[keyMaxResetTimeout] = own[keyMaxResetTimeout]
		}
	} else if on := own[propRandomized]; isOn(on) {
		rule[propRandomized], rule[keyRandomFactor] = on, cmp.Or(own[keyRandomFactor], on.with(libraryJitter, ""))
	}
	r.applyWaitRule(b, rule, bases, period, "it needs waitDurationInOpenState and its enable key in the same block, and a cap needs the multiplier",
		keyBackoff, keyMaxResetTimeout, keyRandomFactor)
}

// joinRetryWaits differs from joinOpenPeriod as the library does: the block with the duration
// inherits all but the factor of jitter, and backoff and jitter can be combined.
func (r *reader) joinRetryWaits(b block, bases chain) {
	wait, rule := bases.find(keyRetryBackoff), block{}
	written := func(key string) *entry { return bases[wait.depth:].find(key).entry }
	grows, varies, growth := written(propExponential), written(propRandomized), written(keyRetryMultiplier)
	var factor *entry
	if isOn(varies) {
		if !isOn(grows) || growth != nil {
			factor = bases[wait.depth][keyRetryJitter]
		}
		rule[propRandomized], rule[keyRetryJitter] = varies, cmp.Or(factor, varies.with(libraryJitter, ""))
	}
	if isOn(grows) {
		rule[propExponential], rule[keyRetryMultiplier] = grows, cmp.Or(growth, grows.with(libraryMultiplier, ""))
		if growth != nil && (!isOn(varies) || factor != nil) {
			rule[keyMaxRetryBackoff] = written(keyMaxRetryBackoff)
		}
	}
	r.applyWaitRule(b, rule, bases, wait, "it needs waitDuration in the same block and its enable key; with backoff, a factor needs the multiplier, and a cap needs both",
		keyRetryMultiplier, keyMaxRetryBackoff, keyRetryJitter)

	// The library's jitter goes both ways, and ours only shortens, so ours starts from the longest wait.
	if jitter := b[keyRetryJitter]; jitter != nil {
		const note = "randomizedWaitFactor varies the wait both ways"
		f := jitter.value.(float64)
		b[keyRetryBackoff] = wait.with(saturated(float64(wait.value.(time.Duration))*(1+f)), note)
		b[keyRetryJitter] = jitter.with(math.Round(2*f/(1+f)*1000)/1000, note)
	}
}

// applyWaitRule copies the keys from rule to b, and warns of any that a file sets but resilience4j would ignore.
func (r *reader) applyWaitRule(b, rule block, bases chain, wait choice, why string, keys ...string) {
	for _, key := range append(keys, propExponential, propRandomized) {
		if c := bases.find(key); c.entry != rule[key] && c.entry != nil && c.depth <= wait.depth && !c.is(false) {
			r.warnings.at(c.entry, "has no effect, as in resilience4j: "+why)
		}
		b[key] = rule[key]
	}
}

// joinAttempts gives each attempt the time limit, as in resilience4j, and the call enough time for them all.
func (b block) joinAttempts() {
	attempts := b.orDefault(keyMaxAttempts, 3).value.(int)
	first, limit := b.orDefault(keyRetryBackoff, 500*time.Millisecond).value.(time.Duration), b[keyCallTimeout]
	if attempts == 1 || limit == nil {
		return
	}
	retries := float64(attempts - 1)
	waits := float64(first) * retries
	if growth := b[keyRetryMultiplier]; growth != nil && !equal(growth.value, 1.0) && first > 0 {
		m := growth.value.(float64)
		waits = float64(first) * ((math.Pow(m, retries) - 1) / (m - 1))
	}
	if longest := b[keyMaxRetryBackoff]; longest != nil && longest.value != noTime {
		waits = min(waits, float64(longest.value.(time.Duration))*retries)
	}
	total := saturated(float64(attempts)*float64(limit.value.(time.Duration)) + waits)
	b[keyAttemptTimeout], b[keyCallTimeout] = limit, limit.with(total, "time for every attempt, and the waits between them")
}

func saturated(nanoseconds float64) time.Duration {
	return time.Duration(min(nanoseconds, math.MaxInt64/2))
}
