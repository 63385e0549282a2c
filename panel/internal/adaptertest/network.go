package adaptertest

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// EachProtocol runs a test for HTTP/1.1 and for HTTP/2.
func EachProtocol(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, true) })
}

// ServeTLS runs a server on the loopback interface, and so in real time.
func ServeTLS(t *testing.T, handler http.Handler, http2 bool) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// Gzip is the plainest middleware that compresses: it sets its header first, and
// hides the abilities of the writer.
func Gzip(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipper := gzip.NewWriter(w)
		defer zipper.Close()
		next.ServeHTTP(gzipWriter{w, zipper}, r)
	})
}

type gzipWriter struct {
	http.ResponseWriter
	zipper *gzip.Writer
}

func (w gzipWriter) Write(p []byte) (int, error) {
	w.Header().Del("Content-Length")
	return w.zipper.Write(p)
}

func (w gzipWriter) Flush() {
	_ = w.zipper.Flush()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

// LimitBreakers sets max-breakers, with the defaults for all else.
func (r *Rig) LimitBreakers(limit int) {
	cfg, err := conf.Parse(fmt.Sprint("breaker-panel.max-breakers = ", limit))
	r.Is(err, nil)
	r.Is(r.Panel.Reload(cfg), nil)
}

// Flood begins a call for each of many ids with the prefix, and ends none of them
// until the test does.
func (r *Rig) Flood(prefix string) {
	for i := range 200 {
		b := r.Panel.Breaker(fmt.Sprint(prefix, i))
		if permit, err := b.Acquire(b.WithTimeout(context.Background(), 0)); err == nil {
			r.Cleanup(func() { permit.Done(nil) })
		}
	}
	_, err := r.Panel.Breaker(prefix + "last").Acquire(context.Background())
	r.Is(err, panel.ErrTooManyBreakers)
}
