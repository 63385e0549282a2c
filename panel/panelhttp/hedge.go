package panelhttp

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// isHedgeable reports whether a request only reads. An idempotent write will not do:
// the attempt that loses could land after the caller's next write, and undo it.
func isHedgeable(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, "QUERY":
		return canReplay(req) && req.Header.Get("Upgrade") == ""
	}
	return false
}

// hedge is send for a request whose attempts may run two at a time.
func (s *sender) hedge() (*http.Response, error) {
	var begun atomic.Bool
	return adapter.Hedge(s.call, func(ctx context.Context) (*http.Response, adapter.Attempt) {
		return s.attempt(ctx, begun.Swap(true), true)
	}, discard)
}
