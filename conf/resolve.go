package conf

import (
	"fmt"
	"slices"
	"time"
)

// A resolution is the working out of one id's settings, with their origins.
type resolution struct {
	chain
	id string
	// standard is the end of the chain, already worked out.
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
		l := c.ids[c.spelling(c.ids, name)]
		if l.files == nil {
			l.files = c.fromEnvironment(name)
		}
		if r.chain = append(r.chain, l.files, l.code, l.implied); beforePreset == nil {
			beforePreset = l.beforePreset
		}
	}
	for name := range lineage(id) {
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

// restrictToServer derives what Config.ForServers promises.
func (r *resolution) restrictToServer() {
	impose := func(name string, value any, note string) {
		r.derived[name] = choice{entry: &entry{value: value, origin: origin{name: "server middleware"}, note: note}}
	}
	for _, rule := range []struct {
		name string
		off  any
	}{{keyCallTimeout, noTime}, {keyMaxFailures, 0}, {keyFailureRate, 0.0}, {keySlowCallDuration, noTime}} {
		if r.get(rule.name).depth >= r.defaultDepth() {
			impose(rule.name, rule.off, "off on a server unless set for the id or its group")
		}
	}
	if r.get(keyShedIsFailure).depth >= r.presetDepth() {
		impose(keyShedIsFailure, false, "a preset does not turn this on for a server")
	}
	impose(keyCallerDeadline, CallerDeadlineIgnore, "a server does not trust its callers' deadlines")
	impose(keyMaxAttempts, 1, "a server runs a request once")
	impose(keyAttemptTimeout, noTime, "a server runs a request once")
	impose(keyHedgeBudget, 0.0, "a server runs a request once")
}

// refusableKeys are those whose entries may have a refusal.
var refusableKeys = []string{keyCallTimeout, keyFailureRate, keyMaxConcurrentCalls, keyMaxQueuedCalls, keyMaxFallbacks}

// check reports values that are impossible together, or once in force.
func (r *resolution) check(found *problems) {
	s := r.settings()
	for _, name := range refusableKeys {
		if c := r.get(name); c.refusal != "" {
			found.at(c.entry, c.refusal)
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
