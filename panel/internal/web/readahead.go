package web

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	// mostReadAhead bounds the memory of one queued request.
	mostReadAhead = 32 << 10
	// slowSender is the time after which the rest of a body is left to the handler.
	slowSender = 100 * time.Millisecond
)

// readAhead reads a small HTTP/1 body into memory if the request is about to join the adaptive
// limit's queue. net/http notices that a client has hung up only once the body has been read.
// Otherwise an overloaded server would spend its time on requests whose clients have left.
//
// It reports false if the client has sent nothing for a whole call-timeout. The connection is then unusable.
func readAhead(w http.ResponseWriter, r *http.Request, b *panel.Breaker) (ok bool) {
	handle := call.HandleOf(b)
	if r.ProtoMajor != 1 || r.ContentLength <= 0 || r.ContentLength > mostReadAhead || !handle.HasAdaptiveQueue() {
		return true
	}
	if r.Body == nil || r.Header.Get("Expect") != "" { // A read would ask the client for a body that may not be wanted.
		return true
	}
	timeout := handle.Gate().Timeout
	if timeout <= 0 {
		timeout = conf.AutoTimeout
	}
	// Setting a read deadline in advance would replace the server's own.
	interrupted := make(chan struct{})
	timer := time.AfterFunc(timeout, func() {
		defer close(interrupted)
		expire(w, (*http.ResponseController).SetReadDeadline)
	})
	defer func() {
		if ok = timer.Stop(); !ok {
			<-interrupted
		}
	}()
	// Outer middleware may have replaced the body with a longer one.
	data, err := io.ReadAll(io.LimitReader(readerUntil{r.Body, time.Now().Add(slowSender)}, mostReadAhead+1))
	var rest io.Reader = r.Body
	if err != nil {
		rest = failedReader{err}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), rest), r.Body}
	return true
}

// readerUntil begins no read after its end.
type readerUntil struct {
	io.Reader
	end time.Time
}

func (r readerUntil) Read(p []byte) (int, error) {
	if time.Now().After(r.end) {
		return 0, io.EOF
	}
	return r.Reader.Read(p)
}

// failedReader repeats an error that a request's body reports only once.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
