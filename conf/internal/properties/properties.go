// Package properties reads Java's .properties format, and says which line each
// entry came from.
package properties

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

// Entry is a key with its value or, if Comment is set, a comment.
type Entry struct {
	Key, Value string
	Comment    bool
	// Text is the entry as it was written, its lines joined, and Line the first of them.
	Text string
	Line int
}

// batchSize spreads the cost of a call to the library, which starts a goroutine.
const batchSize = 512

var (
	errEscape = errors.New(`\u must be followed by four hexadecimal digits; to write a backslash, double it`)
	// An escaped backslash is matched too, so that it cannot begin a pair.
	surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
)

// Read yields the entries of text in order. An error is the last thing that it
// yields, with the entry at fault. Bytes that are not UTF-8 become U+FFFD.
func Read(text string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var batch []Entry
		flush := func() bool {
			if at, err := parse(batch); err != nil {
				yield(batch[at], err)
				return false
			}
			for _, e := range batch {
				if !yield(e, nil) {
					return false
				}
			}
			batch = batch[:0]
			return true
		}
		for e := range lines(text) {
			if batch = append(batch, e); len(batch) == batchSize && !flush() {
				return
			}
		}
		flush()
	}
}

// parse fills in keys and values. The library keeps neither lines nor repeated
// keys, so each key goes to it behind the index of its entry.
func parse(batch []Entry) (faulty int, err error) {
	var numbered []byte
	for i, e := range batch {
		if !e.Comment {
			numbered = append(strconv.AppendInt(numbered, int64(i), 10), '.')
			numbered = append(numbered, joinSurrogates(e.Text)...)
		}
		numbered = append(numbered, '\n')
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(numbered)
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "properties: Line %d", &line)
		return min(line, len(batch)) - 1, errEscape
	}
	for _, written := range parsed.Keys() {
		index, key, _ := strings.Cut(written, ".")
		i, _ := strconv.Atoi(index)
		batch[i].Key = key
		batch[i].Value, _ = parsed.Get(written)
	}
	return 0, nil
}

// joinSurrogates decodes the pairs of escapes that make one character, which
// the library would lose.
func joinSurrogates(text string) string {
	if !strings.Contains(text, `\u`) {
		return text
	}
	return surrogatePair.ReplaceAllStringFunc(text, func(match string) string {
		if match != `\\` {
			_ = json.Unmarshal([]byte(`"`+match+`"`), &match)
		}
		return match
	})
}

// lines yields each line that is not blank, with those that backslashes join to it.
func lines(text string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var joined strings.Builder
		start, number := 1, 0
		for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
			number++
			indented := line
			line = strings.TrimLeft(line, " \t\f")
			comment := joined.Len() == 0 && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!"))
			if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 && !comment {
				joined.WriteString(line[:len(line)-1])
				continue
			}
			if comment {
				line = indented
			}
			if line = joined.String() + line; line != "" && !yield(Entry{Text: line, Line: start, Comment: comment}) {
				return
			}
			joined.Reset()
			start = number + 1
		}
	}
}
