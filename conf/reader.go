package conf

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// A reader turns a tree, in whatever dialects, into blocks of entries.
type reader struct {
	ids, pools   map[string]level
	panel        block
	builtIn      builtIn
	placeholders *formats.Placeholders
	// ignoreCase is passed on to the Config.
	ignoreCase bool

	// policies are resilience4j's blocks, until they are joined.
	policies     map[policyName]block
	hasInstances map[*section]bool

	// Which dialects are present decides the preset of default.
	firstJVM     *entry
	firstImplied map[Preset]*entry
	nativeIDs    map[string]bool
	// sources has the index of each source that has something under a section.
	sources map[int]bool

	problems, warnings problems
	memory             quota.Memory
	errorNames         map[string]bool
	// full is set once memory has run out.
	full bool
}

func newReader(defaults builtIn) *reader {
	return &reader{
		ids: map[string]level{}, pools: map[string]level{}, panel: block{}, builtIn: defaults,
		policies: map[policyName]block{}, hasInstances: map[*section]bool{},
		firstImplied: map[Preset]*entry{}, nativeIDs: map[string]bool{}, sources: map[int]bool{},
		memory: quota.Memory{What: "ids and settings", MiB: maxSettingsMiB}, errorNames: map[string]bool{},
	}
}

// stopped reports whether reading should end, because there are too many errors or no memory is left.
func (r *reader) stopped() bool { return r.problems.truncated || r.full }

// readTree reads every section. All else is the application's own.
func (r *reader) readTree(tree *hocon.Value) {
	for n := range roots(tree) {
		if n.section != nil {
			r.descend(n)
		}
	}
}

