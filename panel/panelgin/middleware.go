package panelgin

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/pinned"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Middleware guards each route with a breaker named id plus the route's pattern,
// such as api/user/:id. Requests that match no route share the breaker id. It
// also does what [Errors] does.
//
// A request that is shed or rejected gets 503 with Retry-After, or 429 if it is
// over the rate limit. A route times out or trips only if settings for it or its
// group say so; then 5xx replies and panics are failures.
//
// A timeout ends the request's context. A reply that this may have cut short
// becomes 504 if it has not begun, and is otherwise broken off, with a panic of
// http.ErrAbortHandler.
func Middleware(p *panel.Panel, id string) gin.HandlerFunc {
	routes := pinned.New(func(route string) *panel.Breaker { return p.ServerBreaker(id + route) })
	return func(c *gin.Context) {
		request, outer := c.Request, c.Writer
		reply := &writer{ResponseWriter: outer}
		inner := reply.exchange.Begin(outer, request, routes.Of(c.FullPath()))
		if inner == nil {
			c.Abort()
			return
		}
		c.Request, c.Writer = inner, reply
		defer func() {
			if c.Writer == reply {
				c.Writer = outer
			}
			c.Request = handBack(request, inner, c.Request)
		}()
		reply.exchange.Serve(c.Next)
		answerErrors(c, reply, reply.exchange.Encoding())

		var cause error
		if last := c.Errors.Last(); last != nil {
			cause = last.Err
		}
		if reply.exchange.Finish(c.Writer.Status(), cause) {
			c.Writer = outer
			c.Abort()
		}
	}
}

// handBack returns the request for outer middleware to go on with: the latest,
// but not under the inner one's context, which ends with the call.
func handBack(outer, inner, latest *http.Request) *http.Request {
	web.CopyBack(outer, latest)
	switch {
	case latest == inner:
		return outer
	case inner == outer:
		return latest
	}
	return latest.WithContext(withValues{outer.Context(), context.WithoutCancel(latest.Context())})
}

// withValues ends as its embedded context does, and has the values of another.
type withValues struct {
	context.Context
	values context.Context
}

func (withValues) String() string { return "panelgin.withValues" }

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key) // This is how context.Cause finds the cause.
}
