package panelhttp

import (
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Middleware guards a handler with the breaker id.
//
// A request that is shed or rejected gets 503 with Retry-After. The handler
// times out or trips only if settings for id or its group say so; then 5xx
// replies and panics are failures. A timeout ends the request's context, and
// answers 504 if the handler returns without having written.
func Middleware(p *panel.Panel, id string) func(http.Handler) http.Handler {
	b := adapter.Pin(p.ServerBreaker(id))
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			call, err := adapter.Begin(r.Context(), b, adapter.MayStream)
			if err != nil {
				web.Refuse(w, err)
				return
			}
			reply, inner := &writer{ResponseWriter: w, call: call}, web.Enter(r, call)
			defer web.CopyBack(r, inner)
			web.Serve(call, func() { next.ServeHTTP(reply.withAbilities(), inner) })
			if web.Finish(call, reply.status, nil) && reply.status == 0 {
				WriteError(w, panel.ErrTimeout)
			}
		})
	}
}

// WriteError answers with JSON, {"name": …, "detail": …}, if err is or wraps one
// of the panel's errors, and reports whether it did. A timeout is 504; a call
// that was kept from running is 503 with Retry-After.
func WriteError(w http.ResponseWriter, err error) bool {
	reply, ok := web.ReplyFor(err)
	if ok {
		reply.Write(w)
	}
	return ok
}
