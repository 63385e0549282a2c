package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// isCollapser marks, in a level's implied block, an id written as a collapser.
const isCollapser = "collapser"

func (r *reader) commandBlock(n node, id string) block {
	if n.isEmptyBlock() {
		return nil
	}
	if name, misplaced := cutMisplacedProperty(id); misplaced {
		r.reportBadKey(n, func() string {
			return fmt.Sprintf("this names the command %q; did you mean %s.%s%s?", shorten(id), n.root(), shorten(name), n.rest()[len(id):])
		})
	}
	r.imply(n, r.ids, id, keyPreset, impliedPreset(n, PresetHystrix))
	return r.idBlock(n, id)
}

func (r *reader) collapserBlock(n node, id string) block {
	b := r.commandBlock(n, id)
	if b != nil {
		r.imply(n, r.ids, id, isCollapser, impliedPreset(n, PresetHystrix))
	}
	return b
}

func (r *reader) threadPoolBlock(n node, pool string) block {
	if n.isEmptyBlock() {
		return nil
	}
	r.imply(n, r.pools, pool, keyPreset, impliedPreset(n, PresetHystrix))
	return r.blockOf(n, r.pools, pool)
}

func (r *reader) amendHystrix(id string, p *property, e *entry) (key string) {
	e.hystrix, e.translated = true, true
	if p.key == keyPool && id == defaultID {
		e.inert, e.note = true, "Hystrix reads it only for a named command"
		return p.name
	}
	return p.key
}

// cutMisplacedProperty detects an id that contains the start of a property, such as "a.execution", and
// returns the part before it. YAML that is indented too far gives such ids.
func cutMisplacedProperty(id string) (before string, found bool) {
	parts := strings.Split(id, ".")
	i := slices.IndexFunc(parts[1:], func(part string) bool {
		return slices.Contains([]string{"execution", "circuitbreaker", "fallback", "metrics"}, formats.Relax(part))
	})
	return strings.Join(parts[:i+1], "."), i >= 0
}

// applyHystrixSwitches derives the keys that several properties decide together.
func (r *resolution) applyHystrixSwitches() {
	if limit := r.find(propSemaphore); r.find(keyIsolation).is(IsolationInline) && limit.overrides(r.find(keyMaxConcurrentCalls)) {
		r.derived[keyMaxConcurrentCalls] = limit
	}
	if cache := r.find(propCollapserCache); cache.overrides(r.find(keyRequestCache)) && r.find(isCollapser).depth < r.defaultDepth() {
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

// isSwitchedOff reports whether a property such as execution.timeout.enabled is false and
// disables value. As in Hystrix, it always disables a value written in Hystrix's keys. A value
// written in our own keys stays on if it has a higher precedence than the property.
func (r *resolution) isSwitchedOff(property string, value choice) bool {
	enabled := r.find(property)
	return enabled.is(false) && (value.hystrix || !value.overrides(enabled))
}

// threadPoolSize works out how many calls a Hystrix thread pool runs and queues.
func threadPoolSize(pool chain) (workers, queue choice) {
	number := func(c choice) int { n, _ := c.value.(int); return n }
	core, maximum, diverge := pool.find(propCoreSize), pool.find(propMaximumSize), pool.find(propDiverge)
	capacity, threshold := pool.find(propMaxQueueSize), pool.find(propQueueThreshold)
	hasQueue := number(capacity) > 0

	queue = capacity.derive(0, "")
	switch {
	case hasQueue && number(threshold) == 0:
		queue = threshold.derive(0, "")
		queue.invalid = rejectsEverything
	case hasQueue:
		queue = strongest(capacity, threshold).derive(min(number(capacity), number(threshold)),
			"the lesser of maxQueueSize and queueSizeRejectionThreshold")
	}

	mayGrow := diverge.is(true) && number(maximum) > number(core)
	switch {
	case mayGrow && (!hasQueue || number(threshold) > number(capacity)):
		workers = strongest(maximum, diverge).derive(number(maximum), "")
	case mayGrow:
		// Even with a core of 0, Java starts one worker for the queue.
		workers = core.derive(max(number(core), 1), "maximumSize is never reached, since calls are rejected before the queue is full")
	case number(core) == 0:
		workers = core.derive(0, "")
		workers.invalid = rejectsEverything
	case maximum.overrides(core) || maximum.depth == core.depth && number(maximum) > number(core):
		workers = core.derive(number(core), "maximumSize counts only above coreSize and with allowMaximumSizeToDivergeFromCoreSize")
	default:
		workers = core.derive(number(core), "")
	}
	return workers, queue
}
