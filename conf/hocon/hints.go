package hocon

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file words the errors. Most mistakes of syntax are text that needs quotes, so the messages say how to write it.

func (p *parser) unexpected(expected string) { p.at.fail("expected %s, got %s", expected, p.next()) }

// next describes the character at which the parser stopped.
func (p *parser) next() string {
	switch {
	case p.rest == "":
		return "the end of the file"
	case p.sees("\n"):
		return "the end of the line"
	}
	_, size := utf8.DecodeRuneInString(p.rest)
	return quote(p.rest[:size])
}

// seesReserved reports whether the next character is one that has no use but in quotes.
func (p *parser) seesReserved() bool {
	return p.rest != "" && strings.ContainsAny(p.rest[:1], "$+`^?!@*&\\")
}

func (p *parser) unexpectedInValue(expected string) {
	p.checkLineEnds(p.field)
	switch {
	case p.sees("://"):
		p.at.fail(`a URL must be in double quotes, as in "https://example.com"`)
	case p.sees(`:\`) || p.sees(`\`):
		p.at.fail("a backslash cannot stand outside quotes; %s", backslashHint)
	case p.sees("$"):
		p.at.fail(`$ outside quotes must begin a substitution, as in ${NAME}; if it is part of the text, put the value in double quotes, as in "com.example.Outer$Inner"`)
	case p.seesReserved():
		p.at.fail("%s cannot stand outside quotes; put the value in double quotes", p.next())
	case p.sees(":") || p.sees("="):
		p.at.fail(`%s cannot stand in an unquoted value; put the value in double quotes, as in "localhost:8080", or, if a new key begins here, check that the one before has a value and a comma or new line after it`, p.next())
	}
	p.unexpected(expected)
}

// unexpectedInKey explains why what began at the given place, and has these keys so far, is not a field.
func (p *parser) unexpectedInKey(at place, keys []string) {
	p.checkLineEnds(p.field)
	switch {
	case p.at == at && p.sees("${"):
		at.fail("a substitution cannot be used in a key")
	case p.at == at && p.seesReserved():
		at.fail("%s cannot stand outside quotes; put the key in double quotes", p.next())
	case len(keys) == 0:
		p.unexpected("a key")
	case strings.Contains(keys[0], "\x00"):
		at.fail("the text holds NUL bytes; save the file as UTF-8")
	}
	hint := ""
	if line, _, _ := strings.Cut(p.field, "\n"); strings.Contains(line, "#") || strings.Contains(line, "//") {
		hint = "; if # or // is part of the key, put the key in double quotes"
	}
	at.fail("expected =, : or { after the key %s, got %s%s", showPath(keys), p.next(), hint)
}

func (p *parser) unexpectedInSubstitution(n *substitution) {
	switch {
	case p.sees(":"):
		p.at.fail("a substitution cannot hold a default; set the default first, and on the next line set the same key to ${?%s}", showPath(n.path))
	case p.sees("${"):
		p.at.fail("a substitution cannot hold another")
	case len(n.path) == 0:
		p.unexpected("a path after ${")
	}
	p.unexpected("} to close the substitution")
}

// showPath writes a path for a message.
func showPath(keys []string) string {
	shown := make([]string, len(keys))
	for i, key := range keys {
		shown[i] = key
		if key == "" || len(key) > longestQuote || strings.ContainsFunc(key, needsQuotes) {
			shown[i] = quote(key)
		}
	}
	return strings.Join(shown, ".")
}

func needsQuotes(r rune) bool { return r == '.' || isReserved(r) || isSpace(r) || !unicode.IsPrint(r) }

// undefinedError is worded only on demand, since a lenient load may hold very many that nobody reads.
type undefinedError struct{ substitution *substitution }

func (e undefinedError) Error() string {
	return fmt.Sprintf("%v is not set in the configuration or the environment; set it, or write ${?%s} if it is optional",
		e.substitution, showPath(e.substitution.path))
}