// descend reads each setting and each empty block at or under n.
func (r *reader) descend(n node) {
	switch {
	case r.stopped(), beginsWithAny(n.rest(), n.section.unrelated):
	case n.Origin().Source == hocon.FallbackSource && n.Kind() != hocon.Object:
		// A copy of the built-in defaults sets nothing.
	case len(n.path) > maxPathLength:
		r.reportError(n, idTooLong)
	case n.Kind() == hocon.Unresolved:
		r.reportUnresolved(n, n.Err())
	case n.Kind() == hocon.Object && (!isScalar(n.Get("0")) || !n.isKey()): // A list may be written as key.0, key.1.
		if len(n.path) > n.rootLength && holdsNoSetting(n.Value) {
			r.read(n.with(hocon.NewObject(n.Origin()), n.path))
		}
		for name, v := range n.Fields() {
			r.descend(n.with(v, n.path+"."+name))
		}
	case n.Kind() == hocon.Null && (n.dialect.lenient || !n.isKey()):
		// Null removes a block. For one of our own keys, it is an error instead.
	case len(n.path) == n.rootLength:
		r.reportBadKey(n, func() string { return "expected an object, found " + n.Kind().String() })
	default:
		r.read(n)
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

// read stores one setting of any dialect, or notes the name of an empty block.
func (r *reader) read(n node) {
	s := n.section
	r.sources[n.Origin().Source] = true
	switch p, name, named := s.keys.find(n.rest()); {
	case n.isEmptyBlock() && (p == nil || !named):
		s.block(r, n, n.rest())
	case p == nil && s.example != "" && !strings.Contains(n.rest(), "."):
		r.reportBadKey(n, func() string { return "expected a block of settings, found " + describe(n.Value) })
	case p == nil || named && s.example == "":
		r.reportBadKey(n, func() string { return "unknown key" + s.hint(n.rest()) })
	case !named && p.unsupported:
		r.warn(n, noEffect+p.inert)
	case !named && s.example != "":
		r.reportBadKey(n, func() string {
			return fmt.Sprintf("a name must come before the key; did you mean %s.%s.%s?", n.root(), s.example, p.name)
		})
	default:
		if b := s.block(r, n, name); b != nil {
			r.store(b, n, name, p)
		}
	}
}

const noEffect = "has no effect: "

func (r *reader) store(b block, n node, name string, p *property) {
	e, key := r.parse(n, p), p.key
	if e == nil {
		return
	}
	e.inert, e.note = p.inert != "", p.inert
	if p.unsupported {
		r.warnings.at(e, noEffect+p.inert)
	}
	if p.invalid != "" && !isPositive(e.value) {
		e.invalid = p.invalid
	}
	if n.section.amend != nil {
		key = n.section.amend(r, name, p, e)
	}
	r.put(b, key, e)
}

func isPositive(value any) bool {
	switch n := value.(type) {
	case int:
		return n > 0
	case float64:
		return n > 0
	case time.Duration:
		return n > 0
	}
	return true
}

// reportBadKey reports an unknown or misplaced key. It is a warning in a lenient dialect, and otherwise an error.
// message is a function because spelling hints are slow to find, and messages past maxProblems are dropped.
func (r *reader) reportBadKey(n node, message func() string) {
	found := &r.problems
	if n.dialect.lenient {
		found = &r.warnings
	}
	if found.count() {
		found.add(originOf(n.Value), n.path, message())
	}
}

func (r *reader) warn(n node, message string) { r.warnings.add(originOf(n.Value), n.path, message) }

func (r *reader) reportError(n node, message string) {
	if r.problems.count() {
		r.problems.add(originOf(n.Value), n.path, message)
	}
}

func (r *reader) reportUnresolved(n node, err error) {
	message := err.Error()
	if cause, ok := errors.AsType[*hocon.Error](err); ok && cause.Origin.String() == n.Origin().String() {
		message = cause.Err.Error()
	}
	r.reportError(n, message)
}

// parse turns a value into an entry. If it cannot, it reports why and returns nil.
func (r *reader) parse(n node, p *property) *entry {
	v, err := r.placeholders.Expand(n.Value, n.dialect.shell)
	if err == nil {
		err = v.Err()
	}
	if err != nil {
		r.reportUnresolved(n, err)
		return nil
	}
	if !r.admit(n, v) {
		return nil
	}
	if n.dialect.lenient {
		v = withoutEmptyItems(v)
	}
	value, ok := p.parse(v)
	if !ok && n.dialect.lenient {
		value, ok = p.parseAsSpring(v)
	}
	if !ok && n.dialect.lenient && v.Kind() == hocon.String && word(v) == "" {
		r.warn(n, "is empty, so it sets nothing")
		return nil
	}
	if !ok {
		found := describe(v)
		if p.secret {
			found = v.Kind().String()
		}
		r.reportError(n, fmt.Sprintf("expected %s, found %s", p.want, found))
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
		e.unitless = value != Auto && !v.HasUnit()
	case []string:
		r.admitNames(n, value)
	}
	return e
}

// put stores an entry, unless another spelling in a later file has set the key.
func (r *reader) put(b block, name string, e *entry) {
	switch old := b[name]; {
	case old == nil || old.rank < e.rank:
		b[name] = e
	case old.rank > e.rank:
	case old.origin.name == e.origin.name && !equal(old.value, e.value):
		r.reportConflict(old, e)
	case old.part < e.part:
		b[name] = e
	}
}

func (r *reader) reportConflict(a, b *entry) {
	if a.origin.line > b.origin.line {
		a, b = b, a
	}
	r.problems.at(b, fmt.Sprintf("disagrees with %s at %s, which is the same setting; keep one", shorten(a.written), a.origin))
}

var idTooLong = fmt.Sprintf("expected an id of at most %d bytes", maxIDLength)

func (r *reader) idBlock(n node, id string) block {
	if len(id) > maxIDLength {
		r.reportError(n, idTooLong)
	} else if strings.ContainsRune(id, utf8.RuneError) {
		r.reportError(n, "the id is not valid UTF-8; save the file as UTF-8")
	}
	return r.blockOf(n, r.ids, id)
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
