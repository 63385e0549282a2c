package web

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
)

const (
	// queuedAfter is how long a request waits for admission before its body is read.
	queuedAfter = time.Millisecond
	// smallBody is how much of any queued body is read. Reads beyond it stop once
	// the process holds mostReadAhead for its queued requests.
	smallBody, mostReadAhead = 32 << 10, 64 << 20
)

// heldAhead counts the bytes that have been read for requests which are still queued.
var heldAhead atomic.Int64

// aheadBody reads a request's body into memory while the request is queued, as its handler would
// have done by then. Left unread, a body would do harm in three ways:
//   - With HTTP/1, net/http would not notice that the client has hung up.
//   - The server's ReadTimeout would run out.
//   - With HTTP/2, it would use up the connection's flow-control window, and so stall the running requests.
type aheadBody struct {
	io.ReadCloser
	timer *time.Timer
	// done is closed when fill has returned. err and crash may be read after that.
	done  chan struct{}
	err   error
	crash *call.Panic

	mu      sync.Mutex // protects the rest
	data    bytes.Buffer
	stopped bool
}

// readAhead returns nil if the request has no body to read, or cannot be queued.
func readAhead(r *http.Request, h *call.Handle) *aheadBody {
	// With Expect, a read would ask the client for a body that may not be wanted.
	if r.ContentLength == 0 || r.Body == nil || !h.HasAdaptiveLimit() || r.Header.Get("Expect") != "" {
		return nil
	}
	b := &aheadBody{ReadCloser: r.Body, done: make(chan struct{})}
	b.timer = time.AfterFunc(queuedAfter, b.fill)
	return b
}

func (b *aheadBody) fill() {
	defer close(b.done)
	defer func() { // The body may be one of outer middleware. Its panic belongs to the request.
		if value := recover(); value != nil {
			b.crash = call.Recovered(value)
		}
	}()
	chunk := make([]byte, 4<<10)
	for n := 0; b.keep(chunk[:n]) && b.err == nil; {
		n, b.err = b.ReadCloser.Read(chunk)
	}
}

// keep stores what has been read, and reports whether to read more.
func (b *aheadBody) keep(data []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data.Write(data); b.stopped {
		return false
	}
	return heldAhead.Add(int64(len(data))) < mostReadAhead || b.data.Len() <= smallBody
}

// stop is called when the request has left the queue, and gives it the body that it must now use.
// It reports false if the client has sent nothing for a whole call-timeout. The connection is then unusable.
func (b *aheadBody) stop(w http.ResponseWriter, r *http.Request, h *call.Handle) bool {
	if b.timer.Stop() {
		return true
	}
	b.mu.Lock()
	b.stopped, r.Body = true, b
	heldAhead.Add(-int64(b.data.Len()))
	b.mu.Unlock()
	if r.ProtoMajor > 1 { // The client of a stream may be waiting for the reply to begin.
		return true
	}
	timeout := h.Gate().Timeout
	if timeout <= 0 {
		timeout = conf.AutoTimeout
	}
	// With HTTP/1, a read must not overlap the handler, since http.MaxBytesReader writes to the reply's header.
	select {
	case <-b.done:
		return true
	case <-time.After(timeout):
		expire(w, (*http.ResponseController).SetReadDeadline)
		<-b.done
		return false
	}
}

func (b *aheadBody) Read(p []byte) (int, error) {
	if n := b.take(p); n > 0 || len(p) == 0 {
		return n, nil
	}
	<-b.done
	switch n := b.take(p); {
	case n > 0:
		return n, nil
	case b.crash != nil:
		panic(b.crash.Value)
	case b.err != nil:
		return 0, b.err
	}
	return b.ReadCloser.Read(p)
}

func (b *aheadBody) take(p []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return copy(p, b.data.Next(len(p)))
}
