package conf

import (
	"fmt"
	"maps"
	"slices"
)

// Config holds the settings of every breaker. It never changes, so it is safe
// for concurrent use. Get one from [Load] or [Parse].
type Config struct {
	ids     map[string]level
	pools   map[string]level
	builtIn builtIn
	panel   *panelSettings
	// warnings are those found while reading; Warnings adds the rest.
	warnings  []*Problem
	setsPanel bool

	// answers has default, and every name that can change what an id gets.
	answers    map[string]*answer
	forServers bool
}

// An answer serves one name, and the ids in its group that have none of their own.
type answer struct {
	settings   Settings
	poolFromID bool
}

// compile works out every answer, so that faults show now and look-ups are cheap.
func (c *Config) compile(found *problems) {
	c.answers = make(map[string]*answer, len(c.ids)+len(c.pools)+1)
	add := func(name string) {
		if c.answers[name] != nil {
			return
		}
		r := c.resolve(name)
		a := &answer{settings: r.settings(), poolFromID: r.poolFromID}
		r.check(&a.settings, found)
		c.answers[name] = a
	}
	add(defaultID)
	for id := range c.ids {
		add(id)
	}
	for name := range c.pools {
		add(name)
	}
}

// Settings returns the values in force for an id, which may be any string.
func (c *Config) Settings(id string) Settings {
	if c.forServers {
		r := c.resolve(id)
		r.restrictToServer()
		return r.settings().clone()
	}
	a := c.answerFor(id)
	s := a.settings
	if a.poolFromID {
		s.Pool = groupOrID(id)
	}
	return s.clone()
}

func (c *Config) answerFor(id string) *answer {
	for name := range lineage(id) {
		if a := c.answers[name]; a != nil {
			return a
		}
	}
	return c.answers[defaultID]
}

// ForServers returns the view that server middleware uses, in which defaults
// meant for outgoing calls cannot take a route down. call-timeout, max-failures,
// failure-rate and slow-call-duration are off unless files or code set them for
// the id or a group around it; a preset does not turn on shed-is-failure;
// caller-deadline is ignore, max-attempts is 1 and attempt-timeout is off.
func (c *Config) ForServers() *Config {
	view := *c
	view.forServers = true
	return &view
}

// Configured reports whether files or code name this very id. The block named
// default is not a breaker.
func (c *Config) Configured(id string) bool {
	_, ok := c.ids[id]
	return ok && id != defaultID
}

// IDs returns the ids that are [Config.Configured], sorted.
func (c *Config) IDs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.ids)), func(id string) bool { return id == defaultID })
}

// ErrorName is one element of an exception-whitelist or of ignored-errors.
type ErrorName struct {
	Name string
	// Key is the list's key in full, as it was written.
	Key string
	// Source is "file:line", or "code".
	Source string
}

// ErrorNames returns every name in the lists of every id and of default.
func (c *Config) ErrorNames() []ErrorName {
	var names []ErrorName
	for _, id := range slices.Sorted(maps.Keys(c.ids)) {
		l := c.ids[id]
		for _, e := range []*entry{l.files[keyWhitelist], l.files[keyIgnoredErrors], l.code[keyWhitelist], l.code[keyIgnoredErrors]} {
			if e == nil {
				continue
			}
			for i, name := range e.value.([]string) {
				at := e.origin
				if i < len(e.items) {
					at = e.items[i]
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
