package panelhttp

import (
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Middleware guards a handler with the breaker id. Give each route an id of its
// own, or requests that hang in one route can have those of the others shed.
//
// A request that is shed or rejected gets 503 with Retry-After, or 429 if it is
// over the rate limit. The handler times out or trips only if settings for id or
// its group say so; then 5xx replies and panics are failures.
//
// A timeout ends the request's context. A reply that this may have cut short
// becomes 504 if it has not begun, and is otherwise broken off, with a panic of
// http.ErrAbortHandler.
func Middleware(p *panel.Panel, id string) func(http.Handler) http.Handler {
	b := adapter.Pin(p.ServerBreaker(id))
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := new(writer)
			inner := reply.exchange.Begin(w, r, b)
			if inner == nil {
				return
			}
			defer web.CopyBack(r, inner)
			reply.exchange.Serve(func() { next.ServeHTTP(reply.withOptionalMethods(), inner) })
			reply.exchange.Finish(reply.exchange.Status(), nil)
		})
	}
}

// WriteError answers with JSON, {"name": …, "detail": …}, if err is or wraps one
// of the panel's errors, and reports whether it did. A timeout is 504; a call
// that was kept from running is 503, or 429 for the rate limit, with Retry-After.
//
// Behind [Middleware], a successful reply that is under way is broken off.
func WriteError(w http.ResponseWriter, err error) bool {
	reply, ok := web.ReplyFor(err)
	if !ok {
		return false
	}
	if exchange := web.ExchangeOf(w); exchange != nil && exchange.Status() != 0 {
		exchange.Spoil()
		return true
	}
	reply.Write(w, web.AppliedEncoding(w))
	return true
}
