// Package web is what the adapters for HTTP share: replies for the panel's
// errors, and the course of a guarded request.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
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
	switch {
	case errors.Is(err, panel.ErrOpen):
		return Reply{"CircuitBreakerOpen", panel.ErrOpen.Error(), http.StatusServiceUnavailable, panel.RetryAfter(err)}, true
	case errors.Is(err, panel.ErrRateLimited):
		return Reply{"RateLimited", panel.ErrRateLimited.Error(), http.StatusTooManyRequests, panel.RetryAfter(err)}, true
	case errors.Is(err, panel.ErrTimeout):
		return timeoutReply(), true
	case errors.Is(err, panel.ErrBulkheadFull):
		return Reply{"BulkheadFull", panel.ErrBulkheadFull.Error(), http.StatusServiceUnavailable, 0}, true
	case errors.Is(err, panel.ErrTooManyBreakers):
		return Reply{"TooManyBreakers", "too many circuit breakers", http.StatusServiceUnavailable, 0}, true
	case errors.Is(err, panel.ErrShutdown):
		return Reply{"Shutdown", panel.ErrShutdown.Error(), http.StatusServiceUnavailable, 0}, true
	}
	return Reply{}, false
}

func timeoutReply() Reply {
	return Reply{"Timeout", panel.ErrTimeout.Error(), http.StatusGatewayTimeout, 0}
}

// refusalFor returns the reply to a request whose handler did not run.
func refusalFor(err error) Reply {
	if r, ok := ReplyFor(err); ok {
		return r
	}
	// Its context has ended. Silence would be sent as 200.
	if errors.Is(err, context.DeadlineExceeded) {
		return timeoutReply()
	}
	return Reply{Name: "Cancelled", Detail: context.Canceled.Error(), status: http.StatusServiceUnavailable}
}

// Write sends the reply as JSON. encoding is the Content-Encoding that w applies.
func (r Reply) Write(w http.ResponseWriter, encoding []string) {
	header := w.Header()
	for name := range header {
		if describesAnswer(name) {
			delete(header, name)
		}
	}
	if header.Set("Content-Type", "application/json; charset=utf-8"); encoding != nil {
		header["Content-Encoding"] = encoding
	}
	if r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests {
		seconds := int64((r.retryAfter-1)/time.Second) + 1
		header.Set("Retry-After", strconv.FormatInt(seconds, 10))
	}
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r) // It fails only if the client has gone.
}

// describesAnswer reports whether a header is about the answer that a handler
// meant to give: its content, where to get it, or how to cache it.
func describesAnswer(name string) bool {
	switch name = strings.ToLower(name); name {
	case "etag", "last-modified", "accept-ranges", "digest", "repr-digest", "transfer-encoding", "trailer",
		"location", "retry-after", "x-accel-redirect", "x-sendfile",
		"expires", "age", "surrogate-control", "x-accel-expires":
		return true
	}
	return strings.HasPrefix(name, "content-") && !strings.HasPrefix(name, "content-security-policy") ||
		strings.HasPrefix(name, "trailer:") || strings.HasSuffix(name, "cache-control")
}
