package conf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Explanation is one setting in force and where it comes from.
type Explanation struct {
	// Key is a key of reference.conf, or another library's property that does nothing.
	Key string
	// Value is ready for JSON: a bool, an int, a float64 (rates are percent), a
	// []string or a string. A duration is a string as Go prints it, and a limit
	// that is off is "off".
	Value any
	// Text is the value as it would be written in a file.
	Text string
	// Source is the file's base name and the line, the name of a variable, "map", "code",
	// a preset such as "adaptive preset", or "server middleware".
	Source string
	// Path is the file in full, if the source is one.
	Path string
	// Note says what else bears on the value. It is often empty.
	Note string
}

// Explain returns every setting of an id in the order of reference.conf, and
// then the other libraries' properties that were written for it and do nothing.
func (c *Config) Explain(id string) []Explanation {
	r := c.resolve(id)
	if c.restrict != nil {
		c.restrict(r)
	}
	if probe := r.get(keyProbeTimeout); probe.is(noTime) {
		follows := keyCallTimeout
		if r.get(follows).is(noTime) {
			follows = keyResetTimeout
		}
		r.derived[keyProbeTimeout] = r.get(follows).derive(r.get(follows).value, "follows "+follows)
	}

	var all []Explanation
	for _, k := range keys {
		e := r.get(k.name).entry
		note := e.note
		if e.translated {
			note = joinNotes("written as "+e.written, note)
		}
		all = append(all, explanation(k.name, k.show(e.value), k.unit, e.origin, note))
	}
	inert := c.inertProperties(r)
	for _, name := range slices.Sorted(maps.Keys(inert)) {
		e := inert[name]
		all = append(all, explanation(name, e.value, "", e.origin, "no effect: "+e.note))
	}
	return all
}

// inertProperties returns the properties that apply to an id and do
// nothing, each with the reason as its note.
func (c *Config) inertProperties(r *resolution) block {
	pool := r.get(keyPool).value.(string)
	blocks := slices.Clone(r.chain)
	if pool != "" {
		blocks = append(blocks, c.pools[pool].files, c.pools[defaultID].files)
	}
	inert := block{}
	for _, b := range blocks {
		for name, e := range b {
			if e.inert {
				inert[name] = cmp.Or(inert[name], e)
			}
		}
	}
	if limit := r.find(propSemaphore); limit.entry != nil && !r.get(keyIsolation).is(IsolationInline) {
		inert[propSemaphore] = limit.with(limit.value, "the strategy is not SEMAPHORE")
	}
	return inert
}

func joinNotes(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}

func explanation(key string, value any, unit string, at origin, note string) Explanation {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case bool:
		text = off
		if value {
			text = "on"
		}
	case float64:
		text += unit
	case []string:
		text = "[" + strings.Join(value, ", ") + "]"
	}
	return Explanation{Key: key, Value: value, Text: text, Source: at.short(), Path: at.file(), Note: note}
}
