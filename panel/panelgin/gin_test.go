package panelgin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgin"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // for the examples
	gin.SetMode(gin.TestMode)
	goleak.VerifyTestMain(m)
}

var errKnown = errors.New("known")

type server struct {
	*at.Rig
	*gin.Engine
	transport http.RoundTripper
}

func serve(r *at.Rig, middleware ...gin.HandlerFunc) server {
	e := gin.New()
	e.Use(middleware...)
	e.Any("/status/:code", func(c *gin.Context) {
		code, _ := strconv.Atoi(c.Param("code"))
		c.Status(code)
	})
	e.GET("/hang", func(c *gin.Context) { _ = at.Sleep(c.Request.Context(), time.Hour) })
	e.GET("/panic", func(*gin.Context) { panic(http.ErrAbortHandler) })
	e.GET("/known", func(c *gin.Context) { _ = c.AbortWithError(http.StatusInternalServerError, errKnown) })
	return server{r, e, r.Serve(e, false)}
}

func guarded(r *at.Rig) server { return serve(r, panelgin.Middleware(r.Panel, at.ID)) }

func (s server) get(path string) at.Reply {
	return at.Get(s.Context(), s.transport, "http://server"+path)
}

func (s server) totals(route string) panel.Totals {
	return s.Panel.Breaker(at.ID + route).Status().Totals
}

func TestThePanelsErrorsBecomeReplies(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		r.Breaker().Trip()
		r.Pass(2500 * time.Millisecond)
		_, rejection := r.Breaker().Acquire(r.Context())
		s := serve(r, panelgin.Errors())
		for i, test := range []struct {
			err              error
			status           int
			name, retryAfter string
		}{
			{rejection, 503, "CircuitBreakerOpen", "8"},
			{panel.ErrOpen, 503, "CircuitBreakerOpen", "1"},
			{panel.ErrTimeout, 504, "Timeout", ""},
			{panel.ErrBulkheadFull, 503, "BulkheadFull", "1"},
			{panel.ErrTooManyBreakers, 503, "TooManyBreakers", "1"},
			{panel.ErrShutdown, 503, "Shutdown", "1"},
		} {
			err := fmt.Errorf("wrapped: %w", test.err)
			s.GET(fmt.Sprint("/abort/", i), func(c *gin.Context) { panelgin.Abort(c, err) }, func(*gin.Context) { t.Error("not aborted") })
			s.GET(fmt.Sprint("/error/", i), func(c *gin.Context) { _, _ = c.Error(err), c.Error(errKnown) })
			for _, way := range []string{"/abort/", "/error/"} {
				reply := s.get(fmt.Sprint(way, i))
				at.Equal(r, reply.Status, test.status)
				at.Equal(r, reply.Header.Get("Retry-After"), test.retryAfter)
				at.Equal(r, strings.HasPrefix(reply.Body, `{"name":"`+test.name+`","detail":"`), true)
			}
		}
	})
}

func TestOtherErrorsAndBegunRepliesAreLeftAlone(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		s := serve(r, panelgin.Errors())
		s.GET("/other", func(c *gin.Context) {
			c.String(http.StatusTeapot, "%v %v", panelgin.Abort(c, errKnown), panelgin.Abort(c, nil))
			_ = c.Error(panel.ErrOpen)
		})
		reply := s.get("/other")
		at.Equal(r, reply.Status, http.StatusTeapot)
		at.Equal(r, reply.Body, "false false")
	})
}

func TestClientsCannotMakeIDs(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		s := guarded(r)
		for i := range 20 {
			at.Equal(r, s.get(fmt.Sprint("/status/", 500+i)).Status, 500+i)
			at.Equal(r, s.get(fmt.Sprint("/nowhere/", i)).Status, 404)
			req, _ := http.NewRequest(fmt.Sprint("METHOD", i), fmt.Sprint("http://host", i, "/status/200"), nil)
			at.Equal(r, at.Do(s.transport, req).Status, 404)
		}
		r.IDs("b", "b/status/:code")
		at.Equal(r, s.totals("/status/:code"), panel.Totals{Failures: 20})
	})
}

func TestARouteIsGuardedByItsOwnSettings(t *testing.T) {
	const settings = `b { max-failures = 2, exception-whitelist = [Known] }
		"b/hang" { call-timeout = 2s, max-concurrent-calls = 1 }`
	at.Run(t, settings, func(r *at.Rig) {
		s := guarded(r)
		at.Equal(r, s.get("/panic").Err != nil, true)
		at.Equal(r, s.totals("/panic"), panel.Totals{Failures: 1})

		time.AfterFunc(time.Second, func() { s.get("/hang") })
		at.Equal(r, at.Took(func() { at.Equal(r, s.get("/hang").Status, 504) }), 2*time.Second)
		at.Get(r.Within(time.Second), s.transport, "http://server/hang")
		r.Pass(0)
		at.Equal(r, s.totals("/hang"), panel.Totals{Timeouts: 1, Shed: 1, Ignored: 1})

		s.get("/known")
		at.Equal(r, s.totals("/known"), panel.Totals{Successes: 1})

		s.get("/status/500")
		s.get("/status/500")
		at.Equal(r, s.get("/status/200").Header.Get("Retry-After"), "10")
	}, panel.WithError("Known", errKnown))
}

func TestStreamsOutliveTheTimeout(t *testing.T) {
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		s := guarded(r)
		s.GET("/events", func(c *gin.Context) {
			left := 3
			c.Stream(func(io.Writer) bool {
				c.SSEvent("", "x")
				c.Writer.Flush()
				left--
				return at.Sleep(c.Request.Context(), time.Minute) == nil && left > 0
			})
		})
		s.GET("/hijack", func(c *gin.Context) {
			conn, _, _ := c.Writer.Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", at.Sleep(c.Request.Context(), time.Minute))
		})
		at.Equal(r, s.get("/events").Body, "data:x\n\ndata:x\n\ndata:x\n\n")
		at.Equal(r, s.get("/hijack").Body, "<nil>")
		at.Equal(r, s.totals("/events"), panel.Totals{Successes: 1})
		at.Equal(r, s.totals("/hijack"), panel.Totals{Successes: 1})
	})
}

func TestOuterMiddlewareKeepsALiveContext(t *testing.T) {
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		outer := func(c *gin.Context) {
			c.Next()
			c.String(http.StatusOK, "%v", c.Request.Context().Err())
		}
		at.Equal(r, serve(r, outer, panelgin.Middleware(r.Panel, at.ID)).get("/status/200").Body, "<nil>")
	})
}

func TestOuterMiddlewareKeepsItsWriterAndSeesInnerValues(t *testing.T) {
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		type user struct{}
		outer := func(c *gin.Context) {
			writer := c.Writer
			c.Next()
			ctx := c.Request.Context()
			c.String(http.StatusOK, "%v %v %v", c.Writer == writer, ctx.Value(user{}), ctx.Err())
		}
		login := func(c *gin.Context) {
			c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), user{}, "Ann"))
		}
		at.Equal(r, serve(r, outer, panelgin.Middleware(r.Panel, at.ID), login).get("/status/200").Body, "true Ann <nil>")
	})
}
