package conf

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
	"github.com/breakerpanel/breakerpanel/conf/internal/spring"
)

// A root is a place in the files where our settings are.
type root struct {
	path string
	// relaxed roots may be written in any letter case, with or without dashes.
	relaxed bool
	read    func(*reader, node)
}

const nativeRoot = "circuit-breaker"

var roots = []root{
	{path: nativeRoot, read: (*reader).readSetting},
	{path: "lagom.circuit-breaker", read: (*reader).readSetting},
	{path: "akka.circuit-breaker", read: (*reader).readSetting},
	{path: "pekko.circuit-breaker", read: (*reader).readSetting},
	{path: panelRoot, read: (*reader).readPanel},
	{path: "black.door.breaker", relaxed: true, read: (*reader).readBlackdoor},
	{path: "hystrix.command", relaxed: true, read: (*reader).readCommand},
	{path: "hystrix.threadpool", relaxed: true, read: (*reader).readThreadPool},
	{path: "hystrix.collapser", relaxed: true, read: (*reader).readCollapser},
}

// locate returns the root that path is at or under, and its length in path. If
// there is none, above says whether one lies further down.
func locate(path string) (found *root, length int, above bool) {
	for i, r := range roots {
		if !strings.EqualFold(path[:min(len(path), 1)], r.path[:1]) {
			continue
		}
		depth := strings.Count(r.path, ".") + 1
		parts := strings.SplitN(path, ".", depth+1)
		head := strings.Join(parts[:min(depth, len(parts))], ".")
		spelt := head
		if r.relaxed && len(head) <= maxRootLength {
			spelt = spring.Relax(head)
		}
		if spelt == r.path {
			return &roots[i], len(head), false
		}
		above = above || strings.HasPrefix(r.path, spelt+".")
	}
	return nil, 0, above
}

// A node is a value under a root. Its path is joined with dots, so that it does
// not matter where the author split or quoted it.
type node struct {
	*hocon.Value
	path       string
	rootLength int
	// secret keeps the value out of messages.
	secret bool
}

func (n node) root() string { return n.path[:n.rootLength] }

// rest is the path below the root.
func (n node) rest() string { return strings.TrimPrefix(n.path[n.rootLength:], ".") }

func (n node) isEmptyBlock() bool { return n.Kind() == hocon.Object && n.Len() == 0 }

func originOf(v *hocon.Value) origin {
	return origin{name: v.Origin().File, line: int32(v.Origin().Line), isFile: true}
}

func cutLast(path string) (before, last string, found bool) {
	dot := strings.LastIndexByte(path, '.')
	return path[:max(dot, 0)], path[dot+1:], dot >= 0
}

// A reader turns a tree, in whatever dialects, into blocks of entries.
type reader struct {
	ids, pools   map[string]level
	panel        block
	builtIn      builtIn
	placeholders *spring.Placeholders

	// Which dialects are present decides the preset of default.
	firstHystrix    *entry
	nativeIDs       map[string]bool
	sawOtherDialect bool

	problems, warnings problems
	// refused counts faults before those that read alike are made one, since each takes time to word.
	refused    int
	memory     quota.Memory
	errorNames map[string]bool
	// full is set once memory has run out.
	full bool
}

func newReader(defaults builtIn) *reader {
	return &reader{
		ids: map[string]level{}, pools: map[string]level{}, panel: block{}, builtIn: defaults, nativeIDs: map[string]bool{},
		memory: quota.Memory{What: "ids and settings", MiB: maxSettingsMiB}, errorNames: map[string]bool{},
	}
}

// search looks for roots. All else is the application's own, and is not judged.
func (r *reader) search(object *hocon.Value, prefix string) {
	for name, v := range object.Fields() {
		path := prefix + name
		switch found, length, above := locate(path); {
		case found != nil:
			r.descend(node{Value: v, path: path, rootLength: length}, found.read)
		case above:
			if v.Kind() == hocon.Unresolved {
				r.warnings.add(originOf(v), path, "cannot be resolved, so breaker settings that it would bring are missing")
			}
			r.search(v, path+".")
		default:
			r.noticeMisspeltRoot(v, path)
		}
	}
}

