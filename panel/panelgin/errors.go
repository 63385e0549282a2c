// Package panelgin guards the routes of a gin server with breakers, and turns
// the panel's errors into replies.
package panelgin

import (
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Abort answers with JSON, {"name": …, "detail": …}, if err is or wraps one of
// the panel's errors, and then aborts the request and returns true. A timeout
// is 504; a call that was kept from running is 503 with Retry-After. A reply
// that has begun is not added to.
func Abort(c *gin.Context, err error) bool {
	r, ok := web.ReplyFor(err)
	if !ok {
		return false
	}
	c.Abort()
	if !c.Writer.Written() {
		r.Write(c.Writer)
	}
	return true
}

// Errors returns middleware that does what [Abort] does for the last of the
// panel's errors that a handler passed to c.Error.
func Errors() gin.HandlerFunc {
	return func(c *gin.Context) {
		c.Next()
		abortForErrors(c)
	}
}

func abortForErrors(c *gin.Context) {
	for _, e := range slices.Backward(c.Errors) {
		if Abort(c, e.Err) {
			return
		}
	}
}
