package conf

import (
	"fmt"
	"slices"
	"time"
)

// A resolution computes the settings of one id, and where each value came from.
type resolution struct {
	chain
	id string
	// standard is the last block of the chain, already converted to Settings.
	standard *Settings
	// names are the id and its groups. Each has layersPerLevel blocks in the
	// chain, and so has default, which follows them.
	names []string
	// derived replaces what the chain says, for keys that depend on others.
	derived map[string]choice
	// poolFromID is set when the pool is merely named after the id's group.
	poolFromID bool
	// unknownPool is set when the pool should have been defined, and is not.
	unknownPool bool
}

const layersPerLevel = 3

func (c *Config) resolve(id string) *resolution {
	r := &resolution{id: id, standard: c.builtIn.standardSettings, derived: map[string]choice{}, chain: make(chain, 0, 2*layersPerLevel+4)}
	var beforePreset block
	add := func(name string) {
		l := c.ids[c.storedName(c.ids, name)]
		if l.files == nil {
			l.files = c.fromEnvironment(name)
		}
		if r.chain = append(r.chain, l.files, l.code, l.implied); beforePreset == nil {
			beforePreset = l.beforePreset
		}
	}
	for name := range idAndGroups(id) {
		r.names = append(r.names, name)
		add(name)
	}
	add(defaultID)
	r.choosePreset(&c.builtIn, beforePreset)

	r.applyHystrixSwitches()
	r.fitMinimumToWindow()
	c.joinPool(r)
	return r
}

// get returns the value in force for a key.
func (r *resolution) get(name string) choice {
	if c, ok := r.derived[name]; ok {
		return c
	}
	return r.find(name)
}

// defaultDepth and presetDepth are where those parts of the chain begin.
func (r *resolution) defaultDepth() int { return len(r.names) * layersPerLevel }
func (r *resolution) presetDepth() int  { return r.defaultDepth() + layersPerLevel }

func (r *resolution) settings() Settings {
	s := *r.standard
	for _, b := range slices.Backward(r.chain[:len(r.chain)-1]) {
		b.apply(&s)
	}
	for name, c := range r.derived {
		keyNamed(name).set(&s, c.value)
	}
	return s
}

func (b block) apply(s *Settings) {
	for name, e := range b {
		if k := keyNamed(name); k != nil {
			k.set(s, e.value)
		}
	}
}

// impose replaces a value, whatever the chain says. Explain shows source as its origin.
func (r *resolution) impose(source, name string, value any, note string) {
	r.derived[name] = choice{entry: &entry{value: value, origin: origin{name: source}, note: note}}
}

// restrictToServer applies the rules of [Config.ForServers].
func (r *resolution) restrictToServer() {
	const source = "server middleware"
	for _, rule := range []struct {
		name string
		off  any
	}{{keyCallTimeout, noTime}, {keyMaxFailures, 0}, {keyFailureRate, 0.0}, {keySlowCallDuration, noTime}} {
		if r.get(rule.name).depth >= r.defaultDepth() {
			r.impose(source, rule.name, rule.off, "off on a server unless set for the id or its group")
		}
	}
	if r.get(keyShedIsFailure).depth >= r.presetDepth() {
		r.impose(source, keyShedIsFailure, false, "a preset does not turn this on for a server")
	}
	r.impose(source, keyCallerDeadline, CallerDeadlineIgnore, "a server does not trust its callers' deadlines")
	r.impose(source, keyMaxAttempts, 1, "a server runs a request once")
	r.impose(source, keyAttemptTimeout, noTime, "a server runs a request once")
	r.impose(source, keyHedgeBudget, 0.0, "a server runs a request once")
}

// keysThatMayBeInvalid are the keys whose entries may have invalid set.
var keysThatMayBeInvalid = []string{keyCallTimeout, keyFailureRate, keyMaxConcurrentCalls, keyMaxQueuedCalls, keyMaxFallbacks}

// check reports invalid values that are in force, and values that conflict.
func (r *resolution) check(found *problems) {
	s := r.settings()
	for _, name := range keysThatMayBeInvalid {
		if c := r.get(name); c.invalid != "" {
			found.at(c.entry, c.invalid)
		}
	}
	checkBuckets := func(windowKey string, window time.Duration, bucketsKey string, buckets int) {
		if window/time.Duration(buckets) < time.Millisecond {
			found.at(strongest(r.get(bucketsKey), r.get(windowKey)).entry, fmt.Sprintf(
				"expected buckets of at least 1ms, but %s is %v and %s is %d", windowKey, window, bucketsKey, buckets))
		}
	}
	if s.HedgeBudget > 0 && s.CallTimeout > 0 && s.HedgeDelay >= s.CallTimeout {
		found.at(strongest(r.get(keyHedgeDelay), r.get(keyCallTimeout)).entry, fmt.Sprintf(
			"expected a hedge-delay below call-timeout, but they are %v and %v, so no hedge could start", s.HedgeDelay, s.CallTimeout))
	}
	checkBuckets(keyWindow, s.Window, keyWindowBuckets, s.WindowBuckets)
	checkBuckets(keyLatencyWindow, s.LatencyWindow, keyLatencyBuckets, s.LatencyBuckets)
}
