package panelhttp

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// writer notes a reply's status, and whether it becomes a stream.
type writer struct {
	http.ResponseWriter
	call   *adapter.Call
	status int // 0 until the reply has begun
}

// Handlers ask by type assertion whether they can flush or hijack, so there is
// a type for each answer.
type (
	flusher       struct{ *writer }
	hijacker      struct{ *writer }
	flushHijacker struct{ flusher }
)

func (w *writer) withAbilities() http.ResponseWriter {
	_, flushes := w.ResponseWriter.(http.Flusher)
	hijacks := canHijack(w.ResponseWriter)
	switch {
	case flushes && hijacks:
		return flushHijacker{flusher{w}}
	case flushes:
		return flusher{w}
	case hijacks:
		return hijacker{w}
	}
	return w
}

// canHijack looks through wrappers as http.ResponseController does, which would
// otherwise hijack the connection unseen.
func canHijack(w http.ResponseWriter) bool {
	switch w := w.(type) {
	case http.Hijacker:
		return true
	case interface{ Unwrap() http.ResponseWriter }:
		return canHijack(w.Unwrap())
	}
	return false
}

func (w *writer) begin() { w.status = cmp.Or(w.status, http.StatusOK) }

func (w *writer) WriteHeader(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.status = status // Other 1xx come before the real one.
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.begin()
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps files on the way to sendfile.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin()
	}
	return n, err
}

// FlushError and Unwrap are for http.ResponseController.
func (w *writer) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if err != nil {
		return err
	}
	if w.begin(); w.status == http.StatusOK && web.IsStream(w.Header()) {
		web.Stream(w.call)
	}
	return nil
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin()
		web.Stream(w.call)
	}
	return conn, buffers, err
}

func (w hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error)      { return w.hijack() }
func (w flushHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.hijack() }

func (w flusher) Flush() { _ = w.FlushError() }

// CloseNotify is deprecated, but gin's streams panic without it.
func (w flusher) CloseNotify() <-chan bool {
	if next, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return next.CloseNotify()
	}
	return nil
}

func (w flusher) Push(target string, opts *http.PushOptions) error {
	if next, ok := w.ResponseWriter.(http.Pusher); ok {
		return next.Push(target, opts)
	}
	return http.ErrNotSupported
}
