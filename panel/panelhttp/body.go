package panelhttp

import (
	"io"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/stream"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// body is the body of a reply, and holds its call. It keeps that paused except
// during a Read, so that the time which the caller takes is never held against
// the server.
type body struct {
	call    adapter.Call
	request *http.Request
	upload  *upload       // nil if the request's body is not watched
	stream  *stream.Watch // nil unless the reply is an event stream, or an RPC's that is a probe
	rpc     *rpcReply     // nil unless the reply's real status is still to come
	traffic *traffic      // may be nil
	next    io.ReadCloser
	err     error // what Read returns from now on
	state   atomic.Uint32
	status  uint16
	// inSteps keeps each Read short. That of a chunked body returns only when it
	// has filled its buffer or read a whole chunk, so it would hide progress.
	inSteps bool
	// feed marks a reply that need have no end, so that its caller may read it until its
	// deadline. It is cleared at the first bytes.
	feed bool
}

const (
	bodyEnded = 1 << iota // Read has finished the call
	bodyClosed
)

// readStep is the most that is read at a time where progress must be seen.
const readStep = 32 << 10

// follow judges a reply now if it can, and otherwise becomes its body.
func (b *body) follow(resp *http.Response) {
	call, verdict, status := &b.call, verdictOfStatus(resp.StatusCode), web.StatusError(resp.StatusCode)
	mediaType := web.MediaType(resp.Header)
	isRPC := resp.StatusCode == http.StatusOK && web.IsRPC(mediaType)
	if isRPC {
		b.report(web.RPCErrorIn(resp.Header)) // A reply with no messages may have its trailers there.
	}
	switch {
	case isEmpty(b.request, resp), resp.StatusCode == http.StatusSwitchingProtocols:
		_ = call.End(verdict, status) // An upgraded connection no longer heeds the context.
		return
	case status == nil && b.request.Method == http.MethodConnect:
		call.Report(adapter.Success, nil)
		call.Lift()
		call.Release()
	case status == nil && web.IsStream(mediaType):
		b.stream = stream.New(call)
		b.stream.Began()
		call.Release()
	case isRPC:
		if b.rpc = newRPCReply(resp); call.IsProbe() {
			b.stream = stream.Probe(call)
		}
		if call.NeedsProgress() { // It may be a stream, which can be quiet for long.
			call.Lift()
		}
	case verdict != adapter.Success || call.IsProbe():
		call.Report(verdict, status)
	}
	b.inSteps = resp.TransferEncoding != nil && (call.NeedsProgress() || call.IdleTimeout() > 0)
	b.feed = resp.ContentLength < 0 && (isRPC || isFeed(mediaType))
	b.next, b.status, resp.Body = resp.Body, uint16(resp.StatusCode), b
	if b.upload == nil {
		call.Pause()
	} else {
		b.upload.callerLeaves()
	}
}

// isEmpty reports whether a reply has nothing to read, so that its call need not
// wait for a Close that net/http does not need either.
func isEmpty(req *http.Request, resp *http.Response) bool {
	if resp.Body == nil || resp.Body == http.NoBody {
		return true
	}
	// HTTP/2 has a NoBody of its own, which is not exported. A length of 0 is not
	// enough to tell it by: trailers may follow.
	return resp.ProtoMajor == 2 && (resp.ContentLength == 0 || req.Method == http.MethodHead) && reflect.TypeOf(resp.Body).Size() == 0
}

// isFeed reports whether a reply is a sequence of JSON messages, which need have no end.
func isFeed(mediaType string) bool {
	return errtext.HasPrefix(mediaType,
		"application/x-ndjson", "application/ndjson", "application/jsonl", "application/json-seq", "application/stream+json")
}

func (b *body) Read(p []byte) (n int, err error) {
	switch {
	case b.state.Load()&bodyClosed != 0:
		return 0, http.ErrBodyReadAfterClose
	case b.err != nil:
		return 0, b.err
	case b.inSteps:
		p = p[:min(len(p), readStep)]
	}
	if b.upload == nil {
		err = b.call.Resume()
	} else {
		err = b.upload.callerReturns()
	}
	// If it is the caller's context that has ended, the transport chooses the error.
	if err == nil || b.request.Context().Err() != nil {
		n, err = b.next.Read(p)
	}
	if b.feed && n > 0 {
		b.feed = false
		b.call.StreamBegan()
	}
	if b.rpc != nil {
		b.report(b.rpc.read(p[:n], err))
	}
	if err == nil {
		if b.traffic.note(); b.stream != nil {
			b.stream.Alive()
		}
		if b.upload == nil {
			b.call.Pause()
		} else {
			b.upload.callerLeaves()
		}
		return n, nil
	}
	switch {
	case b.state.Or(bodyEnded) != 0: // Close cut this Read short, and finishes the call.
	case err == io.EOF: //nolint:errorlint // Only io.EOF itself is a clean end.
		b.succeed()
	default:
		b.stream.Stop()
		err = b.call.End(unlessCancelled(b.request, adapter.Failure), err)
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
		defer b.succeed()
	}
	return b.next.Close()
}

// report counts the call by an RPC's status, unless that is nil.
func (b *body) report(status *web.RPCError) {
	if status != nil {
		b.call.Report(status.Verdict(), status)
	}
}

func (b *body) succeed() {
	b.stream.Stop()
	_ = b.call.End(adapter.Success, web.StatusError(int(b.status)))
}

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close() // Nobody is left to tell.
	}
}
