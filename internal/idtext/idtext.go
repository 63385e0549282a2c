// Package idtext writes breaker ids, which may be any bytes, as the UTF-8 that
// JSON and metric labels demand. Different ids never get the same text: two
// series with one label would fail a whole scrape.
package idtext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Encode returns an id as it is, or as a quoted Go string if it is not UTF-8 or
// is itself such a quotation.
func Encode(id string) string {
	if !utf8.ValidString(id) || Decode(id) != id {
		return strconv.Quote(id)
	}
	return id
}

// Decode undoes Encode.
func Decode(text string) string {
	if !strings.HasPrefix(text, `"`) {
		return text
	}
	if id, err := strconv.Unquote(text); err == nil && Encode(id) == text {
		return id
	}
	return text
}
