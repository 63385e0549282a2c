package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// autoPool is the value of pool that names it after the id or its group.
const autoPool = "auto"

// poolKeys are the settings that a pool has. The first two are its bulkhead's.
var poolKeys = [...]string{keyMaxConcurrentCalls, keyMaxQueuedCalls, keyRateLimit, keyRateBurst}

// joinPool derives the pool and its limits. The pool's limits have the precedence of the
// pool setting. If the breaker's own limit overrides that, the breaker leaves the pool and
// gets its own bulkhead, since one shared bulkhead could not honour both limits.
func (c *Config) joinPool(r *resolution) {
	pool := r.get(keyPool)
	name, _ := pool.value.(string)
	if r.get(keyIsolation).is(IsolationInline) && (name == autoPool || pool.hystrix) {
		r.derived[keyPool] = pool.derive("", "as in Hystrix, inline (SEMAPHORE) isolation has no pool")
		return
	}
	if name == "" {
		return
	}
	place := pool
	if name == autoPool {
		name, place = c.impliedPool(r, pool)
	} else if name = c.storedName(c.pools, name); !c.definesPool(name) && !c.definesPool(defaultID) && !pool.hystrix && !r.get(keyPreset).is(PresetHystrix) {
		r.unknownPool = true
		return
	}

	if c.shareRateLimit(r, name, place); c.sharesOnlyRate(name) {
		r.derived[keyPool], r.poolFromID = pool.derive("", fmt.Sprintf("the pool %q shares its rate limit, and has no bulkhead", name)), false
		return
	}
	r.derived[keyPool] = pool.derive(name, "")
	for i, limit := range c.poolLimits(name) {
		if own := r.get(poolKeys[i]); own.overrides(place) {
			r.derived[keyPool] = own.derive("", fmt.Sprintf("not in the pool %q, since it has its own %s", name, poolKeys[i]))
			r.poolFromID = false
			continue
		}
		shared := *limit
		shared.note = joinNotes("from the pool "+name, limit.note)
		r.derived[poolKeys[i]] = choice{&shared, place.depth}
	}
}

// noSuchPool returns the error message for an undefined pool. A spelling hint is slow to
// find, so only the first few names get one, and hints caches them.
func (c *Config) noSuchPool(name string, hints map[string]string) string {
	const maxHints = 20
	if _, sought := hints[name]; !sought && len(hints) < maxHints && len(c.pools) <= maxSuggestions {
		hints[name] = didYouMean(name, slices.Sorted(maps.Keys(c.pools)))
	}
	return fmt.Sprintf("expected none or a pool defined under breaker-panel.pools, found %q%s", shorten(name), shorten(hints[name]))
}

// impliedPool finds the nearest pool named after the id or a group around it,
// and its place in the chain: just under the files for that name.
func (c *Config) impliedPool(r *resolution, pool choice) (name string, place choice) {
	for i, name := range r.names {
		if name = c.storedName(c.pools, name); c.definesPool(name) {
			return name, strongest(pool, choice{&entry{rank: -1}, i * layersPerLevel})
		}
	}
	r.poolFromID = true
	return groupOrID(r.id), pool
}

func groupOrID(id string) string {
	if slash := strings.LastIndexByte(id, '/'); slash > 0 {
		return id[:slash]
	}
	return id
}

func (c *Config) definesPool(name string) bool {
	_, ok := c.pools[name]
	return ok
}

// poolChain returns the blocks that configure a pool, without the built-in defaults.
func (c *Config) poolChain(name string) chain {
	return chain{c.pools[name].files, c.pools[name].code, c.pools[defaultID].files}
}

// poolLimits returns the two limits of a pool's bulkhead. They depend on its name
// alone, so all of its members agree on them. A pool that is written in Hystrix's
// keys, or not written at all, is sized as Hystrix would size it.
func (c *Config) poolLimits(name string) [2]*entry {
	if c.definesPool(name) && c.pools[name].implied == nil && c.pools[defaultID].implied == nil {
		limits := append(c.poolChain(name), c.builtIn.standard)
		return [...]*entry{limits.find(keyMaxConcurrentCalls).entry, limits.find(keyMaxQueuedCalls).entry}
	}
	limits := append(c.poolChain(name), c.builtIn.threadPool)
	workers, queue := threadPoolSize(limits)
	running, queued := strongest(limits.find(keyMaxConcurrentCalls), workers), strongest(limits.find(keyMaxQueuedCalls), queue)
	return [...]*entry{running.entry, queued.entry}
}
