package conf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// dialects are the libraries whose keys are read. Each is in the files named after it.
var dialects = []*dialect{&native, &lagom, &blackdoor, &hystrix, &resilience4j}

// A dialect is one library's way to write settings.
type dialect struct {
	sections []*section
	// lenient makes an unknown key or an empty value a warning, since the library itself skips it.
	// It also lets values be spelt as Spring allows.
	lenient bool
	// shell gives ${name:-default} the meaning that it has in a shell, and not Spring's.
	shell bool
	// namespace, if set, is the top-level key above the sections. unrelated has the keys
	// in it that have nothing to do with breakers, in lower case.
	namespace string
	unrelated []string
	// finish, if set, is called when all has been read.
	finish func(*reader)
}

// A section is a root in the files, and the keys under it.
type section struct {
	path string
	keys table
	// example is a sample id for error messages. It is empty if keys come directly under the root.
	example string
	// unrelated has the keys under the root that have nothing to do with breakers.
	unrelated []string
	// block returns where the settings for a name go, or nil to drop them.
	block func(r *reader, n node, name string) block
	// amend, if set, sees each entry first, and returns the key to store it under.
	amend func(r *reader, name string, p *property, e *entry) (key string)
}

// A property is one key of a dialect.
type property struct {
	name string
	// key is the name under which the value is stored. If it is empty, that is name.
	key string
	syntax
	// invalid, if set, is the error for a value of zero or less. Here such a value would
	// mean "off", which is not what it means in the dialect.
	invalid string
	// inert, if set, says why the property does nothing. With unsupported, that is also a warning.
	inert       string
	unsupported bool
	// secret keeps the value out of messages.
	secret bool
}

// ownKey is a property that is one of our keys, perhaps under another name.
func ownKey(name, key string) property {
	return property{name: name, key: key, syntax: keyNamed(key).syntax}
}

// inert is a property that does nothing, whatever its value.
func inert(name, why string) property {
	return property{name: name, inert: why, syntax: syntax{"a value", func(v *hocon.Value) (any, bool) {
		if n, err := v.Int(); err == nil {
			return n, true
		}
		items, _ := v.Strings()
		return cmp.Or(v.Text(), strings.Join(items, ", ")), true
	}}}
}

// unsupported is an inert property that does affect calls in its own library, so using it is a warning.
func unsupported(name, why string) property {
	p := inert(name, why)
	p.unsupported = true
	return p
}

// A table finds properties however their words are joined and capitalised.
type table struct {
	properties []property
	byName     map[string]*property
	// depth is the most parts that a name has between dots.
	depth int
}

func newTable(properties ...property) table {
	t := table{properties: properties, byName: map[string]*property{}}
	for i := range properties {
		p := &properties[i]
		if p.key == "" {
			p.key = p.name
		}
		t.byName[formats.Relax(p.name)], t.depth = p, max(t.depth, strings.Count(p.name, ".")+1)
	}
	return t
}

// tableOf is newTable, but stores inert properties under the section's name, since several sections share their names.
func tableOf(section string, properties ...property) table {
	for i, p := range properties {
		if p.inert != "" {
			properties[i].key = section + "." + p.name
		}
	}
	return newTable(properties...)
}

// cutTail splits the given number of parts off the end of path. An id may contain dots,
// so the key has to be found from the end.
func cutTail(path string, parts int) (name, tail string, named bool) {
	name = path
	for range parts {
		if name, _, named = cutLast(name); !named {
			return "", path, false
		}
	}
	return name, path[len(name)+1:], true
}

// find returns the property that path ends in, or nil, and the name before it.
func (t table) find(path string) (p *property, name string, named bool) {
	for parts := 1; p == nil && parts <= t.depth; parts++ {
		var tail string
		name, tail, named = cutTail(path, parts)
		p = t.byName[formats.Relax(tail)]
	}
	return p, name, named
}

func (t table) names() (names []string) {
	for _, p := range t.properties {
		names = append(names, p.name)
	}
	return names
}

// hint returns a "did you mean" suffix for the unknown key at the end of path, or "".
func (s *section) hint(path string) string {
	if s.example == "" {
		return didYouMean(path, s.keys.names())
	}
	above, last, _ := cutLast(path)
	if p, _, named := s.keys.find(above); p != nil && named {
		return "; " + p.name + " takes " + p.want
	}
	if s.keys.depth == 1 {
		return didYouMean(last, s.keys.names())
	}
	// A key of several parts may have a wrong letter, or lack some parts.
	_, afterName, _ := strings.Cut(path, ".")
	hint, bestScore := "", maxEditShare
	for _, key := range s.keys.names() {
		_, tail, _ := cutTail(path, strings.Count(key, ".")+1)
		edits := float64(min(distance(tail, key), distance(afterName, key)))
		if afterName != "" && strings.HasSuffix(formats.Relax(key), formats.Relax(afterName)) {
			edits /= 4
		}
		if score := edits / float64(len(key)); score < bestScore {
			hint, bestScore = "; did you mean "+key+"?", score
		}
	}
	return hint
}

// beginsWithAny reports whether the first part of path is one of the names, which are relaxed.
func beginsWithAny(path string, names []string) bool {
	first, _, _ := strings.Cut(path, ".")
	return len(names) > 0 && slices.Contains(names, formats.Relax(first))
}
