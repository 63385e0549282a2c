package conf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Defaults are settings from code for one id, group or "default". Files that
// name the same id win over them; they win over everything further out.
type Defaults struct {
	ID string
	// Set assigns the fields that it cares about. It is given the settings that
	// the id has so far, and is called more than once, with other values too, to
	// learn which fields it assigns: it should do nothing else.
	//
	// Changing Preset changes the defaults of the fields that Set leaves alone.
	// Setting Pool together with its limits defines that pool.
	Set func(*Settings)
}

// WithDefaults returns a copy of c with settings from code. The functions run
// before it returns, and never later. Its error names each id and key that was
// given an impossible value.
func (c *Config) WithDefaults(code ...Defaults) (*Config, error) {
	if len(code) == 0 {
		return c, nil
	}
	next := *c
	next.ids, next.pools, next.cache = maps.Clone(c.ids), maps.Clone(c.pools), new(sync.Map)

	// Outer groups go first, so that each function sees what its id inherits.
	nesting := func(d Defaults) int {
		if d.ID == defaultID {
			return -1
		}
		return strings.Count(d.ID, "/")
	}
	var found problems
	for _, d := range slices.SortedStableFunc(slices.Values(code), func(a, b Defaults) int { return cmp.Compare(nesting(a), nesting(b)) }) {
		switch {
		case len(d.ID) > maxIDLength:
			found.add(codeOrigin, d.ID, idTooLong)
		case d.Set == nil:
			found.add(codeOrigin, d.ID, "expected a function, found nil")
		default:
			next.addCode(d, &found)
		}
	}
	next.applyEnvironment(&found)
	next.check(&found)
	if err := found.err(); err != nil {
		return nil, err
	}
	return &next, nil
}

func (c *Config) addCode(d Defaults, found *problems) {
	id, assigned := c.storedName(c.ids, d.ID), c.assignments(d, found)
	if preset := assigned[keyPreset]; preset != nil {
		// Values worked out from others must start from the new preset's.
		c.ids[id] = c.ids[id].withCode(block{keyPreset: preset})
		assigned = c.assignments(d, found)
	}
	if pool := assigned[keyPool]; pool != nil && pool.value != "" && pool.value != autoPool {
		c.definePool(c.storedName(c.pools, pool.value.(string)), assigned, found)
	}
	c.ids[id] = c.ids[id].withCode(assigned)
}

// definePool moves the limits in assigned to the pool.
func (c *Config) definePool(name string, assigned block, found *problems) {
	for _, key := range poolKeys {
		limit, earlier := assigned[key], c.pools[name].code[key]
		if limit == nil {
			continue
		}
		if earlier != nil && earlier.value != limit.value && earlier.written != limit.written {
			found.at(limit, fmt.Sprintf("%v disagrees with %v in %s, and both are in the pool %q", limit.value, earlier.value, earlier.written, name))
		}
		c.pools[name] = c.pools[name].withCode(block{key: limit})
		delete(assigned, key)
	}
}

func (l level) withCode(more block) level {
	l.code = l.code.and(more)
	return l
}

// assignments finds the fields that d sets. Comparing before and after would miss
// a field set to the value that it already had, which matters to pools and servers. So d
// also runs on a copy in which every field has been altered.
func (c *Config) assignments(d Defaults, found *problems) block {
	before := c.resolve(d.ID).settings()
	altered, after := before.clone(), before.clone()
	fields := append([]*key{windowTime}, keys...)
	for _, k := range fields {
		k.vary(&altered)
	}
	d.Set(&altered)
	d.Set(&after)
	after = after.clone()

	assigned := block{}
	for _, k := range fields {
		value := k.get(&after)
		if equal(value, k.get(&before)) && !equal(value, k.get(&altered)) {
			continue
		}
		e := &entry{value: value, origin: codeOrigin, written: d.ID + "." + k.name}
		if k.valid(value) {
			assigned[k.name] = e
		} else {
			found.at(e, fmt.Sprintf("expected %s, found %q", k.want, shorten(fmt.Sprint(value))))
		}
	}
	return assigned
}
