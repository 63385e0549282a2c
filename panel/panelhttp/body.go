package panelhttp

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// body keeps its call paused except during a Read, so that the time which the
// caller takes is never held against the server.
type body struct {
	next   io.ReadCloser
	call   *adapter.Call
	status error
	err    error // what Read returns from now on
	state  atomic.Uint32
}

const (
	bodyEnded = 1 << iota // Read has finished the call
	bodyClosed
)

func (b *body) isClosed() bool { return b.state.Load()&bodyClosed != 0 }

func (b *body) Read(p []byte) (n int, err error) {
	switch {
	case b.isClosed():
		return 0, http.ErrBodyReadAfterClose
	case b.err != nil:
		return 0, b.err
	}
	if err = b.call.Resume(); err == nil {
		n, err = b.next.Read(p)
	}
	if err == nil {
		b.call.Pause()
		return n, nil
	}
	switch {
	case b.state.Or(bodyEnded) != 0: // Close cut this Read short, and finishes the call.
	case err == io.EOF: //nolint:errorlint // Only io.EOF itself is a clean end.
		_ = b.call.End(adapter.Success, b.status)
	default:
		err = b.call.End(adapter.Failure, err)
	}
	b.err = err
	return n, err
}

// Close may run beside a Read.
func (b *body) Close() error {
	state := b.state.Or(bodyClosed)
	if state&bodyClosed != 0 {
		return nil
	}
	if state&bodyEnded == 0 {
		defer b.call.End(adapter.Success, b.status) //nolint:errcheck // It only hands back the status.
	}
	return b.next.Close()
}

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close() // Nobody is left to tell.
	}
}
