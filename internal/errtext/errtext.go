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

// IsTLSRefusal reports whether text holds an error by which one side of a TLS
// connection refuses the other's certificate or settings.
func IsTLSRefusal(text string) bool {
	_, reason, isTLS := strings.Cut(text, "tls: ")
	return strings.Contains(text, "x509: ") || isTLS && (strings.Contains(reason, "certificate") || HasPrefix(reason,
		"handshake failure", "protocol version not supported", "insufficient security", "access denied", "unrecognized name",
		"no application protocol", "unsupported extension", "missing extension", "first record does not look like",
		"server selected unsupported", "server chose an unconfigured", "no supported versions", "no cipher suite", "either ServerName",
	))
}