// descend calls read for each setting and each empty block at or under n.
func (r *reader) descend(n node, read func(*reader, node)) {
	switch {
	case r.problems.truncated, r.full:
		// Nothing more would be reported.
	case n.Origin().Source == hocon.FallbackSource && n.Kind() != hocon.Object, isTelemetry(n):
		// A copy of the built-in defaults sets nothing.
	case len(n.path) > maxPathLength:
		r.refuse(n, idTooLong)
	case n.Kind() == hocon.Unresolved:
		r.refuseUnresolved(n, n.Err())
	case n.Kind() == hocon.Object && !isIndexedList(n):
		if len(n.path) > n.rootLength && holdsNoSetting(n.Value) {
			read(r, node{Value: hocon.NewObject(n.Origin()), path: n.path, rootLength: n.rootLength})
		}
		for name, v := range n.Fields() {
			r.descend(node{Value: v, path: n.path + "." + name, rootLength: n.rootLength}, read)
		}
	case n.Kind() == hocon.Null && !isKeyName(n.path):
		// Null removes a block. For a setting it is no value, and is refused.
	case len(n.path) == n.rootLength:
		r.refuse(n, "expected an object, found "+n.Kind().String())
	default:
		read(r, n)
	}
}

func holdsNoSetting(object *hocon.Value) bool {
	for _, v := range object.Fields() {
		if v.Origin().Source != hocon.FallbackSource {
			return false
		}
	}
	return true
}

func isKeyName(path string) bool {
	_, last, _ := cutLast(path)
	return keyNamed(last) != nil
}

// isIndexedList recognises a list written as key.0, key.1 and so on.
func isIndexedList(n node) bool {
	return n.Get("0") != nil && isScalar(n.Get("0")) && isKeyName(n.path)
}

// isTelemetry recognises the block of Akka's monitoring agent, which is no breaker.
func isTelemetry(n node) bool {
	id, _, _ := strings.Cut(n.rest(), ".")
	return id == "telemetry" && (n.root() == "akka.circuit-breaker" || n.root() == "pekko.circuit-breaker")
}

func (r *reader) refuse(n node, message string) {
	r.problems.add(originOf(n.Value), n.path, message)
	if r.refused++; r.refused > maxProblems {
		r.problems.truncated = true
	}
}

func (r *reader) refuseUnresolved(n node, err error) {
	message := err.Error()
	if cause, ok := errors.AsType[*hocon.Error](err); ok && cause.Origin.String() == n.Origin().String() {
		message = cause.Err.Error()
	}
	r.refuse(n, message)
}

// spelling returns the known name that Spring's relaxed binding would match, in
// the formats that it applies to.
func (r *reader) spelling(n node, name string, known []string) string {
	if spring.Reads(n.Origin().File) {
		relaxed := spring.Relax(name)
		for _, candidate := range known {
			// Relax is slow, and most candidates differ in their first letter.
			if strings.HasPrefix(relaxed, candidate[:1]) && spring.Relax(candidate) == relaxed {
				return candidate
			}
		}
	}
	return name
}

// parse returns nil for a value that it has refused.
func (r *reader) parse(n node, s syntax) *entry {
	v, err := r.placeholders.Expand(n.Value)
	if err == nil {
		err = v.Err()
	}
	if err != nil {
		r.refuseUnresolved(n, err)
		return nil
	}
	if !r.admit(n, v) {
		return nil
	}
	value, ok := s.parse(v)
	if !ok {
		found := describe(v)
		if n.secret {
			found = v.Kind().String()
		}
		r.refuse(n, fmt.Sprintf("expected %s, found %s", s.want, found))
		return nil
	}
	e := &entry{value: value, origin: originOf(n.Value), written: n.path, rank: int32(n.Origin().Source), part: int32(n.Origin().Part)}
	if v.Kind() == hocon.List {
		e.items = new(make([]origin, v.Len()))
	}
	for i, item := range v.Items() {
		at := originOf(item)
		if item.Origin().Source == hocon.FallbackSource {
			at = e.origin
		}
		(*e.items)[i] = at
	}
	switch value := value.(type) {
	case time.Duration:
		e.unitless = !v.HasUnit()
	case []string:
		r.admitNames(n, value)
	}
	return e
}

// put stores an entry, unless it is nil or another spelling in a later file has
// set the key.
func (r *reader) put(b block, name string, e *entry) {
	if e == nil {
		return
	}
	switch old := b[name]; {
	case old == nil || old.rank < e.rank:
		b[name] = e
	case old.rank > e.rank:
	case old.origin.name == e.origin.name && !equal(old.value, e.value):
		r.disagree(old, e)
	case old.part < e.part:
		b[name] = e
	}
}

func (r *reader) disagree(a, b *entry) {
	if a.origin.line > b.origin.line {
		a, b = b, a
	}
	r.problems.at(b, fmt.Sprintf("disagrees with %s at %s, which is the same setting; keep one", shorten(a.written), a.origin))
}

// blockOf returns the block that files write for a name, creating it if need be.
func (r *reader) blockOf(n node, levels map[string]level, name string) block {
	l := levels[name]
	if l.files == nil {
		r.spend(n, blockCost+len(n.path)+groupCost*strings.Count(name, "/"))
		l.files = block{}
		levels[name] = l
	}
	return l.files
}
