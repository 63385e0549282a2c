package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
)

// MediaType is the Content-Type without its parameters.
func MediaType(header http.Header) string {
	values := header["Content-Type"]
	if len(values) == 0 {
		return ""
	}
	mediaType, _, _ := strings.Cut(values[0], ";")
	return strings.TrimSpace(mediaType)
}

// IsStream reports whether a reply of this media type is meant never to end.
func IsStream(mediaType string) bool {
	return equalFold(mediaType, "text/event-stream") || equalFold(mediaType, "multipart/x-mixed-replace")
}

// equalFold is quicker than strings.EqualFold for names in ASCII that differ.
func equalFold(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// StatusError is the error by which names such as http.404 match a reply. It
// is nil for a plain success, which no classifier should take for an error.
func StatusError(status int) error {
	if status < http.StatusMultipleChoices {
		return nil
	}
	return panel.HTTPStatus(status)
}

// IdempotencyKeys are the headers by which a server can tell a repeated request.
var IdempotencyKeys = [...]string{"Idempotency-Key", "X-Idempotency-Key"}

// IsIdempotent reports whether a request is safe to repeat: by its method, as in
// RFC 9110, or by its key.
func IsIdempotent(req *http.Request) (ok bool) {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	for name, values := range req.Header {
		if slices.Contains(IdempotencyKeys[:], http.CanonicalHeaderKey(name)) {
			if len(values) == 0 || slices.ContainsFunc(values, IsBlankKey) {
				return false
			}
			ok = true
		}
	}
	return ok
}

// IsBlankKey reports whether an idempotency key, which may be quoted, says nothing.
func IsBlankKey(key string) bool { return strings.Trim(key, " \t\",") == "" }
