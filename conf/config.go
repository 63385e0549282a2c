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
	// anyCase is set if the names in ids and pools may have been put in lower case before we saw them.
	anyCase bool
	// panelEntries are what panel was made from.
	panelEntries block
	// variables are ours in the environment. unnamed has what they set for the ids that
	// nothing else names, by the ids' letters.
	variables []string
	unnamed   map[string]block
	// These warnings were found while reading; Warnings adds the rest.
	warnings, variableWarnings []*Problem

	// answers has an *answer for default and for each id or pool, from its first use on.
	answers *sync.Map
	// watch is where the Watch that loaded it notes a refusal. It is nil for other configurations.
	watch *atomic.Pointer[Refusal]
	// origin is the watchKey of the files that Load read it from, if it did.
	origin string
	// restrict is nil except in a view, where it overrules some settings.
	restrict func(*resolution)
}

// An answer serves one name, and the ids in its group that have none of their own.
type answer struct {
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
		for letters := range c.unnamed {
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
	a := c.answerFor(id)
	s := a.settings
	if a.poolFromID {
		if s.Pool = groupOrID(id); s.RateLimit.Pool != "" {
			s.RateLimit.Pool = s.Pool
		}
	}
	return s.clone()
}

func (c *Config) answerFor(id string) *answer {
	nearest := defaultID
	for name := range lineage(id) {
		// Any number of ids can match a variable, or a name in another case, so their answers are not kept.
		if c.fromEnvironment(name) != nil || c.spelling(c.ids, name) != name || c.spelling(c.pools, name) != name {
			return &answer{settings: c.resolve(id).settings()}
		}
		if c.Configured(name) || c.definesPool(name) {
			nearest = name
			break
		}
	}
	if a, ok := c.answers.Load(nearest); ok {
		return a.(*answer)
	}
	r := c.resolve(nearest)
	a := &answer{settings: r.settings(), poolFromID: r.poolFromID}
	c.answers.Store(strings.Clone(nearest), a)
	return a
}

// spelling returns the name under which levels has an id or a pool, or would have it.
func (c *Config) spelling(levels map[string]level, name string) string {
	if !c.anyCase {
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
func (c *Config) ForServers() *Config {
	view := *c
	view.restrict = (*resolution).restrictToServer
	return &view
}

// Configured reports whether files or code name this very id. The block named
// default is not a breaker.
func (c *Config) Configured(id string) bool {
	_, ok := c.ids[c.spelling(c.ids, id)]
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
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(c.ids)), slices.Sorted(maps.Keys(c.unnamed))) {
		l, named := c.ids[id]
		if !named {
			l.files = c.unnamed[id]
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
