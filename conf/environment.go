package conf

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	variablePrefix = "BREAKERPANEL_"
	sampleVariable = variablePrefix + "USERS_MAX_FAILURES"
	// poolsPrefix comes before the name of a pool in a variable, as [lettersOf] writes it.
	poolsPrefix = "pools"
)

// variables returns our part of the environment, as name=value.
func variables() []string {
	return slices.Sorted(slices.Values(slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, variablePrefix) })))
}

// lettersOf returns a name's letters and digits in lower case. Variables match ids in this form.
func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// A target is one thing that a variable could mean.
type target struct {
	// levels is nil for an id that nothing else names. Then name is only its letters.
	levels map[string]level
	name   string
	*property
}

// applyEnvironment adds the variables' settings, which override the files. It runs again when code has named more ids.
func (c *Config) applyEnvironment(found *problems) {
	if len(c.variables) == 0 {
		return
	}
	named := map[string][]target{defaultID: {{levels: c.ids, name: defaultID}}}
	for _, id := range c.IDs() {
		named[lettersOf(id)] = append(named[lettersOf(id)], target{levels: c.ids, name: id})
	}
	for _, pool := range slices.Sorted(maps.Keys(c.pools)) {
		letters := poolsPrefix + lettersOf(pool)
		named[letters] = append(named[letters], target{levels: c.pools, name: pool})
	}
	c.envOnly, c.panelEntries = map[string]block{}, maps.Clone(c.panelEntries)
	r := newReader(c.builtIn)
	r.problems, r.warnings = *found, problems{}
	setBy := map[[2]string]*entry{}
	for _, variable := range c.variables {
		name, text, _ := strings.Cut(variable, "=")
		t, fault := targetOf(strings.TrimPrefix(name, variablePrefix), named)
		if fault != "" {
			r.problems.add(origin{name: name}, "", fault)
			continue
		}
		e := r.parse(node{Value: hocon.NewString(hocon.Origin{File: name, Source: math.MaxInt32}, text), path: t.key, dialect: &native}, t.property)
		if e == nil {
			continue
		}
		r.warnIfNoUnit("", t.property, e)
		setting := [2]string{t.name, t.key}
		if other := setBy[setting]; other != nil && !equal(other.value, e.value) && (t.levels == nil || t.levels[t.name].files[t.key] == other) {
			r.reportConflict(other, e)
		}
		setBy[setting] = e
		c.set(t, e)
	}
	*found, c.variableWarnings = r.problems, r.warnings.sorted()
}

// set changes a copy of the target's block, since other configurations may share the block.
func (c *Config) set(t target, e *entry) {
	switch {
	case t.levels != nil:
		l := t.levels[t.name]
		l.files = l.files.and(block{t.key: e})
		t.levels[t.name] = l
	case t.name != "":
		c.envOnly[t.name] = c.envOnly[t.name].and(block{t.key: e})
	default:
		c.panelEntries[t.key] = e
	}
}

// targetOf splits a variable's name into an id and a key. If it can be split in several ways, an id
// that is named elsewhere decides, and failing that the longest key.
func targetOf(variable string, named map[string][]target) (_ target, fault string) {
	for i, p := range panelKeys.properties {
		if lettersOf(p.name) == lettersOf(variable) {
			return target{property: &panelKeys.properties[i]}, ""
		}
	}
	var known, unknown []target
	words := strings.FieldsFunc(variable, func(r rune) bool { return r == '_' })
	for i := range words {
		id, p := lettersOf(strings.Join(words[:i], "")), breakerKeys.byName[lettersOf(strings.Join(words[i:], ""))]
		if p == nil {
			continue
		}
		if id == "" {
			return target{}, "an id must come before the key; did you mean " + variablePrefix + "DEFAULT_" + variable + "?"
		}
		unknown = append(unknown, target{name: id, property: p})
		for _, t := range named[id] {
			if t.property = p; lettersOf(t.name) == id || slices.Contains(poolKeys[:], p.key) {
				known = append(known, t)
			}
		}
	}
	switch {
	case len(known) > 1:
		return target{}, fmt.Sprintf("could mean %s of %q or %s of %q; set it in a file, or rename one of them",
			known[0].key, shorten(known[0].name), known[1].key, shorten(known[1].name))
	case len(known) == 1:
		return known[0], ""
	case len(unknown) > 0:
		return unknown[0], ""
	}
	return target{}, "names no key, as in " + sampleVariable + variableHint(words)
}

// variableHint returns a "did you mean" suffix for the key at the end of a variable's name, or "".
func variableHint(words []string) string {
	hint, bestScore := "", maxEditShare
	for _, key := range slices.Concat(keyNames(), panelKeys.names()) {
		spelt := strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(key))
		tail := strings.Join(words[max(len(words)-strings.Count(spelt, "_")-1, 0):], "_")
		edits, length := distance(tail, spelt), len(spelt)
		// Many keys end in the same word, such as TIMEOUT, so a match there says little about which is meant.
		if last := spelt[strings.LastIndexByte(spelt, '_')+1:]; last != spelt && strings.HasSuffix(tail, "_"+last) {
			length -= len(last)
		}
		if score := float64(edits) / float64(length); score < bestScore {
			hint, bestScore = "; did you mean the key "+spelt+"?", score
		}
	}
	return hint
}

// fromEnvironment returns what variables set for an id that neither files nor code name.
func (c *Config) fromEnvironment(id string) block {
	if len(c.envOnly) == 0 {
		return nil
	}
	return c.envOnly[lettersOf(id)]
}

// warnOfMisspeltVariables only warns, since a variable may be for an id that only the program knows.
func (c *Config) warnOfMisspeltVariables(found *problems) {
	for letters, b := range c.envOnly {
		first := earliest(b)
		switch {
		case strings.HasPrefix(first.origin.name, variablePrefix+"POOLS_"):
			found.at(first, "names no pool that files or code define")
		case hasStrayWord(letters, b):
			found.at(first, fmt.Sprintf("is read as a setting of the id %q; write only the id and the key, as in %s", shorten(letters), sampleVariable))
		}
		for id := range c.ids {
			if len(c.ids) <= maxSuggestions && distance(letters, lettersOf(id)) <= min(len(letters)/2, 2) {
				found.at(first, fmt.Sprintf("names an id that nothing else does; did you mean %q?", shorten(id)))
			}
		}
	}
}

// hasStrayWord reports whether the id of a variable, given as its letters, seems to include a root or a part of a key.
func hasStrayWord(letters string, b block) bool {
	for word, keys := range featureKeys {
		if letters != word && strings.HasSuffix(letters, word) && b.only(keys) != nil {
			return true
		}
	}
	return strings.HasPrefix(letters, lettersOf(nativeRoot)) || strings.HasPrefix(letters, defaultID)
}
