package web

import (
	"iter"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/internal/sendqueue"
)

// layers yields w and then each writer that it wraps.
func layers(w http.ResponseWriter) iter.Seq[http.ResponseWriter] {
	return func(yield func(http.ResponseWriter) bool) {
		for w != nil && yield(w) {
			w = unwrap(w)
		}
	}
}

// unwrap also sees through the many wrappers that embed a writer and have no
// Unwrap method, as most of gin's do.
func unwrap(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return wrapper.Unwrap()
	}
	if wrapper := reflect.Indirect(reflect.ValueOf(w)); wrapper.Kind() == reflect.Struct {
		for field, value := range wrapper.Fields() {
			if field.Name == "ResponseWriter" && field.Type.Kind() == reflect.Interface {
				inner, _ := value.Interface().(http.ResponseWriter)
				return inner
			}
		}
	}
	return nil
}

// guardedWriter is the writer that our middleware gives to a handler.
type guardedWriter interface{ Exchange() *Exchange }

// ExchangeOf returns the exchange of the nearest middleware around w, or nil.
func ExchangeOf(w http.ResponseWriter) *Exchange {
	for layer := range layers(w) {
		if guarded, ok := layer.(guardedWriter); ok {
			return guarded.Exchange()
		}
	}
	return nil
}

// Encoding is the Content-Encoding that has been set so far.
func Encoding(w http.ResponseWriter) []string { return w.Header()["Content-Encoding"] }

// AppliedEncoding is the Content-Encoding that middleware applies to what is
// written to w, as against one that a handler has set for a body of its own.
func AppliedEncoding(w http.ResponseWriter) []string {
	for layer := range layers(w) {
		if guarded, ok := layer.(guardedWriter); ok {
			return guarded.Exchange().Encoding()
		}
		if !writesAsGiven(layer) {
			return Encoding(w)
		}
	}
	return nil
}

// writesAsGiven reports whether w is a server's own writer, and so does not compress.
func writesAsGiven(w http.ResponseWriter) bool {
	return slices.Contains([]string{
		"net/http", "net/http/httptest", "net/http/internal/http2", "golang.org/x/net/http2", "github.com/gin-gonic/gin",
	}, reflect.Indirect(reflect.ValueOf(w)).Type().PkgPath())
}

// flushAll sends what has been written so far.
func flushAll(w http.ResponseWriter) {
	for layer := range layers(w) {
		if http.NewResponseController(layer).Flush() == nil {
			return
		}
	}
}

// breakOff makes the server fail to finish a reply, whatever outer middleware
// does next. An expired deadline resets an HTTP/2 stream, and keeps HTTP/1.1 from
// sending its last chunk.
func breakOff(w http.ResponseWriter) { expire(w, (*http.ResponseController).SetWriteDeadline) }

// expire puts one of the connection's deadlines in the past.
func expire(w http.ResponseWriter, setDeadline func(*http.ResponseController, time.Time) error) {
	for layer := range layers(w) {
		if setDeadline(http.NewResponseController(layer), time.Unix(1, 0)) == nil {
			return
		}
	}
}

// resetConnection is for a reply that ends where its connection does, so that an
// orderly close would mark it as whole.
func resetConnection(w http.ResponseWriter) {
	for layer := range layers(w) {
		if conn, _, err := http.NewResponseController(layer).Hijack(); err == nil {
			socket := sendqueue.Socket(conn)
			if tcp, ok := socket.(interface{ SetLinger(int) error }); ok {
				_ = tcp.SetLinger(0)
			}
			_ = socket.Close()
			return
		}
	}
}
