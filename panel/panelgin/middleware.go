package panelgin

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Middleware guards each route with a breaker named id plus the route's pattern,
// such as api/user/:id. Requests that match no route share the breaker id. It
// also does what [Errors] does.
//
// A request that is shed or rejected gets 503 with Retry-After. A route times
// out or trips only if settings for it or its group say so; then 5xx replies and
// panics are failures. A timeout ends the request's context, and answers 504
// if the handler returns without having written.
func Middleware(p *panel.Panel, id string) gin.HandlerFunc {
	return func(c *gin.Context) {
		request, writer := c.Request, c.Writer
		call, err := adapter.Begin(request.Context(), p.ServerBreaker(id+c.FullPath()), adapter.MayStream)
		if err != nil {
			c.Abort()
			web.Refuse(writer, err)
			return
		}
		inner, watcher := web.Enter(request, call), &streamWatcher{writer, call}
		c.Request, c.Writer = inner, watcher
		defer func() {
			if c.Writer == watcher {
				c.Writer = writer
			}
			c.Request = handBack(request, inner, c.Request)
		}()
		web.Serve(call, c.Next)
		abortForErrors(c)

		var cause error
		if last := c.Errors.Last(); last != nil {
			cause = last.Err
		}
		if web.Finish(call, c.Writer.Status(), cause) && c.Writer.Status() == http.StatusOK {
			Abort(c, panel.ErrTimeout)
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

type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any { return c.values.Value(key) }

// streamWatcher notices a reply that becomes a stream.
type streamWatcher struct {
	gin.ResponseWriter
	call *adapter.Call
}

func (w *streamWatcher) Flush() {
	if w.Status() == http.StatusOK && web.IsStream(w.Header()) {
		web.Stream(w.call)
	}
	w.ResponseWriter.Flush()
}

func (w *streamWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := w.ResponseWriter.Hijack()
	if err == nil {
		web.Stream(w.call)
	}
	return conn, buffers, err
}

// Unwrap is for http.ResponseController.
func (w *streamWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }
