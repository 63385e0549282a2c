package conf

import (
	"cmp"
	"iter"
	"maps"
	"strings"
)

const defaultID = "default"

// An entry is one value that a file, code or a preset gives to one key.
type entry struct {
	value  any
	origin origin
	// written is the key in full, as its author spelt it.
	written string
	// rank orders the files, and part a file and its includes: the higher one wins.
	rank, part int32
	// items holds the origin of each element of a list. Most entries have none, and a pointer keeps them small.
	items *[]origin
	note  string
	// translated marks a value that was written as another library's property, and hystrix one of Hystrix's.
	translated, hystrix bool
	// inert marks a property that does nothing. note says why.
	inert bool
	// unitless marks a duration that was written as a bare number.
	unitless bool
	// invalid says why the value cannot be honoured. It is an error only where
	// the value is in force, since Hystrix never reads one that is switched off.
	invalid string
}

// with returns an entry for a value that is derived from e. It keeps e's origin.
func (e *entry) with(value any, note string) *entry {
	return &entry{value: value, origin: e.origin, written: e.written, rank: e.rank, part: e.part, translated: e.translated, hystrix: e.hystrix, note: note}
}

// earlier returns the entry that was written first. One of them may be nil.
func earlier(a, b *entry) *entry {
	if a == nil || cmp.Or(cmp.Compare(b.origin.line, a.origin.line), cmp.Compare(b.written, a.written)) < 0 {
		return b
	}
	return a
}

// A block holds entries by the name of their key.
type block map[string]*entry

// and returns a copy of b with the entries of more added or replaced.
func (b block) and(more block) block {
	both := block{}
	maps.Copy(both, b)
	maps.Copy(both, more)
	return both
}

// only returns the entries that b has for some keys.
func (b block) only(keys []string) (entries []*entry) {
	for _, key := range keys {
		if e := b[key]; e != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// A level holds the settings of one id or one pool. Its blocks are in order of precedence.
type level struct {
	// files includes what environment variables set.
	files, code block
	// implied has values that are not written but follow from the dialect, such as the preset.
	implied block
	// beforePreset has resilience4j's defaults for the modules that the id uses. It overrides only the preset.
	beforePreset block
}

// A chain is the blocks that apply to an id or a pool, highest precedence first.
type chain []block

// A choice is an entry and its place in a chain. Its entry is nil if no block
// has the key.
type choice struct {
	*entry
	depth int
}

func (c chain) find(name string) choice {
	for depth, b := range c {
		if e := b[name]; e != nil {
			return choice{e, depth}
		}
	}
	return choice{depth: len(c)}
}

// overrides reports whether c is set and has a strictly higher precedence than other.
func (c choice) overrides(other choice) bool {
	if c.entry == nil || other.entry == nil {
		return c.entry != nil
	}
	return c.depth < other.depth || c.depth == other.depth && c.rank > other.rank
}

func (c choice) is(value any) bool { return c.entry != nil && c.value == value }

func (c choice) derive(value any, note string) choice {
	return choice{c.with(value, note), c.depth}
}

// strongest returns the choice with the highest precedence. The earlier argument wins a tie.
func strongest(first choice, others ...choice) choice {
	for _, other := range others {
		if other.overrides(first) {
			first = other
		}
	}
	return first
}

// idAndGroups yields id and then each group around it, innermost first, leaving out
// default and names too long to have been configured.
func idAndGroups(id string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(id); end >= 0; end = strings.LastIndexByte(id[:min(end, maxIDLength+1)], '/') {
			if name := id[:end]; end <= maxIDLength && name != defaultID && !yield(name) {
				return
			}
		}
	}
}
