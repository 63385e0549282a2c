package panelgin_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgin"
)

// compress has the habits of gin's usual middleware: its writer has no Unwrap, stays
// in the context, and is given a Content-Length afterwards.
func compress(c *gin.Context) {
	w := &gzipWriter{c.Writer, gzip.NewWriter(c.Writer)}
	c.Header("Content-Encoding", "gzip")
	c.Writer = w
	defer func() {
		if !w.Written() {
			w.zipper.Reset(io.Discard)
		}
		if w.zipper.Close(); w.Written() {
			c.Header("Content-Length", fmt.Sprint(w.Size()))
		}
	}()
	c.Next()
}

type gzipWriter struct {
	gin.ResponseWriter
	zipper *gzip.Writer
}

func (w *gzipWriter) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w *gzipWriter) Write(p []byte) (int, error) {
	w.Header().Del("Content-Length")
	return w.zipper.Write(p)
}

// eachStack runs a test with the middleware alone and among others.
func eachStack(t *testing.T, handler gin.HandlerFunc, test func(*at.Rig, at.Reply)) {
	others := map[string]gin.HandlerFunc{"recovery": gin.RecoveryWithWriter(nil), "gzip": compress}
	for _, stack := range []string{"ours", "recovery ours", "ours recovery", "recovery gzip ours", "gzip recovery ours", "recovery ours gzip"} {
		t.Run(stack, func(t *testing.T) {
			at.EachProtocol(t, func(t *testing.T, http2 bool) {
				at.Run(t, "b.call-timeout = 300ms", func(r *at.Rig) {
					e := gin.New()
					others["ours"] = panelgin.Middleware(r.Panel, at.ID)
					for name := range strings.FieldsSeq(stack) {
						e.Use(others[name])
					}
					e.GET("/", handler)
					test(r, at.Get(r.Context(), r.Serve(e, http2), "http://server/"))
				})
			})
		})
	}
}

// writeRows writes 100 rows in a second, unless ctx ends first.
func writeRows(ctx context.Context, w io.Writer, after func()) {
	for i := 0; i < 100 && at.Sleep(ctx, 10*time.Millisecond) == nil; i++ {
		_, _ = io.WriteString(w, "row\n")
		after()
	}
}

func TestAReplyThatWasCutShortNeverLooksWhole(t *testing.T) {
	for name, handler := range map[string]gin.HandlerFunc{
		"buffered": func(c *gin.Context) { writeRows(c.Request.Context(), c.Writer, func() {}) },
		"flushed":  func(c *gin.Context) { writeRows(c.Request.Context(), c.Writer, c.Writer.Flush) },
		"aborted by the handler": func(c *gin.Context) {
			writeRows(c.Request.Context(), c.Writer, func() {})
			panic(http.ErrAbortHandler)
		},
		"given up for a refusal": func(c *gin.Context) {
			c.String(http.StatusOK, "row\n")
			panelgin.Abort(c, panel.ErrOpen)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStack(t, handler, func(r *at.Rig, reply at.Reply) {
				if reply.Err == nil {
					r.Fatalf("got %d with %d bytes and no error", reply.Status, len(reply.Body))
				}
			})
		})
	}
}

func TestALateReplyThatIsKnownToBeWholeIsSent(t *testing.T) {
	eachStack(t, func(c *gin.Context) { writeRows(context.Background(), c.Writer, func() {}) }, func(r *at.Rig, reply at.Reply) {
		r.Is(reply.Err, nil)
		at.Equal(r, reply.Body, strings.Repeat("row\n", 100))
	})
}

func TestOurReplyTakesThePlaceOfTheHandlers(t *testing.T) {
	for name, finish := range map[string]gin.HandlerFunc{
		"silence": func(*gin.Context) {},
		"a part":  func(c *gin.Context) { c.Data(http.StatusOK, "text/csv", []byte("row\n")) },
		"c.Error": func(c *gin.Context) { _ = c.Error(panel.ErrTimeout) },
		"Abort":   func(c *gin.Context) { panelgin.Abort(c, panel.ErrTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			eachStack(t, func(c *gin.Context) {
				c.Header("Content-Encoding", "gzip")
				c.Header("Content-Language", "fr")
				<-c.Request.Context().Done()
				finish(c)
			}, func(r *at.Rig, reply at.Reply) {
				r.Is(reply.Err, nil)
				at.Equal(r, reply.Status, http.StatusGatewayTimeout)
				at.Equal(r, reply.Header.Get("Content-Language"), "")
				at.Equal(r, reply.Body, `{"name":"Timeout","detail":"circuit breaker timed out"}`+"\n")
			})
		})
	}
}

func TestAContextDerivedBeforeAStreamBeginsKeepsItsDeadline(t *testing.T) {
	at.Run(t, "b.call-timeout = 2s", func(r *at.Rig) {
		s := guarded(r)
		s.GET("/events", func(c *gin.Context) {
			ctx, cancel := context.WithTimeout(c.Request.Context(), 30*time.Second)
			defer cancel()
			c.SSEvent("", "x")
			c.Writer.Flush()
			_ = at.Sleep(ctx, time.Hour)
		})
		at.Equal(r, at.Took(func() { r.Is(s.get("/events").Err, nil) }), 30*time.Second)
	})
}

func TestTheContextThatIsHandedBackPrintsSafelyAndKeepsItsCause(t *testing.T) {
	at.Run(t, "b.call-timeout = 1s", func(r *at.Rig) {
		type user struct{}
		outer := func(c *gin.Context) {
			ctx, cancel := context.WithCancelCause(c.Request.Context())
			c.Request = c.Request.WithContext(ctx)
			c.Next()
			cancel(errKnown)
			ctx = c.Request.Context()
			_, prints := ctx.(fmt.Stringer)
			c.String(http.StatusOK, "%v %v", prints, errors.Is(context.Cause(ctx), errKnown))
		}
		login := func(c *gin.Context) {
			c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), user{}, "Ann"))
		}
		at.Equal(r, serve(r, outer, panelgin.Middleware(r.Panel, at.ID), login).get("/status/200").Body, "true true")
	})
}

func TestAFullPanelNeverRefusesARoute(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		r.LimitBreakers(20)
		s := guarded(r)
		s.GET("/unused", func(*gin.Context) {})
		at.Equal(r, s.get("/status/200").Status, 200)
		r.Flood(at.ID + "/host")
		at.Equal(r, s.get("/status/200").Status, 200)
		at.Equal(r, s.get("/unused").Status, 200)
		at.Equal(r, s.get("/nowhere").Status, 404)
		at.Equal(r, s.totals("/status/:code"), panel.Totals{Successes: 2})
	})
}
