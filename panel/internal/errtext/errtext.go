// Package errtext recognises errors by their text. Client libraries refuse bad
// input with errors that have no type to tell them by.
package errtext

import (
	"slices"
	"strings"
)

// HasPrefix reports whether text begins with one of the prefixes.
func HasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
