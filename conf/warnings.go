package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// Warnings returns the settings that are legal but probably not what was meant.
func (c *Config) Warnings() []*Problem {
	var found problems
	usedPools := map[string]bool{defaultID: true}
	for name := range c.names() {
		r := c.resolve(name)
		s := r.settings()
		usedPools[s.Pool], usedPools[s.RateLimit.Pool] = true, true
		if _, written := c.ids[name]; written || c.envOnly[name] != nil {
			r.addWarnings(&s, &found)
		}
	}
	for name, pool := range c.pools {
		if e := earliest(pool.files); e != nil && !usedPools[name] {
			found.at(e, fmt.Sprintf("no breaker is in the pool %q", name))
		}
	}
	for id, l := range c.ids {
		if e := earliest(l.files); e != nil {
			if message := idWarning(id, l.files); message != "" {
				found.at(e, message)
			}
		}
	}
	c.warnOfMisspeltVariables(&found)
	var all []*Problem
	for _, p := range slices.Concat(c.warnings, c.variableWarnings, found.sorted()) {
		all = append(all, new(*p))
	}
	return all
}

// featureKeys has words that people write between an id and a key, as in users.retry.max-attempts,
// each with the keys that give the mistake away. Such a word becomes part of the id.
var featureKeys = map[string][]string{
	"retry":       {keyMaxAttempts, keyAttemptTimeout, keyRetryBackoff},
	"retries":     {keyMaxAttempts, keyAttemptTimeout, keyRetryBackoff},
	"bulkhead":    {keyMaxConcurrentCalls, keyMaxQueuedCalls, keyMaxWait},
	"ratelimiter": {keyRateLimit, keyRateBurst},
	"timeout":     {keyCallTimeout},
	"sliding":     {keyWindow},
}

// idWarning returns a warning if an id with the settings b looks like a mistake, and otherwise "".
func idWarning(id string, b block) string {
	first, rest, dotted := strings.Cut(id, ".")
	beforeLast, last, _ := cutLast(id)
	switch {
	case id != defaultID && distance(id, defaultID) <= 1, dotted && first == defaultID:
		return fmt.Sprintf("%q is an ordinary id; did you mean default?", id)
	case !dotted:
		return ""
	case breakerKeys.byName[formats.Relax(last)] != nil:
		return fmt.Sprintf("settings are flat, so this is the id %q, not the key %s", id, last)
	case b.only(featureKeys[formats.Relax(last)]) != nil:
		return fmt.Sprintf("settings are flat, so this is the id %q; did you mean %q?", id, beforeLast)
	case slices.Contains([]string{"instances", "configs", "breakers"}, formats.Relax(first)):
		return fmt.Sprintf("ids come directly under the root, so this is the id %q; did you mean %q?", id, rest)
	}
	return ""
}

func earliest(b block) (first *entry) {
	for _, e := range b {
		first = earlier(first, e)
	}
	return first
}

func (r *resolution) addWarnings(s *Settings, found *problems) {
	if !s.Enabled {
		return
	}
	// warn blames the strongest of the keys involved, which is the one to change.
	warn := func(when bool, message string, first string, others ...string) {
		if !when {
			return
		}
		blamed := r.get(first)
		for _, name := range others {
			blamed = strongest(blamed, r.get(name))
		}
		found.at(blamed.entry, message)
	}
	slowRule := s.SlowCallDuration > 0 && s.SlowCallRate > 0
	warn(s.MaxFailures == 0 && s.FailureRate == 0 && !slowRule && s.Force != ForceOpen && r.get(keyFailureRate).note != noCircuitBlock,
		"the breaker can never open: max-failures, failure-rate and the rule for slow calls are all off", keyMaxFailures, keyFailureRate)
	warn(s.Force == ForceOpen, "the breaker is forced open, and rejects every call", keyForce)
	warn(s.Force == ForceClosed, "the breaker is forced closed, and its circuit rejects nothing", keyForce)
	warn(slowRule && s.CallTimeout > 0 && s.SlowCallDuration >= s.CallTimeout && r.get(keySlowCallDuration).depth < r.presetDepth(),
		"slow-call-duration is not below call-timeout, so a call times out before it is slow", keySlowCallDuration, keyCallTimeout)
	warn(s.CallTimeout > 0 && s.AttemptTimeout >= s.CallTimeout,
		"attempt-timeout is not below call-timeout, which covers all attempts", keyAttemptTimeout, keyCallTimeout)
	warn(s.MaxResetTimeout > 0 && s.MaxResetTimeout < s.ResetTimeout,
		"max-reset-timeout is below reset-timeout", keyMaxResetTimeout, keyResetTimeout)
	warn(s.ResetTimeout == Auto && (s.ExponentialBackoff != 1 || s.MaxResetTimeout != 0 || s.RandomFactor != 0 || s.HalfOpenProbes != 1 || s.HalfOpenRule == HalfOpenByRate || s.ProbeTimeout != 0),
		"has no effect, since reset-timeout = auto times its own probes", keyBackoff, keyMaxResetTimeout, keyRandomFactor, keyHalfOpenProbes, keyHalfOpenRule, keyProbeTimeout)
	warn(s.HalfOpenRule == HalfOpenByRate && s.FailureRate == 0 && s.MaxFailures != 0,
		"failure-rate is off, so under half-open-rule = rate any failed probe reopens the circuit", keyHalfOpenRule, keyFailureRate)
	warn(s.WindowCalls > 0 && s.FailureRate == 0 && !slowRule && s.MaxFailures != 0 && r.get(keyWindow).depth < r.presetDepth(),
		"has no effect, since failure-rate and slow-call-duration are off", keyWindow)
	warn(s.MaxQueuedCalls > 0 && s.MaxConcurrentCalls == 0,
		"nothing ever queues, since max-concurrent-calls is off", keyMaxQueuedCalls)
	warn(s.RateBurst != Auto && r.find(keyRateLimit).depth >= r.presetDepth() && s.RateLimit.Calls == 0, "has no effect, since rate-limit is off", keyRateBurst)
	warn(s.HedgeDelay != Auto && r.find(keyHedgeBudget).depth >= r.presetDepth(), "has no effect, since hedge-budget is off", keyHedgeDelay)
	warn(s.HedgeBudget > 0 && s.MaxConcurrentCalls == 1, "no call is ever hedged, since a hedge needs a second slot", keyHedgeBudget, keyMaxConcurrentCalls)
	whitelist, ignored := r.get(keyWhitelist), r.get(keyIgnoredErrors)
	warn(strongest(whitelist, ignored).depth < layersPerLevel && overlap(s.ExceptionWhitelist, s.IgnoredErrors),
		"an error is in both exception-whitelist and ignored-errors", keyIgnoredErrors, keyWhitelist)

	for i, name := range poolKeys {
		pool := [...]string{s.Pool, s.Pool, s.RateLimit.Pool, s.RateLimit.Pool}[i]
		if own := r.find(name); pool != "" && own.depth == r.find(keyPool).depth && own.depth < r.presetDepth() {
			found.at(own.entry, fmt.Sprintf("has no effect: the limits are those of the pool %q", pool))
		}
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
