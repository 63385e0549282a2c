// Package accept reads which encodings of a response a client accepts.
package accept

import (
	"net/http"
	"strings"
)

// Gzip reports whether the response may be compressed. It treats gzip with a weight as
// refused, since the weight may be 0 and an uncompressed response is always allowed.
func Gzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(coding) == "gzip" {
			return true
		}
	}
	return false
}
