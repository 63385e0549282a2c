package panelhttp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sendqueue"
)

// upload follows a request's body. Its bytes are progress, and if its source
// stalls or fails, as a proxy's client may, the server is not to blame. An upload
// can outlast the reply's headers, so it also takes over the pauses of the reply.
type upload struct {
	call    *adapter.Call
	traffic *traffic // may be nil
	large   bool

	mu         sync.Mutex // protects the fields below, and orders the call's pauses
	inSource   int        // Reads of a source that have not returned
	answered   bool
	callerAway bool // the caller has the reply, and is not reading it
}

// watchUpload returns nil if nothing is gained by it, since net/http has faster
// ways to send a body whose type it can see.
func watchUpload(req *http.Request, call *adapter.Call, t *traffic) *upload {
	if !hasBody(req) {
		return nil
	}
	large := req.ContentLength <= 0 || req.ContentLength > readStep
	inMemory := req.GetBody != nil && reflect.TypeOf(req.Body) == reflect.TypeOf(io.NopCloser((*bytes.Reader)(nil)))
	if call.NeedsProgress() && (large || !inMemory) || !inMemory && !isOnDisk(req.Body) {
		return &upload{call: call, traffic: t, large: large}
	}
	return nil
}

func isOnDisk(body io.Reader) bool {
	file, ok := body.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// fileForKernel returns the body if net/http would pass it to Linux's sendfile, which
// is a third faster than any Reader of ours and moves the file's offset as it goes.
func fileForKernel(next http.RoundTripper, req *http.Request) *os.File {
	base, ok := next.(*http.Transport)
	if !ok || runtime.GOOS != "linux" || req.ContentLength <= 0 || req.GetBody != nil || req.URL == nil || req.URL.Scheme != "http" ||
		base.Protocols != nil && base.Protocols.UnencryptedHTTP2() || !isOnDisk(req.Body) {
		return nil
	}
	return req.Body.(*os.File)
}

// send is next.RoundTrip for a request that it may change. u may be nil.
func (u *upload) send(next http.RoundTripper, attempt *http.Request) (*http.Response, error) {
	if u == nil {
		return next.RoundTrip(attempt)
	}
	ctx := attempt.Context()
	var queue *sendqueue.Watch
	if u.large && u.call.NeedsProgress() {
		file := fileForKernel(next, attempt)
		queue = sendqueue.New(u.progress, file)
		trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { queue.Follow(got.Conn) }}
		if *attempt = *attempt.WithContext(httptrace.WithClientTrace(ctx, trace)); file != nil {
			context.AfterFunc(ctx, queue.Stop) // The upload can outlast the reply's headers.
			return next.RoundTrip(attempt)
		}
		defer queue.Stop()
	}
	watch := func(body io.ReadCloser) io.ReadCloser {
		return &source{next: body, closeOnce: sync.OnceValue(body.Close), ctx: ctx, upload: u, queue: queue}
	}
	if getBody := attempt.GetBody; getBody != nil { // net/http uses it when a kept connection turns out to be closed.
		attempt.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil || body == nil || body == http.NoBody {
				return body, err
			}
			return watch(body), nil
		}
	}
	if hasBody(attempt) {
		body := watch(attempt.Body)
		attempt.Body = body
		// Over HTTP/1, RoundTrip waits for a Read of the source even after its context has ended.
		defer context.AfterFunc(ctx, func() { closeBody(body) })()
	}
	return next.RoundTrip(attempt)
}

func (u *upload) progress() {
	u.call.Progress()
	u.traffic.note()
}

// change runs apply under the lock, and then pauses the call unless the server is
// being waited for. Its error is that of Call.Resume.
func (u *upload) change(apply func()) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	apply()
	// The server may be waiting for the source, but an idle-timeout holds regardless.
	sourceIsAwaited := u.inSource > 0 && (!u.answered || u.call.IdleTimeout() == 0)
	if u.callerAway || sourceIsAwaited {
		u.call.Pause()
		return nil
	}
	return u.call.Resume()
}

func (u *upload) callerLeaves() { _ = u.change(func() { u.answered, u.callerAway = true, true }) }

func (u *upload) callerReturns() error { return u.change(func() { u.callerAway = false }) }

// source is the body of one attempt.
type source struct {
	next      io.Reader
	closeOnce func() error
	closed    atomic.Bool
	ctx       context.Context
	upload    *upload
	queue     *sendqueue.Watch // may be nil
}

func (s *source) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	u := s.upload
	if s.queue != nil {
		p = p[:min(len(p), readStep)] // HTTP/2 would take up to 512 KiB, and ask for more only when that has gone.
		defer s.queue.Wrote()
	}
	_ = u.change(func() { u.inSource++ }) // The transport watches the context.
	n, err := s.next.Read(p)
	// The transport closes the source when its connection fails, and that is the server's fault.
	broken := err != nil && err != io.EOF && (!s.closed.Load() || s.ctx.Err() != nil) //nolint:errorlint // Only io.EOF itself is a clean end.
	_ = u.change(func() {
		if u.inSource--; broken && !u.answered {
			u.call.Report(adapter.Ignored, nil)
		}
	})
	if u.progress(); err != nil {
		err = cmp.Or(s.ctx.Err(), err) // A source that was closed under Read has not reached its end.
	}
	return n, err
}

func (s *source) Close() error {
	s.closed.Store(true)
	return s.closeOnce()
}
