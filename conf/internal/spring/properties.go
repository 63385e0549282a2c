package spring

import (
	"errors"
	"iter"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// readProperties gives the library one line at a time, because it does not say
// which line a property came from.
func readProperties(file string, raw []byte) ([][]Property, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil {
		return nil, &hocon.Error{Origin: hocon.Origin{File: file}, Err: err}
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	var documents [][]Property
	var document []Property
	position := map[string]int{}
	for number, line := range logicalLines(string(text)) {
		if mark := strings.TrimSpace(line); mark == "#---" || mark == "!---" {
			documents, document, position = append(documents, document), nil, map[string]int{}
		}
		// Lines with no key go too: the library refuses them, and Java does not.
		if line == "" || strings.ContainsAny(line[:1], "#!=:") {
			continue
		}
		at := hocon.Origin{File: file, Line: number}
		parsed, err := loader.LoadBytes([]byte(line))
		if err != nil {
			return nil, &hocon.Error{Origin: at, Err: errors.New(`\u must be followed by four hexadecimal digits; to write a backslash, double it`)}
		}
		for key, value := range parsed.Map() {
			key = strings.TrimSpace(key) // a no-break space, pasted from a web page
			// A key that is written again replaces the first, as it does in Java.
			if _, again := position[key]; !again {
				position[key], document = len(document), append(document, Property{})
			}
			document[position[key]] = Property{key, hocon.NewString(at, value)}
		}
	}
	return append(documents, document), nil
}

// logicalLines yields each line, with those that backslashes join to it, and the
// number that it starts at.
func logicalLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		start, number := 1, 0
		for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
			number++
			line = strings.TrimLeft(line, " \t\f")
			isComment := joined.Len() == 0 && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!"))
			if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 && !isComment {
				joined.WriteString(line[:len(line)-1])
				continue
			}
			if !yield(start, joined.String()+line) {
				return
			}
			joined.Reset()
			start = number + 1
		}
	}
}
