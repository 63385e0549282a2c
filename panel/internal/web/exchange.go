package web

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/stream"
)

// Exchange is one guarded request and its reply. The writer that a handler gets
// tells it of each step, and it sees to it that a reply which a timeout has cut
// short never looks whole.
type Exchange struct {
	call     adapter.Call
	writer   http.ResponseWriter
	request  *http.Request
	stream   *stream.Watch
	rpc      *rpcStatus // nil unless the reply is an RPC's
	encoding *[]string  // what outer middleware applies; seldom any
	// unsent is what is left of the Content-Length. It is negative if there is none.
	unsent    int64
	status    int32 // 0 until the reply has begun
	phase     phase
	renewable bool // progress starts the timeout again
}

// rpcStatus is what the body of an RPC's reply has shown so far.
type rpcStatus struct {
	frames *Frames // may be nil
	err    *RPCError
}

type phase uint8

const (
	notBegun phase = iota
	sending        // the reply began in time
	withheld       // it began too late to be trusted, and 504 takes its place
	spoilt         // the handler has met one of the panel's errors halfway through
	settled        // it is whole whatever happens now, or its connection is hijacked
)

// Begin admits a request and returns the one for its handler. It returns nil if
// it has refused the request.
func (e *Exchange) Begin(w http.ResponseWriter, r *http.Request, b *panel.Breaker) *http.Request {
	e.writer, e.request = w, r
	if encoding := Encoding(w); encoding != nil {
		e.encoding = new(encoding)
	}
	body := readAhead(r, call.HandleOf(b))
	err := e.call.Begin(r.Context(), b, adapter.MayStream)
	if body != nil && !body.stop(w, r, call.HandleOf(b)) {
		if err == nil {
			_ = e.call.End(adapter.Ignored, nil)
		}
		w.Header().Set("Connection", "close")
		timeoutReply().Write(w, e.Encoding())
		return nil
	}
	if err != nil {
		refusalFor(err).Write(w, e.Encoding())
		return nil
	}
	// A call's own context is a pointer. Comparing other kinds can panic.
	if ctx := e.call.Context(); reflect.TypeOf(ctx).Kind() == reflect.Pointer && ctx != r.Context() {
		r = r.WithContext(ctx)
		if e.renewable = e.call.NeedsProgress(); e.renewable && r.Body != nil && r.Body != http.NoBody {
			r.Body = progressReader{r.Body, &e.call}
		}
	}
	return r
}

type progressReader struct {
	io.ReadCloser
	call *adapter.Call
}

func (r progressReader) Read(p []byte) (int, error) {
	defer r.call.Progress()
	return r.ReadCloser.Read(p)
}

// Serve runs the handler.
func (e *Exchange) Serve(handle func()) {
	_ = e.call.Once(func(context.Context) error {
		returned := false
		defer func() {
			// Outer middleware may recover from a panic, and finish the reply.
			if e.stream.Stop(); !returned && (e.phase == withheld || e.isCut()) {
				e.abort()
			}
		}()
		handle()
		returned = true
		return nil
	})
}

// Status is that of the reply, or 0 if it has not begun.
func (e *Exchange) Status() int { return int(e.status) }

// MaySend is called ahead of each step that sends part of the reply, with the
// status that this step would give it. It reports whether to take the step.
func (e *Exchange) MaySend(status int) bool {
	if e.phase == notBegun {
		e.beginReply(status)
	}
	return e.phase != withheld
}

func (e *Exchange) beginReply(status int) {
	e.noticeRPC()
	e.status, e.phase, e.unsent = int32(status), sending, -1
	switch late := e.call.MayBeCut(); {
	case late && promisesContent(status):
		e.phase = withheld
	case late, status == http.StatusNoContent, status == http.StatusNotModified, e.request.Method == http.MethodHead:
		e.phase = settled
	default:
		// This is read now, since compressing middleware sets it afterwards to whatever was written.
		if values := e.writer.Header()["Content-Length"]; len(values) == 1 {
			if length, err := strconv.ParseInt(values[0], 10, 64); err == nil {
				e.unsent = length
			}
		}
	}
}

// noticeRPC looks at the header of a reply that has not begun.
func (e *Exchange) noticeRPC() {
	if e.phase == notBegun && IsRPC(MediaType(e.writer.Header())) {
		e.rpc = &rpcStatus{frames: FramesOf(e.writer.Header())}
	}
}

// rpcError returns the status of an RPC's finished reply, or nil.
func (e *Exchange) rpcError() *RPCError {
	if e.noticeRPC(); e.rpc == nil {
		return nil
	}
	return cmp.Or(e.rpc.err, RPCErrorIn(e.writer.Header()))
}

// promisesContent reports whether a status says that the body is all that was
// asked for. With any other, such as 201 or 500, the status itself is the answer.
func promisesContent(status int) bool {
	return status == http.StatusOK || status == http.StatusNonAuthoritativeInfo ||
		status == http.StatusPartialContent || status == http.StatusMultiStatus
}

