package formats

import (
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// What the YAML library takes for one pair or item, one anchor and one comment, in bytes.
const (
	entryCost   = 352
	anchorCost  = 96
	commentCost = 400
)

// reserve estimates the memory of the YAML library's tree and counts it in advance, since
// parsing cannot be stopped part way. Every character that may begin an entry counts, even inside quotes.
func (f *flattener) reserve(text string) {
	var deepest, directives int
	cost := len(text)
	for line := range strings.FieldsFuncSeq(text, isLineBreak) {
		deepest = max(deepest, len(line)-len(strings.TrimLeft(line, " \t-?:")))
		if strings.Contains(line, "%TAG") {
			directives += len(line)
		}
		// In {a: 1, b: 2} each colon belongs to an entry that is already counted.
		counted := false
		for i, c := range []byte(line) {
			switch {
			case c == ':' && counted:
				counted = false
			case c == ',', c == '{', c == '[':
				cost, counted = cost+entryCost, true
			case c == ':', c == '?', c == '-' && (i+1 == len(line) || line[i+1] <= ' '):
				cost += entryCost
			case c == '#' && (i == 0 || line[i-1] != '#'):
				// The library rescans earlier comments each time that a level of nesting ends.
				cost += commentCost + deepest
			case c == '&':
				cost += anchorCost
			case c == '!':
				// A tag is given a copy of its directive.
				cost += 2 * directives
			case i == 0 || strings.IndexByte(" \t,{[:?", line[i-1]) >= 0:
				cost += quota.Number(line[i:])
			}
		}
	}
	f.reserved = cost
	f.spend(hocon.Origin{File: f.file}, cost)
}

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// release gives back what was reserved for nodes that are no longer held.
func (f *flattener) release(bytes int) {
	bytes = min(bytes, f.reserved)
	f.reserved -= bytes
	f.spend(hocon.Origin{File: f.file}, -bytes)
}
