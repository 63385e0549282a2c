package conf

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Config holds the settings of every breaker. It never changes, so it is safe
// for concurrent use. Get one from [Load], [LoadFS], [FromMap] or [Parse].
type Config struct {
	ids     map[string]level
	pools   map[string]level
	builtIn builtIn
	panel   *panelSettings
	// ignoreCase is set if the names in ids and pools may have been converted to lower case, as viper does.
	ignoreCase bool
	// panelEntries are what panel was made from.
	panelEntries block
	// variables are the BREAKERPANEL_ variables, as name=value.
	variables []string
	// envOnly has the settings of ids that only variables name, keyed by lettersOf(id).
	envOnly map[string]block
	// These warnings were found while reading; Warnings adds the rest.
	warnings, variableWarnings []*Problem

	// cache has a *cachedSettings for default and for each id or pool that has been looked up.
	cache *sync.Map
	// watch is where the Watch that loaded it notes a refusal. It is nil for other configurations.
	watch *atomic.Pointer[Refusal]
	// origin is the watchKey of the files, for a Config from Load.
	origin string
	// restrict overrides some settings. Only ForServers and ForBackends set it.
	restrict func(*resolution)
}

// cachedSettings are the settings of one configured name. They also serve the unconfigured ids in its group.
type cachedSettings struct {
	settings   Settings
	poolFromID bool
}

// check works out the settings of every name, so that faults show now and not at a first call.
func (c *Config) check(found *problems) {
	hints := map[string]string{}
	for name := range c.names() {
		if found.truncated {
			return
		}
		r := c.resolve(name)
		if r.unknownPool {
			pool := r.get(keyPool)
			found.at(pool.entry, c.noSuchPool(pool.value.(string), hints))
		}
		r.check(found)
	}
}

// names yields default and every name that can change what an id gets, each once.
func (c *Config) names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range c.ids {
			if name != defaultID && !yield(name) {
				return
			}
		}
		for name := range c.pools {
			if name != defaultID && !c.Configured(name) && !yield(name) {
				return
			}
		}
		for letters := range c.envOnly {
			if !yield(letters) {
				return
			}
		}
		yield(defaultID)
	}
}

// Settings returns the values in force for an id, which may be any string.
func (c *Config) Settings(id string) Settings {
	if c.restrict != nil {
		r := c.resolve(id)
		c.restrict(r)
		return r.settings().clone()
	}
	a := c.lookUp(id)
	s := a.settings
	if a.poolFromID {
		if s.Pool = groupOrID(id); s.RateLimit.Pool != "" {
			s.RateLimit.Pool = s.Pool
		}
	}
	return s.clone()
}

func (c *Config) lookUp(id string) *cachedSettings {
	nearest := defaultID
	for name := range idAndGroups(id) {
		// Any number of ids can match a variable, or a name in another case, so their settings are not cached.
		if c.fromEnvironment(name) != nil || c.storedName(c.ids, name) != name || c.storedName(c.pools, name) != name {
			return &cachedSettings{settings: c.resolve(id).settings()}
		}
		if c.Configured(name) || c.definesPool(name) {
			nearest = name
			break
		}
	}
	if a, ok := c.cache.Load(nearest); ok {
		return a.(*cachedSettings)
	}
	r := c.resolve(nearest)
	a := &cachedSettings{settings: r.settings(), poolFromID: r.poolFromID}
	c.cache.Store(strings.Clone(nearest), a)
	return a
}

// storedName returns the key of an id or a pool in levels: name itself, or its lower-case form under ignoreCase.
func (c *Config) storedName(levels map[string]level, name string) string {
	if !c.ignoreCase {
		return name
	}
	_, exact := levels[name]
	if lower := strings.ToLower(name); !exact && lower != defaultID && levels[lower].files != nil {
		return lower
	}
	return name
}

// ForServers returns the view that server middleware uses, in which defaults
// meant for outgoing calls cannot take a route down. call-timeout, max-failures,
// failure-rate and slow-call-duration are off unless files or code set them for
// the id or a group around it; a preset does not turn on shed-is-failure;
// caller-deadline is ignore, max-attempts is 1, and attempt-timeout and hedge-budget are off.
func (c *Config) ForServers() *Config { return c.view((*resolution).restrictToServer) }

func (c *Config) view(restrict func(*resolution)) *Config {
	view := *c
	view.restrict = restrict
	return &view
}

// Configured reports whether files or code name this very id. The block named
// default is not a breaker.
func (c *Config) Configured(id string) bool {
	_, ok := c.ids[c.storedName(c.ids, id)]
	return ok && id != defaultID
}

// IDs returns the ids that are [Config.Configured], sorted.
func (c *Config) IDs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.ids)), func(id string) bool { return id == defaultID })
}

// ErrorName is one element of a list of errors, such as ignored-errors.
type ErrorName struct {
	Name string
	// Key is the list's key in full, as it was written.
	Key string
	// Source is as in a [Problem].
	Source string
}

// ErrorNames returns the names in the lists of every id and of default. A name
// that several lists have is given once, with the first of its ids in sorted order.
func (c *Config) ErrorNames() []ErrorName {
	var names []ErrorName
	seen := map[string]bool{}
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(c.ids)), slices.Sorted(maps.Keys(c.envOnly))) {
		l, named := c.ids[id]
		if !named {
			l.files = c.envOnly[id]
		}
		for _, e := range slices.Concat(l.files.only(errorListKeys), l.code.only(errorListKeys)) {
			for i, name := range e.value.([]string) {
				if seen[name] {
					continue
				}
				seen[name] = true
				at := e.origin
				if e.items != nil {
					at = (*e.items)[i]
				}
				names = append(names, ErrorName{Name: name, Key: e.written, Source: at.String()})
			}
		}
	}
	return names
}

// Format prints a summary that holds no secret, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "conf.Config{%d ids, %d pools}", len(c.IDs()), len(c.pools))
}
