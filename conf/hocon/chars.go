package hocon

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isSpace reports whether r is whitespace to HOCON. The byte order mark is.
func isSpace(r rune) bool {
	if r < utf8.RuneSelf {
		return r == ' ' || '\t' <= r && r <= '\r' || 0x1c <= r && r <= 0x1f
	}
	return r == '\uFEFF' || unicode.Is(unicode.Z, r)
}

// isReserved reports whether r cannot be part of an unquoted string.
func isReserved(r rune) bool {
	switch r {
	case '$', '"', '{', '}', '[', ']', ':', '=', ',', '+', '#', '`', '^', '?', '!', '@', '*', '&', '\\':
		return true
	}
	return false
}

// numberPrefix returns the start of text that is made of the characters of numbers.
func numberPrefix(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, "0123456789.eE+-"))]
}

func startsNumber(text string) bool {
	return text != "" && (text[0] == '-' || '0' <= text[0] && text[0] <= '9')
}

// isNumber follows the reference implementation, which takes 007, 1. and -.5, but not .5 or integers beyond 64 bits.
func isNumber(text string) bool {
	if !startsNumber(text) || numberPrefix(text) != text {
		return false
	}
	var err error
	if strings.ContainsAny(text, ".eE") {
		_, err = strconv.ParseFloat(text, 64)
	} else {
		_, err = strconv.ParseInt(text, 10, 64)
	}
	return err == nil
}