// SentNothing takes back the MaySend of a first step that turned out to be empty.
func (e *Exchange) SentNothing() { e.status, e.phase = 0, notBegun }

// WatchesWrites reports whether a long copy must go through Write, since writes
// renew the timeout or hold an RPC's status.
func (e *Exchange) WatchesWrites() bool {
	e.noticeRPC()
	return e.renewable || e.rpc != nil
}

// Write sends part of the body, unless MaySend forbids it.
func (e *Exchange) Write(status int, p []byte) (int, error) {
	if !e.MaySend(status) {
		return 0, http.ErrHandlerTimeout
	}
	n, err := e.writer.Write(p)
	if e.Wrote(int64(n)); e.rpc != nil && e.rpc.err == nil {
		e.rpc.err = e.rpc.frames.Scan(p[:n])
	}
	return n, err
}

// WriteString is Write for a string.
func (e *Exchange) WriteString(status int, s string) (int, error) {
	if !e.MaySend(status) || e.rpc != nil {
		return e.Write(status, []byte(s))
	}
	n, err := io.WriteString(e.writer, s)
	e.Wrote(int64(n))
	return n, err
}

// Wrote notes bytes of the body.
func (e *Exchange) Wrote(n int64) {
	if e.unsent -= n; e.renewable {
		e.call.Progress()
	}
}

// Flushed notices a reply that becomes a stream, and takes away its timeout. Its
// handler still uses capacity, so it keeps its slot.
func (e *Exchange) Flushed() {
	if e.stream.Alive(); e.stream == nil && e.status == http.StatusOK && IsStream(MediaType(e.writer.Header())) {
		e.stream = stream.New(&e.call)
		e.stream.Began()
	}
}

// Hijack hands the connection to the handler, which then has no timeout.
func (e *Exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(e.writer).Hijack()
	if err == nil {
		e.stream.Stop()
		e.status, e.phase = http.StatusSwitchingProtocols, settled
		e.call.Report(adapter.Success, nil)
		e.call.Lift()
	}
	return conn, buffers, err
}

// Encoding is the Content-Encoding that outer middleware applies.
func (e *Exchange) Encoding() []string {
	if e.encoding == nil {
		return nil
	}
	return *e.encoding
}

// Writer is the one outside our middleware.
func (e *Exchange) Writer() http.ResponseWriter { return e.writer }

// Spoil says that the handler has given up on a reply that it has begun. If that
// would look like a success, Finish breaks it off.
func (e *Exchange) Spoil() {
	if e.phase == sending && e.status < http.StatusMultipleChoices && e.unsent != 0 {
		e.phase = spoilt
	}
}

// Finish ends the call by the reply's status and the handler's error, if any. It
// reports whether it has answered in the handler's place. If the reply has been
// cut short, it panics with http.ErrAbortHandler, so that no cache keeps it.
func (e *Exchange) Finish(status int, cause error) (answered bool) {
	cut := e.isCut()
	verdict, err := adapter.Success, StatusError(status)
	if status >= http.StatusInternalServerError || e.phase == spoilt {
		verdict = adapter.Failure
	} else if rpcErr := e.rpcError(); rpcErr != nil {
		verdict, err = rpcErr.verdictInServer(e.request), rpcErr
	}
	if err != nil && cause != nil {
		err = errors.Join(err, cause)
	}
	if _ = e.call.End(verdict, err); cut {
		e.abort()
		panic(http.ErrAbortHandler)
	}
	silent := e.phase == notBegun && (status == 0 || promisesContent(status))
	if e.phase == withheld || silent && errors.Is(e.call.Err(context.Canceled), panel.ErrTimeout) {
		timeoutReply().Write(e.writer, e.Encoding())
		return true
	}
	return false
}

func (e *Exchange) isCut() bool {
	return e.phase == spoilt || e.phase == sending && e.unsent != 0 && e.call.MayBeCut()
}

// abort makes sure that the client sees an error, even if the panic is recovered.
func (e *Exchange) abort() {
	endsAtClose := !e.request.ProtoAtLeast(1, 1) || slices.Contains(e.writer.Header()["Transfer-Encoding"], "identity")
	if e.phase != withheld && !endsAtClose {
		flushAll(e.writer) // A client that has had no byte at all may send its request again.
	}
	if breakOff(e.writer); endsAtClose {
		resetConnection(e.writer)
	}
}

// CopyBack passes back what handlers note in a request: outer middleware reads the
// pattern, and the server removes the form's temporary files.
func CopyBack(outer, inner *http.Request) {
	if inner.Pattern != outer.Pattern || inner.MultipartForm != outer.MultipartForm {
		outer.Pattern, outer.MultipartForm = inner.Pattern, inner.MultipartForm
	}
}
