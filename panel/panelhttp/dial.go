package panelhttp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
)

var errDialHangs = errors.New("the backend is taking too long to connect")

// dialWatch cancels an attempt whose dial or TLS handshake hangs, so that the request
// can go to another backend. net/http lets the dial go on, and keeps the connection
// if it is made after all. The methods do nothing on nil.
type dialWatch struct {
	attempt *balancer.Attempt
	cancel  context.CancelCauseFunc
	late    atomic.Pointer[net.Conn]

	mu           sync.Mutex // protects the fields below
	timer        *time.Timer
	over, gaveUp bool
}

// watchDial changes req's context. It returns nil if the attempt needs no watch.
func watchDial(req *http.Request, attempt *balancer.Attempt) *dialWatch {
	if !attempt.MayHangInDial() {
		return nil
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	*req = *req.WithContext(ctx)
	return &dialWatch{attempt: attempt, cancel: cancel}
}

// stepBegins starts the wait for a dial or a handshake.
func (d *dialWatch) stepBegins() {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.over:
	case d.timer == nil:
		d.timer = time.AfterFunc(d.attempt.DialPatience(), d.check)
	default:
		d.timer.Reset(d.attempt.DialPatience())
	}
}

func (d *dialWatch) check() {
	const checkAgainAfter = 50 * time.Millisecond
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.over:
	case d.attempt.IsBetterOffElsewhere():
		d.over, d.gaveUp = true, true
		d.cancel(errDialHangs)
	default:
		d.timer.Reset(checkAgainAfter)
	}
}

// stop ends the watch, and reports whether it has cancelled the attempt.
func (d *dialWatch) stop() (gaveUp bool) {
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.over = true; d.timer != nil {
		d.timer.Stop()
	}
	return d.gaveUp
}

// accepts reports whether conn has come in time for the attempt.
func (d *dialWatch) accepts(conn net.Conn) bool {
	gaveUp := d.stop()
	if gaveUp {
		d.late.Store(&conn)
	}
	return !gaveUp
}

// beforeFlush keeps HTTP/1 from sending a cancelled request over a connection that came just too
// late. HTTP/2 checks the context first and never gets this far, so its shared connection stays open.
func (d *dialWatch) beforeFlush() {
	if conn := d.late.Load(); conn != nil {
		_ = (*conn).Close()
	}
}

// release frees the attempt's context, which the caller's may long outlast: at once
// if there is no reply to read, and otherwise at the end of its body.
func (d *dialWatch) release(req *http.Request, resp *http.Response) {
	switch {
	case d == nil:
	case resp == nil, isEmpty(req, resp), resp.StatusCode == http.StatusSwitchingProtocols:
		d.cancel(nil)
	default:
		resp.Body = &cancellingBody{resp.Body, d.cancel}
	}
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *cancellingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.cancel(nil)
	}
	return n, err
}

func (b *cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
