package panelgin

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// writer tells its exchange of each step of a reply. gin's WriteHeader is no such
// step, since it only notes the status.
type writer struct {
	gin.ResponseWriter
	exchange web.Exchange
}

// Exchange lets Abort find the exchange.
func (w *writer) Exchange() *web.Exchange { return &w.exchange }

// Unwrap is for http.ResponseController.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) maySend() bool { return w.exchange.MaySend(w.Status()) }

func (w *writer) WriteHeaderNow() {
	if w.maySend() {
		w.ResponseWriter.WriteHeaderNow()
	}
}

func (w *writer) Write(p []byte) (int, error) { return w.exchange.Write(w.Status(), p) }

func (w *writer) WriteString(s string) (int, error) { return w.exchange.WriteString(w.Status(), s) }

func (w *writer) Flush() {
	if w.maySend() {
		w.ResponseWriter.Flush()
		w.exchange.Flushed()
	}
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.exchange.Hijack() }
