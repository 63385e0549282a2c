package sqltext

import "strings"

// words reads the words of SQL text, one statement at a time, and passes over
// comments, strings and punctuation.
type words struct {
	rest    string
	dialect Dialect
}

// next returns the statement's next word or quoted name, or "" at its end.
func (w *words) next() string {
	for w.rest != "" && w.rest[0] != ';' {
		s, length, isWord := w.rest, 1, false
		switch c := s[0]; {
		case c <= ' ':
		case isLetter(c):
			for length < len(s) && (isLetter(s[length]) || s[length] == '$') {
				length++
			}
			isWord = true
		case c == '\'', c == '"', c == '`':
			length, isWord = w.quoted(), true
		case c == '[' && w.dialect == SQLite:
			length, isWord = through(s, 1, "]"), true
		case c == '$' && w.dialect == Standard:
			length = dollarQuoted(s)
		case strings.HasPrefix(s, "--"), c == '#' && w.dialect == MySQL:
			length = through(s, 1, "\n")
		case strings.HasPrefix(s, "/*"):
			length = w.comment()
		}
		if w.rest = s[length:]; isWord {
			return s[:length]
		}
	}
	return ""
}

// nextStatement moves past the next semicolon, and reports whether there was one.
func (w *words) nextStatement() bool {
	if strings.IndexByte(w.rest, ';') < 0 { // Most text is one statement, and is read no further.
		return false
	}
	for w.next() != "" { //nolint:revive // Reading is all there is to do.
	}
	var found bool
	w.rest, found = strings.CutPrefix(w.rest, ";")
	return found
}

func isLetter(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c >= 0x80
}

// through is the length of s up to and including the first end at or after from.
func through(s string, from int, end string) int {
	if i := strings.Index(s[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(s)
}

func (w *words) quoted() (length int) {
	s := w.rest
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			return i + 1
		}
		if s[i] == '\\' && w.dialect == MySQL {
			i++
		}
	}
	return len(s)
}

func (w *words) comment() (length int) {
	s, depth := w.rest, 1
	for length = 2; length < len(s) && depth > 0; length++ {
		if strings.HasPrefix(s[length:], "*/") {
			depth, length = depth-1, length+1
		} else if w.dialect == Standard && strings.HasPrefix(s[length:], "/*") {
			depth, length = depth+1, length+1
		}
	}
	return length
}

// dollarQuoted is the length of PostgreSQL's $tag$…$tag$, or 1 for a placeholder.
func dollarQuoted(s string) (length int) {
	end := 1
	for end < len(s) && isLetter(s[end]) {
		end++
	}
	if end == len(s) || s[end] != '$' {
		return 1
	}
	return through(s, end+1, s[:end+1])
}

// isOneOf reports whether word is one of the keywords, in any case.
func isOneOf(word string, keywords ...string) bool {
	for _, keyword := range keywords {
		if len(word) == len(keyword) && strings.EqualFold(word, keyword) {
			return true
		}
	}
	return false
}
