// Package sendqueue follows bytes on their way out of a socket. The kernel takes
// megabytes at once, so a writer cannot tell a slow peer from one that has stopped.
package sendqueue

import (
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"
)

const pollEvery = 500 * time.Millisecond

// Watch reports progress while a socket's queue shrinks. It sees none on systems
// other than Linux.
type Watch struct {
	progress func()
	file     *os.File // may be nil

	mu    sync.Mutex // protects the fields below
	conn  net.Conn
	timer *time.Timer
	// shortest is the least that has been queued since the last write. Only a new
	// low is progress, so other requests on the connection cannot keep this one alive.
	shortest int
	stopped  bool
	offset   int64 // in file, at the last look
}

// New returns a watch that calls progress from a timer's goroutine. If the kernel sends
// a file by itself, nobody can call Wrote, and the watch follows that file's offset.
func New(progress func(), file *os.File) *Watch { return &Watch{progress: progress, file: file} }

// Follow begins to watch a connection, in place of any before it.
func (w *Watch) Follow(conn net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conn, w.shortest = conn, math.MaxInt; w.timer == nil && !w.stopped {
		w.timer = time.AfterFunc(pollEvery, w.poll)
	}
}

// Wrote says that the queue is about to grow.
func (w *Watch) Wrote() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shortest = math.MaxInt
}

// Stop ends the watch.
func (w *Watch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
}

func (w *Watch) poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	queued, ok := length(Socket(w.conn))
	if !ok && w.file == nil || w.stopped {
		w.timer = nil
		return
	}
	if w.file != nil {
		if offset, err := w.file.Seek(0, io.SeekCurrent); err == nil && offset != w.offset {
			w.offset, w.shortest = offset, math.MaxInt
			w.progress()
		}
	}
	if queued < w.shortest && w.shortest != math.MaxInt {
		w.progress()
	}
	w.shortest = min(w.shortest, queued)
	w.timer.Reset(pollEvery)
}

// Socket returns the connection under any layers of TLS.
func Socket(conn net.Conn) net.Conn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return Socket(layer.NetConn())
	}
	return conn
}
