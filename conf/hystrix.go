package conf

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/internal/spring"
)

// isCollapser marks, in a level's implied block, an id written as a collapser.
const isCollapser = "collapser"

func (r *reader) readCommand(n node) {
	id, p, e := r.readProperty(n, commandProperties)
	if e == nil {
		return
	}
	key := p.key
	if key == keyPool && id == defaultID {
		key, e.idle, e.note = p.name, true, "Hystrix reads it only for a named command"
	}
	r.put(r.idBlock(n, id), key, e)
	r.markHystrix(n, r.ids, id, keyPreset, e)
}

func (r *reader) readCollapser(n node) {
	if id, p, e := r.readProperty(n, collapserProperties); e != nil {
		r.put(r.idBlock(n, id), p.key, e)
		r.markHystrix(n, r.ids, id, keyPreset, e)
		r.markHystrix(n, r.ids, id, isCollapser, e)
	}
}

func (r *reader) readThreadPool(n node) {
	if pool, p, e := r.readProperty(n, threadPoolProperties); e != nil {
		r.put(r.blockOf(n, r.pools, pool), p.key, e)
		r.markHystrix(n, r.pools, pool, keyPreset, e)
	}
}

// readProperty returns a nil entry if there is nothing to store.
func (r *reader) readProperty(n node, table []property) (id string, p *property, e *entry) {
	if n.isEmptyBlock() {
		return "", nil, nil
	}
	if p = findProperty(table, n.rest()); p == nil {
		r.refuse(n, "unknown Hystrix property; did you mean "+nearestProperty(table, n.rest())+"?")
		return "", nil, nil
	}
	id, _, hasID := p.tail(n.rest())
	if !hasID {
		r.refuse(n, fmt.Sprintf("a name must come before the property; did you mean %s.default.%s?", n.root(), p.name))
		return "", nil, nil
	}
	if name, misplaced := cutSection(id); misplaced {
		message := fmt.Sprintf("this names the command %q; did you mean %s.%s.%s?", shorten(id), n.root(), shorten(name), p.name)
		if name == defaultID {
			r.refuse(n, message)
		} else {
			r.warnings.add(originOf(n.Value), n.path, message)
		}
	}
	if e = r.parse(n, p.syntax); e == nil {
		return "", nil, nil
	}
	e.hystrix, e.idle, e.note = true, p.idle != "", p.idle
	if !isPositive(e.value) {
		e.refusal = p.refusal
	}
	if r.firstHystrix == nil {
		r.firstHystrix = e
	}
	return id, p, e
}

// cutSection finds the start of a property inside an id, which is what comes of
// YAML that is indented too far, and returns what is before it.
func cutSection(id string) (before string, found bool) {
	parts := strings.Split(id, ".")
	i := slices.IndexFunc(parts[1:], func(part string) bool {
		return slices.Contains([]string{"execution", "circuitbreaker", "fallback", "metrics"}, spring.Relax(part))
	})
	return strings.Join(parts[:i+1], "."), i >= 0
}

func isPositive(value any) bool {
	switch n := value.(type) {
	case int:
		return n > 0
	case float64:
		return n > 0
	case time.Duration:
		return n > 0
	}
	return true
}

// markHystrix is imply for a name that a file has, which must be paid for.
func (r *reader) markHystrix(n node, levels map[string]level, name, key string, cause *entry) {
	if levels[name].implied[key] == nil {
		r.spend(n, blockCost)
		imply(levels, name, key, cause)
	}
}

// imply records that cause, being one of Hystrix's keys, marks a name as Hystrix's.
func imply(levels map[string]level, name, key string, cause *entry) {
	l := levels[name]
	if l.implied == nil {
		l.implied = block{}
		levels[name] = l
	}
	if l.implied[key] == nil {
		l.implied[key] = &entry{value: PresetHystrix, origin: cause.origin, written: cause.written, note: "implied by Hystrix's keys"}
	}
}

// chooseDefaultPreset gives default the hystrix preset only when no breaker is
// written in another dialect, whose own defaults it would change. Our own keys
// may add to a block of Hystrix's without counting as one.
func (r *reader) chooseDefaultPreset() {
	if r.firstHystrix == nil {
		return
	}
	mixed := r.sawOtherDialect
	for id := range r.nativeIDs {
		mixed = mixed || r.ids[id].implied == nil
	}
	if !mixed {
		imply(r.ids, defaultID, keyPreset, r.firstHystrix)
		return
	}
	defaults := r.ids[defaultID]
	delete(defaults.implied, keyPreset)
	if defaults.files[keyPreset] == nil {
		r.warnings.at(r.firstHystrix, "other dialects are present, so ids with no Hystrix keys of their own get the standard preset; "+
			"set circuit-breaker.default.preset to say which you want")
	}
}

// applyHystrixSwitches derives the keys that several properties decide together.
func (r *resolution) applyHystrixSwitches() {
	if limit := r.find(propSemaphore); r.find(keyIsolation).is(IsolationInline) && limit.beats(r.find(keyMaxConcurrentCalls)) {
		r.derived[keyMaxConcurrentCalls] = limit
	}
	if cache := r.find(propCollapserCache); cache.beats(r.find(keyRequestCache)) && r.find(isCollapser).depth < r.defaultDepth() {
		r.derived[keyRequestCache] = cache
	}

	r.switchOff(propTimeoutEnabled, keyCallTimeout, noTime)
	r.switchOff(propCircuitEnabled, keyMaxFailures, 0)
	r.switchOff(propCircuitEnabled, keyFailureRate, 0.0)
	r.switchOff(propCircuitEnabled, keySlowCallDuration, noTime)

	force := r.find(keyForce)
	open, closed := strongest(force, r.find(propForceOpen)), strongest(force, r.find(propForceClosed))
	opens := open.is(true) || open.is(ForceOpen)
	switch {
	case opens && !r.isSwitchedOff(propCircuitEnabled, open):
		r.derived[keyForce] = open.derive(ForceOpen, "")
	case closed.is(true) || closed.is(ForceClosed):
		r.derived[keyForce] = closed.derive(ForceClosed, "")
	case opens:
		r.derived[keyForce] = r.find(propCircuitEnabled).derive(ForceNone, "a disabled circuit cannot be forced open")
	default:
		r.derived[keyForce] = strongest(open, closed).derive(ForceNone, "")
	}
}

func (r *resolution) switchOff(property, key string, none any) {
	if value := r.find(key); r.isSwitchedOff(property, value) && (value.hystrix || !value.is(none)) {
		r.derived[key] = r.find(property).derive(none, "")
	}
}

// isSwitchedOff reports whether a property that is false overrules a value. It
// always overrules Hystrix's own keys, which is how Hystrix behaves; ours, which
// have no separate switch, overrule it from a stronger place.
func (r *resolution) isSwitchedOff(property string, value choice) bool {
	enabled := r.find(property)
	return enabled.is(false) && (value.hystrix || !value.beats(enabled))
}
