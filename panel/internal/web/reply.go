// Package web is what the adapters for HTTP share: replies for the panel's
// errors, and the course of a guarded request.
package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// Reply is the answer for one kind of error.
type Reply struct {
	Name string `json:"name"`
	// Detail is fixed for the kind. The error's own text can hold ids, hosts and
	// queries, which are not for a service's clients.
	Detail string `json:"detail"`

	status     int
	retryAfter time.Duration
}

// ReplyFor returns the reply for err, if that is one of the panel's errors.
func ReplyFor(err error) (r Reply, ok bool) {
	if open, ok := errors.AsType[*panel.OpenError](err); ok {
		return Reply{"CircuitBreakerOpen", panel.ErrOpen.Error(), http.StatusServiceUnavailable, open.RetryAfter()}, true
	}
	switch {
	case errors.Is(err, panel.ErrTimeout):
		return Reply{"Timeout", panel.ErrTimeout.Error(), http.StatusGatewayTimeout, 0}, true
	case errors.Is(err, panel.ErrBulkheadFull):
		return Reply{"BulkheadFull", panel.ErrBulkheadFull.Error(), http.StatusServiceUnavailable, 0}, true
	case errors.Is(err, panel.ErrTooManyBreakers):
		return Reply{"TooManyBreakers", "too many circuit breakers", http.StatusServiceUnavailable, 0}, true
	case errors.Is(err, panel.ErrShutdown):
		return Reply{"Shutdown", panel.ErrShutdown.Error(), http.StatusServiceUnavailable, 0}, true
	}
	return Reply{}, false
}

// Write sends the reply as JSON.
func (r Reply) Write(w http.ResponseWriter) {
	header := w.Header()
	// A handler may have described a body that it then did not write.
	for _, name := range []string{"Content-Length", "Content-Disposition", "Cache-Control", "Expires", "Etag", "Last-Modified"} {
		header.Del(name)
	}
	header.Set("Content-Type", "application/json; charset=utf-8")
	if r.status == http.StatusServiceUnavailable {
		seconds := int64((r.retryAfter-1)/time.Second) + 1
		header.Set("Retry-After", strconv.FormatInt(seconds, 10))
	}
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r) // It fails only if the client has gone.
}
