package conf

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// This file warns of what looks like breaker settings and is not read. It never
// refuses them, since they may well be the application's own.

// breakerKeyEndings has the last part of each key that a breaker has in some dialect.
var breakerKeyEndings = func() map[string]bool {
	keys := map[string]bool{}
	for _, d := range dialects {
		for _, s := range d.sections {
			for name := range s.keys.byName {
				_, last, _ := cutLast(name)
				keys[last] = keys[last] || s.path != panelRoot && last != "enabled"
			}
		}
	}
	return keys
}()

func mentionsBreakers(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "breaker") || strings.Contains(key, "hystrix") || strings.Contains(key, "resilien")
}

// warnIfUnread warns if a value outside every section looks like breaker settings.
func (l *loader) warnIfUnread(n node) {
	const maxEdits = 2
	if _, above := locate(n.path); above {
		if n.Kind() == hocon.Unresolved {
			l.warn(n, "cannot be resolved, so breaker settings that it would bring are missing")
		}
		return
	}
	for _, d := range dialects {
		var kinds []string
		for _, s := range d.sections {
			kinds = append(kinds, strings.TrimPrefix(s.path, d.namespace+"."))
			if gap := len(n.path) - len(s.path); n.Kind() == hocon.Object && gap*gap <= maxEdits*maxEdits &&
				strings.Count(n.path, ".") == strings.Count(s.path, ".") && distance(n.path, s.path) <= maxEdits {
				l.warn(n, "is not read; did you mean "+s.path+"?")
				return
			}
		}
		if first, rest, _ := strings.Cut(n.path, "."); strings.EqualFold(first, d.namespace) && d.namespace != "" {
			if !beginsWithAny(rest, d.unrelated) && l.warnings.count() {
				l.warn(n, "unknown key"+didYouMean(leadingParts(rest, 1), kinds))
			}
			return
		}
	}
	l.warnOfStrayKeys(n.Value, []string{n.path}, len(n.path), mentionsBreakers(n.path))
}

// warnOfStrayKeys looks for breakers' keys under a prefix that mentions breakers. length is the
// path's length in bytes; very long paths are skipped to bound the time.
func (l *loader) warnOfStrayKeys(v *hocon.Value, path []string, length int, suspect bool) {
	if length > maxQuoted || l.warnings.truncated {
		return
	}
	for name, field := range v.Fields() {
		l.warnOfStrayKeys(field, append(path, name), length+1+len(name), suspect || mentionsBreakers(name))
	}
	if _, last, _ := cutLast(path[len(path)-1]); !suspect || v.Kind() == hocon.Object || !breakerKeyEndings[formats.Relax(last)] {
		return
	}
	key, prefix := strings.Join(path, "."), ""
	for above, more := key, true; more; above, _, more = cutLast(above) {
		if l.strayPrefixes[above] || l.referredTo[formats.Relax(above)] {
			return
		}
		if mentionsBreakers(above) {
			prefix = above
		}
	}
	l.strayPrefixes[prefix] = true
	l.warn(node{Value: v, path: prefix}, "is not read, though it holds keys of a breaker; their root must be at the top, such as "+nativeRoot)
}

// warnOfImports warns of imports and includes that are not followed.
func (l *loader) warnOfImports(tree *hocon.Value) {
	const advice = "is not followed; pass that file to conf.Load too"
	imports := tree.Get("spring", "config", "import")
	locations, _ := imports.Strings()
	for _, location := range locations {
		if !slices.ContainsFunc(l.names, func(file string) bool {
			return filepath.Base(file) == location[strings.LastIndexAny(location, ":/")+1:]
		}) {
			l.warn(node{Value: imports, path: "spring.config.import"}, advice)
		}
	}
	for _, path := range l.consulted {
		// HOCON takes include "a.yml" to mean a.yml.conf.
		if included, ok := strings.CutSuffix(path, ".conf"); ok && formats.Reads(included) && !slices.Contains(l.names, path) {
			l.warnings.add(origin{name: included}, "", "an include of this format "+advice)
		}
	}
}

// warnOfUnusedFiles warns of each file that has no settings, nor a value that a setting could refer to.
func (l *loader) warnOfUnusedFiles() {
	used := map[string]bool{}
	for source := range l.sources {
		if source != hocon.FallbackSource {
			used[l.sourceNames[source]] = true
		}
	}
	for _, name := range l.names {
		if !used[name] && (len(l.names) == 1 || !l.isUsed(name)) {
			l.warnings.add(origin{name: name}, "", "no breaker settings were found")
		}
	}
}

// isUsed reports whether a file has settings, or values that settings refer to. It loads the
// file alone, since later files may have overridden all of them in the merged tree.
func (l *loader) isUsed(file string) bool {
	alone := loader{files: formats.Files{FS: l.files.FS}}
	sources, _ := alone.open([]string{file})
	tree, _, _ := hocon.Loader{FS: l.files.FS, Lenient: true}.Load(sources...)
	tops := map[string]bool{}
	for path := range l.referredTo {
		tops[leadingParts(path, 1)] = true
	}
	for n := range roots(tree) {
		if n.section != nil || tops[formats.Relax(leadingParts(n.path, 1))] {
			return true
		}
	}
	return false
}

// reportLeftOut reports the breaker settings that never reach the tree: conflicting duplicates, and
// documents for Spring profiles. It then frees them.
func (l *loader) reportLeftOut() {
	asEntry := func(p formats.Property) *entry { return &entry{origin: originOf(p.Value), written: p.Key} }
	isOurs := func(p formats.Property) bool { n, _ := locate(p.Key); return n.section != nil }
	for _, clash := range l.files.Clashes {
		if isOurs(clash[0]) {
			l.reportConflict(asEntry(clash[0]), asEntry(clash[1]))
		}
	}
	for _, document := range l.files.ForProfiles {
		if i := slices.IndexFunc(document, isOurs); i >= 0 {
			l.warnings.at(asEntry(document[i]), "is in a document for a Spring profile, which does not apply")
		}
	}
	l.files.Clashes, l.files.ForProfiles = nil, nil
}
