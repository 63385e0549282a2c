package panelhttp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// writer tells its exchange of each step of a reply.
type writer struct{ exchange web.Exchange }

// Handlers ask by type assertion whether they can flush or hijack, so there is
// a type for each answer.
type (
	flusher       struct{ *writer }
	hijacker      struct{ *writer }
	flushHijacker struct{ flusher }
)

func (w *writer) withOptionalMethods() http.ResponseWriter {
	_, flushes := w.Unwrap().(http.Flusher)
	hijacks := canHijack(w.Unwrap())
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

// Exchange lets WriteError find the exchange.
func (w *writer) Exchange() *web.Exchange { return &w.exchange }

func (w *writer) Header() http.Header { return w.Unwrap().Header() }

func (w *writer) WriteHeader(status int) {
	interim := status < http.StatusOK && status != http.StatusSwitchingProtocols
	if interim || w.exchange.MaySend(status) {
		w.Unwrap().WriteHeader(status)
	}
}

func (w *writer) Write(p []byte) (int, error) { return w.exchange.Write(http.StatusOK, p) }

func (w *writer) WriteString(s string) (int, error) { return w.exchange.WriteString(http.StatusOK, s) }

// ReadFrom keeps files on the way to sendfile.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	first := w.exchange.Status() == 0
	if w.exchange.WatchesWrites() || !w.exchange.MaySend(http.StatusOK) {
		return io.Copy(struct{ io.Writer }{w}, r)
	}
	n, err := io.Copy(w.Unwrap(), r)
	if w.exchange.Wrote(n); n == 0 && first {
		w.exchange.SentNothing()
	}
	return n, err
}

// FlushError and Unwrap are for http.ResponseController.
func (w *writer) FlushError() error {
	first := w.exchange.Status() == 0
	if !w.exchange.MaySend(http.StatusOK) {
		return http.ErrHandlerTimeout
	}
	err := http.NewResponseController(w.Unwrap()).Flush()
	if err == nil {
		w.exchange.Flushed()
	} else if first && errors.Is(err, http.ErrNotSupported) {
		w.exchange.SentNothing()
	}
	return err
}

func (w *writer) Unwrap() http.ResponseWriter { return w.exchange.Writer() }

func (w hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error)      { return w.exchange.Hijack() }
func (w flushHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.exchange.Hijack() }

func (w flusher) Flush() { _ = w.FlushError() }

// CloseNotify is deprecated, but gin's streams panic without it.
func (w flusher) CloseNotify() <-chan bool {
	if next, ok := w.Unwrap().(interface{ CloseNotify() <-chan bool }); ok {
		return next.CloseNotify()
	}
	return nil
}

func (w flusher) Push(target string, opts *http.PushOptions) error {
	if next, ok := w.Unwrap().(http.Pusher); ok {
		return next.Push(target, opts)
	}
	return http.ErrNotSupported
}
