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
// is 504. A call that was kept from running is 503, or 429 for the rate limit,
// with Retry-After.
//
// A reply that has begun is not added to. Behind [Middleware], a successful one
// is broken off.
func Abort(c *gin.Context, err error) bool {
	r, ok := web.ReplyFor(err)
	if !ok {
		return false
	}
	c.Abort()
	if !c.Writer.Written() {
		r.Write(c.Writer, web.AppliedEncoding(c.Writer))
	} else if exchange := web.ExchangeOf(c.Writer); exchange != nil {
		exchange.Spoil()
	}
	return true
}

// Errors returns middleware that answers as [Abort] does for the last of the
// panel's errors that a handler passed to c.Error, unless the handler has answered.
func Errors() gin.HandlerFunc {
	return func(c *gin.Context) {
		w, encoding := c.Writer, web.Encoding(c.Writer)
		c.Next()
		answerErrors(c, w, encoding)
	}
}

// answerErrors takes the writer and the encoding from before the handlers ran,
// since inner middleware may have left in c.Writer one that it has closed.
func answerErrors(c *gin.Context, w gin.ResponseWriter, encoding []string) {
	for _, e := range slices.Backward(c.Errors) {
		if r, ok := web.ReplyFor(e.Err); ok {
			if c.Abort(); !c.Writer.Written() {
				c.Writer = w
				r.Write(w, encoding)
			}
			return
		}
	}
}
