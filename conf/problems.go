package conf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

const (
	// maxProblems keeps the answer to a huge, wrong file quick and readable.
	maxProblems = 1000
	// maxSuggestions is the most names that are searched for a near spelling.
	maxSuggestions = 100
	// maxQuoted is the most bytes of a key or value that a message repeats.
	maxQuoted = 200
)

// An origin is where a value was written: a line of a file, or else a label with no line.
type origin struct {
	name string
	line int32
}

var codeOrigin = origin{name: "code"}

func (o origin) String() string {
	if o.line == 0 {
		return o.name
	}
	return o.name + ":" + strconv.Itoa(int(o.line))
}

// file is empty for a label.
func (o origin) file() string {
	if o.line == 0 {
		return ""
	}
	return o.name
}

// short is String without the file's folder.
func (o origin) short() string {
	o.name = filepath.Base(o.name)
	return o.String()
}

// A Problem is one fault in the settings, or one warning about them. The error
// of [Load] joins all that it found; errors.As gives the first.
type Problem struct {
	// Source is "file:line", the name of a variable, "map" or "code".
	Source string
	// Key is the key in full, as it was written.
	Key     string
	Message string

	origin origin
}

// Error returns the source, the key and the message, on one line.
func (p *Problem) Error() string {
	if p.Key == "" {
		return p.Source + ": " + p.Message
	}
	return p.Source + ": " + p.Key + ": " + p.Message
}

// problems collects faults, each once however many breakers inherit it.
type problems struct {
	seen      map[Problem]bool
	counted   int
	truncated bool
}

// count counts a problem before its message is built, which can be slow, and reports
// whether it is within maxProblems. Duplicates count too, though only one is kept.
func (p *problems) count() bool {
	p.counted++
	p.truncated = p.truncated || p.counted > maxProblems
	return !p.truncated
}

func (p *problems) add(at origin, key, message string) {
	if len(p.seen) >= maxProblems {
		p.truncated = true
		return
	}
	if p.seen == nil {
		p.seen = map[Problem]bool{}
	}
	if key = shorten(key); strings.ContainsFunc(key, func(r rune) bool { return !strconv.IsPrint(r) }) {
		key = strconv.Quote(key)
	}
	p.seen[Problem{Source: at.String(), Key: key, Message: message, origin: at}] = true
}

func (p *problems) at(e *entry, message string) { p.add(e.origin, e.written, message) }

func (p *problems) sorted() []*Problem {
	var all []*Problem
	for problem := range p.seen {
		all = append(all, &problem)
	}
	slices.SortFunc(all, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(a.origin.file(), b.origin.file()), cmp.Compare(a.origin.line, b.origin.line),
			cmp.Compare(a.Source, b.Source), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Message, b.Message))
	})
	return all
}

func (p *problems) err() error {
	var all []error
	for _, problem := range p.sorted() {
		all = append(all, problem)
	}
	if p.truncated {
		all = append(all, fmt.Errorf("stopped after %d errors", maxProblems))
	}
	return errors.Join(all...)
}

func shorten(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted], "") + "..."
}

// distance is the edit distance of two relaxed names. It takes quadratic time, so long names are cut short.
func distance(a, b string) int {
	const longest = 64
	return levenshtein.ComputeDistance(formats.Relax(a[:min(len(a), longest)]), formats.Relax(b[:min(len(b), longest)]))
}

// maxEditShare is the largest share of a name that may differ from what was written, for it to be a hint.
const maxEditShare = 0.4

// didYouMean returns a message suffix that suggests the candidate nearest to word, or "" if
// none is near. It prefers a candidate that contains the word, so that timeout suggests
// call-timeout rather than pool.
func didYouMean(word string, candidates []string) string {
	const shortestPart = 3
	holds := func(whole, part string) bool {
		return len(part) >= shortestPart && strings.Contains(formats.Relax(whole), formats.Relax(part))
	}
	word = shorten(word)
	hint, bestScore := "", math.MaxInt
	for _, candidate := range candidates {
		score := distance(word, candidate)
		if !holds(candidate, word) && !holds(word, candidate) {
			if score > 1 && float64(score) > maxEditShare*float64(max(len(word), len(candidate))) {
				continue
			}
			score *= 3
		}
		if score < bestScore {
			hint, bestScore = "; did you mean "+candidate+"?", score
		}
	}
	return hint
}
