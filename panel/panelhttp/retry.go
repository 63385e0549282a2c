package panelhttp

import (
	"errors"
	"go/version"
	"io"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// closeDrains is true where net/http does what discard does, in Close. A Read of our own would get in its way.
var closeDrains = version.Compare(runtime.Version(), "go1.27") >= 0

// discard closes an unwanted reply. It reads a small one first, to save its
// connection, but does not wait for a server that has stalled.
func discard(resp *http.Response) {
	const mostRead, longestWait = 4 << 10, 50 * time.Millisecond
	if resp == nil || resp.Body == nil {
		return
	}
	closeOnce := sync.OnceFunc(func() { closeBody(resp.Body) })
	defer closeOnce()
	if !closeDrains && 0 < resp.ContentLength && resp.ContentLength <= mostRead {
		defer time.AfterFunc(longestWait, closeOnce).Stop()
		_, _ = io.Copy(io.Discard, resp.Body)
	}
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func canReplay(req *http.Request) bool { return !hasBody(req) || req.GetBody != nil }

// hideBlankKeys keeps net/http from repeating a request for the sake of a blank
// idempotency key, as it would when a kept connection drops. It knows the header
// only by its canonical spelling, and a server takes any.
func hideBlankKeys(attempt *http.Request) {
	for _, name := range web.IdempotencyKeys {
		if values := attempt.Header[name]; slices.ContainsFunc(values, web.IsBlankKey) {
			lower := strings.ToLower(name)
			attempt.Header = maps.Clone(attempt.Header)
			attempt.Header[lower] = slices.Concat(values, attempt.Header[lower])
			delete(attempt.Header, name)
		}
	}
}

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
