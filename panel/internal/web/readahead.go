package web

import (
	"bytes"
	"io"
	"net/http"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/panel"
)

// mostReadAhead bounds the memory of one queued request.
const mostReadAhead = 32 << 10

// readAhead reads a small HTTP/1 body into memory if the request is about to join the adaptive
// limit's queue. net/http notices that a client has hung up only once the body has been read.
// Otherwise an overloaded server would spend its time on requests whose clients have left.
func readAhead(r *http.Request, b *panel.Breaker) {
	if r.ProtoMajor != 1 || r.ContentLength <= 0 || r.ContentLength > mostReadAhead || !call.HandleOf(b).HasAdaptiveQueue() {
		return
	}
	if r.Body == nil || r.Header.Get("Expect") != "" { // A read would ask the client for a body that may not be wanted.
		return
	}
	// Outer middleware may have replaced the body with a longer one.
	data, err := io.ReadAll(io.LimitReader(r.Body, mostReadAhead+1))
	var rest io.Reader = r.Body
	if err != nil {
		rest = failedReader{err}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), rest), r.Body}
}

// failedReader repeats an error that a request's body reports only once.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
