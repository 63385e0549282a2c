package panelhttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// upload is a request's body that comes from elsewhere, as in a proxy. If that
// source stalls or fails, the server is not to blame.
type upload struct {
	source    io.Reader
	closeOnce func() error
	ctx       context.Context
	unwatch   func() bool

	mu   sync.Mutex
	call *adapter.Call // nil once the reply has come, whose body takes over
}

// watchUpload returns nil for a body in memory or on disk, which net/http has
// faster ways to send if it sees their types.
func watchUpload(req *http.Request, call *adapter.Call) *upload {
	if canReplay(req) || isOnDisk(req.Body) {
		return nil
	}
	u := &upload{source: req.Body, closeOnce: sync.OnceValue(req.Body.Close), ctx: call.Context(), call: call}
	// Over HTTP/1, RoundTrip waits for a Read of the source even after its context has ended.
	u.unwatch = context.AfterFunc(u.ctx, func() { closeBody(u) })
	return u
}

func isOnDisk(body io.Reader) bool {
	file, ok := body.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (u *upload) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	u.tell((*adapter.Call).Pause)
	n, err := u.source.Read(p)
	broken := err != nil && err != io.EOF //nolint:errorlint // Only io.EOF itself is a clean end.
	u.tell(func(call *adapter.Call) {
		if broken {
			call.Report(adapter.Ignored, nil)
		}
		_ = call.Resume() // The transport watches the context.
	})
	if err != nil {
		err = cmp.Or(u.ctx.Err(), err) // A source that was closed under Read has not reached its end.
	}
	return n, err
}

func (u *upload) Close() error { return u.closeOnce() }

func (u *upload) tell(news func(*adapter.Call)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.call != nil {
		news(u.call)
	}
}

func (u *upload) answered() {
	u.unwatch()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.call = nil
}
