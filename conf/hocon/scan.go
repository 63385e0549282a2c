package hocon

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// scanner reads the tokens of one file.
type scanner struct {
	// rest is the text that is still to be read.
	rest string
	at   place
}

func (s *scanner) sees(prefix string) bool { return strings.HasPrefix(s.rest, prefix) }

func (s *scanner) accept(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok
}

func (s *scanner) take(n int) string {
	text := s.rest[:n]
	s.rest = s.rest[n:]
	return text
}

// spaces reads whitespace up to the end of the line.
func (s *scanner) spaces() string {
	for i, r := range s.rest {
		if r == '\n' || !isSpace(r) {
			return s.take(i)
		}
	}
	return s.take(len(s.rest))
}

// skipBlank skips whitespace and comments, and reports whether it passed the end of a line.
func (s *scanner) skipBlank() (newline bool) {
	for {
		s.spaces()
		switch {
		case s.accept("\n"):
			s.at.line++
			newline = true
		case s.sees("#") || s.sees("//"):
			comment, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(comment))
			s.checkLineEnds(comment)
		default:
			return newline
		}
	}
}

// checkLineEnds refuses a file whose lines end in CR alone, in which a comment would swallow all that follows it.
func (s *scanner) checkLineEnds(text string) {
	if s.at.line == 1 && !strings.Contains(s.rest, "\n") && strings.Contains(strings.TrimRight(text, "\r"), "\r") {
		s.at.fail("lines end in a carriage return alone; save the file with LF or CRLF line ends")
	}
}

// unquoted reads an unquoted string, which may be empty.
func (s *scanner) unquoted() string {
	// The plus sign is reserved, except in the exponent of a number.
	start := 0
	if startsNumber(s.rest) {
		if number := numberPrefix(s.rest); hasPlusInExponent(number) {
			start = len(number)
		}
	}
	end := len(s.rest)
	for i, r := range s.rest[start:] {
		if isSpace(r) || isReserved(r) || r == '/' && strings.HasPrefix(s.rest[start+i:], "//") {
			end = start + i
			break
		}
	}
	return s.checked(s.take(end))
}

func hasPlusInExponent(number string) bool {
	mantissa, exponent, found := strings.Cut(strings.ToLower(number), "e+")
	return found && exponent != "" && !strings.ContainsAny(exponent, ".e+-") && isNumber(mantissa+"e0")
}

// checked fails unless text is valid UTF-8. It is not applied to comments, where older files often have names in Latin-1.
func (s *scanner) checked(text string) string {
	if !utf8.ValidString(text) {
		s.at.fail("the text is not valid UTF-8; save the file as UTF-8")
	}
	return text
}

// quoted reads the string that begins at the next character, which is a double quote.
func (s *scanner) quoted() string {
	if s.accept(`"""`) {
		return s.tripleQuoted()
	}
	escaped := false
	for i := 1; i < len(s.rest); i++ {
		switch c := s.rest[i]; {
		case c == '"' && escaped:
			return s.unescape(s.checked(s.take(i + 1)))
		case c == '"':
			return s.checked(s.take(i + 1)[1:i])
		case c == '\\':
			escaped = true
			i++
		case c == '\n' || c == '\r':
			s.failUnclosedString(escaped)
		case c < ' ':
			s.at.fail(`a quoted string cannot hold the control character %q; write it as \u%04x`, c, c)
		}
	}
	s.failUnclosedString(escaped)
	return ""
}

const backslashHint = `to write a backslash, as in a Windows path, double it ("C:\\data") or use triple quotes ("""C:\data""")`

func (s *scanner) failUnclosedString(escaped bool) {
	hint := `add the closing ", or use triple quotes (""") for several lines`
	if escaped {
		hint += "; " + backslashHint
	}
	s.at.fail("the quoted string does not end on this line; %s", hint)
}

func (s *scanner) unescape(literal string) (text string) {
	if json.Unmarshal([]byte(literal), &text) != nil {
		s.at.fail("the quoted string has an unknown escape; %s", backslashHint)
	}
	return text
}

func (s *scanner) tripleQuoted() string {
	end := strings.Index(s.rest, `"""`)
	if end < 0 {
		s.at.fail(`the """ on this line is never closed`)
	}
	for strings.HasPrefix(s.rest[end+1:], `"""`) {
		end++ // all quotes but the last three belong to the string
	}
	text := s.checked(s.take(end + 3)[:end])
	s.at.line += strings.Count(text, "\n")
	return text
}

// path reads a key or the inside of a substitution and appends its elements to keys.
func (s *scanner) path(keys []string) []string {
	var element joiner
	first, gap := len(keys), ""
	finish := func() {
		if element.pieces == 0 {
			s.at.fail(`a path cannot begin or end with a dot or have two in a row; quote the key if the dots are part of it`)
		}
		keys = append(keys, element.String())
		s.at.checkDepth(len(keys) - first - 1)
		element = joiner{}
	}
	for ; ; gap = s.spaces() {
		if s.sees(`"`) {
			element.addText(gap)
			element.add(s.quoted())
			continue
		}
		text := s.unquoted()
		if text == "" {
			break
		}
		element.addText(gap)
		for dot := true; dot; {
			var piece string
			piece, text, dot = strings.Cut(text, ".")
			element.addText(piece)
			if dot {
				finish()
			}
		}
	}
	if len(keys) > first || element.pieces > 0 {
		finish()
	}
	return keys
}

// joiner is a strings.Builder that does not copy a lone piece.
type joiner struct {
	first  string
	all    []byte
	pieces int
}

func (j *joiner) add(piece string) {
	switch j.pieces++; j.pieces {
	case 1:
		j.first = piece
	case 2:
		j.all = append([]byte(j.first), piece...)
	default:
		j.all = append(j.all, piece...)
	}
}

// addText adds a piece unless it is empty.
func (j *joiner) addText(piece string) {
	if piece != "" {
		j.add(piece)
	}
}

func (j *joiner) String() string {
	if j.pieces > 1 {
		return string(j.all)
	}
	return j.first
}
