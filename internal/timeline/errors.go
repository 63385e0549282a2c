package timeline

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	maxErrors = 8
	// maxTextLength is in bytes.
	maxTextLength = 240
)

// Error is a group of errors whose texts differ only in numbers and ids.
type Error struct {
	// Text is that of the latest.
	Text        string
	Count       uint64
	First, Last Millis
	group       uint64
}

func newError(text string, at Millis) Error {
	return Error{Text: shorten(text), Count: 1, First: at, Last: at, group: groupOf(text)}
}

// shorten takes out the middle of a long text, since a wrapped error has its cause at the end.
func shorten(text string) string {
	const gap = " … "
	if text = strings.ToValidUTF8(text, "?"); len(text) <= maxTextLength {
		return strings.Clone(text) // It may be a slice of something large.
	}
	const half = (maxTextLength - len(gap)) / 2
	return strings.ToValidUTF8(text[:half], "") + gap + strings.ToValidUTF8(text[len(text)-half:], "")
}

// codeWords come before a number that tells one kind of error from another.
var codeWords = []string{"http", "status", "statuscode", "code", "sqlstate"}

// groupOf hashes the words of a text, but for those that hold a digit: ports,
// addresses, durations and ids. A code, as in "HTTP 503", does count.
func groupOf(text string) uint64 {
	hash := fnv.New64a()
	for part := range strings.SplitSeq(text, "/") { // What follows http:// or /status/ is no code.
		previous := ""
		for word := range strings.FieldsFuncSeq(part, separatesWords) {
			if !isVariable(word) || isCode(previous, word) {
				_, _ = hash.Write([]byte(word)) // It cannot fail.
			}
			previous = word
		}
	}
	return hash.Sum64()
}

func separatesWords(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
}

func isCode(previous, word string) bool {
	return len(word) <= 5 && slices.ContainsFunc(codeWords, func(w string) bool { return strings.EqualFold(w, previous) })
}

// isVariable reports whether a word has a digit, or could be a hexadecimal number without one.
func isVariable(word string) bool {
	return strings.ContainsAny(word, "0123456789") || strings.Trim(word, "abcdefABCDEF-") == ""
}

// errorGroups are in the order in which they were first seen.
type errorGroups []Error

// add counts e with its group. A new group replaces the least notable one
// once the number of groups has reached the limit.
func (gs *errorGroups) add(e Error, limit int) {
	if i := slices.IndexFunc(*gs, func(g Error) bool { return g.group == e.group }); i >= 0 {
		g := &(*gs)[i]
		g.Text, g.Count, g.Last = e.Text, g.Count+e.Count, max(g.Last, e.Last)
		return
	}
	if len(*gs) == limit {
		// A count is worth half as much for each five minutes since it grew.
		worth := func(g Error) float64 { return math.Log2(float64(g.Count)) - float64(e.Last-g.Last)/float64(5*minute) }
		least := slices.Index(*gs, slices.MinFunc(*gs, func(a, b Error) int { return cmp.Compare(worth(a), worth(b)) }))
		*gs = slices.Delete(*gs, least, least+1)
	}
	*gs = appendTightly(*gs, e)
}

func (gs errorGroups) mostCommonFirst() []Error {
	return slices.SortedStableFunc(slices.Values(gs), func(a, b Error) int { return cmp.Compare(b.Count, a.Count) })
}

// LatestError returns the text of the last error, or "" if there is none.
func (l *Log) LatestError() string {
	if len(l.errors) == 0 {
		return ""
	}
	return slices.MaxFunc(l.errors, func(a, b Error) int { return cmp.Compare(a.Last, b.Last) }).Text
}
