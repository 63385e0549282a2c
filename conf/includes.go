package conf

import (
	"os"
	"regexp"
	"strings"
)

var includeStatement = regexp.MustCompile(`\binclude\s*("|\w+\()`)

// includeOrder decides between two spellings of a key, one in a file and one in
// what it includes. Merging has kept no order between them, so it goes by where
// the file's include statements stand.
type includeOrder struct {
	// files are the arguments of the load, and texts those that are not on disk.
	files []string
	texts map[string]string
	spans map[string]lineSpan
}

// A lineSpan runs from a file's first include to its last. It is zero if the
// file has none, or is itself included.
type lineSpan struct{ first, last int }

// later returns the entry that was written later, or nil if there is no telling.
func (o *includeOrder) later(a, b *entry) *entry {
	for _, pair := range [][2]*entry{{a, b}, {b, a}} {
		outer, included := pair[0], pair[1]
		switch span := o.span(outer.origin.file); {
		case span == lineSpan{}:
		case outer.origin.line > span.last:
			return outer
		case outer.origin.line < span.first:
			return included
		}
	}
	return nil
}

func (o *includeOrder) span(file string) lineSpan {
	if o.spans == nil {
		o.spans = map[string]lineSpan{}
		for name, text := range o.texts {
			o.spans[name] = spanOfIncludes(text)
		}
		for _, name := range o.files {
			if text, err := os.ReadFile(name); err == nil {
				o.spans[name] = spanOfIncludes(string(text))
			}
		}
	}
	return o.spans[file]
}

func spanOfIncludes(text string) lineSpan {
	found := includeStatement.FindAllStringIndex(text, -1)
	if found == nil {
		return lineSpan{}
	}
	lineOf := func(match []int) int { return 1 + strings.Count(text[:match[0]], "\n") }
	return lineSpan{lineOf(found[0]), lineOf(found[len(found)-1])}
}
