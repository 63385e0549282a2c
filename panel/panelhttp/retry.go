package panelhttp

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// discard closes an unwanted reply. It reads a small one first, to save its
// connection, but does not wait for a server that has stalled.
func discard(resp *http.Response) {
	const mostRead, longestWait = 4 << 10, 50 * time.Millisecond
	closeOnce := sync.OnceFunc(func() { closeBody(resp.Body) })
	defer closeOnce()
	if 0 < resp.ContentLength && resp.ContentLength <= mostRead {
		defer time.AfterFunc(longestWait, closeOnce).Stop()
		_, _ = io.Copy(io.Discard, resp.Body)
	}
}

// isTransient reports whether an attempt failed, and another might not.
func isTransient(resp *http.Response, err error) bool {
	if err != nil {
		return classify(err) == adapter.Failure
	}
	return isFailure(resp.StatusCode) && resp.StatusCode != http.StatusNotImplemented
}

// isIdempotent goes by RFC 9110, and by the headers that net/http also heeds.
func isIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, key := req.Header["Idempotency-Key"]
	_, oldKey := req.Header["X-Idempotency-Key"]
	return key || oldKey
}

func hasBody(req *http.Request) bool   { return req.Body != nil && req.Body != http.NoBody }
func canReplay(req *http.Request) bool { return !hasBody(req) || req.GetBody != nil }

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(sent) // The server's clock need not agree with ours.
	}
	return time.Until(until)
}
