package panelhttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// exchange is a request to one backend. It is also the body of the reply, since that may yet break off.
type exchange struct {
	attempt balancer.Attempt
	ctx     context.Context // the request's, before any watch changed it
	request http.Request
	url     url.URL
	body    *reusableBody // nil unless the request's body can be had only once
	watch   *connection   // nil if the error alone must tell whether it connected

	reply   io.ReadCloser
	rpc     *rpcReply // nil unless the reply's real status is still to come
	flowing bool      // the reply may be an RPC's stream, and has begun
	reading atomic.Bool
	unwatch func() bool // stops the watch for a caller that leaves without closing the reply
}

// address copies req, with the backend in its URL.
func (e *exchange) address(req *http.Request, body io.ReadCloser) {
	e.ctx, e.request, e.url = req.Context(), *req, *req.URL
	e.request.URL, e.request.Host, e.request.Body = &e.url, cmp.Or(req.Host, req.URL.Host), body
	e.url.Host = e.attempt.Address()
}

func (e *exchange) send(next http.RoundTripper, original *http.Request) (resp *http.Response, err error) {
	if hasBody(original) && original.GetBody == nil {
		e.body = &reusableBody{next: original.Body}
		e.request.Body = e.body
	}
	dial, returned := watchDial(&e.request, &e.attempt), false
	defer func() {
		if dial.release(original, resp); !returned { // next has panicked
			e.attempt.Withdraw()
			e.body.commit()
		}
	}()
	e.watch = watchConnection(next, &e.request, original.URL.Hostname(), dial)
	resp, err = e.watch.check(responseOrError(next.RoundTrip(&e.request)))
	if returned = true; dial.stop() && err != nil {
		err = errDialHangs
	}
	return resp, err
}

// fail counts an attempt that got no reply, and reports whether to try another backend.
func (e *exchange) fail(err error, r *route) (again bool) {
	ctx, verdict := e.ctx, unlessCancelled(&e.request, verdictOfError(err))
	switch {
	case e.body.isToBlame(ctx):
		e.attempt.Withdraw()
	case verdict == adapter.Failure && ctx.Err() == nil && e.watch.neverConnected(err):
		if e.attempt.Refused(err); r.follower.FindAnother(ctx, &r.tried) && e.body.reclaim() {
			return true
		}
	default:
		e.end(verdict, err)
	}
	e.body.commit()
	return false
}

// follow judges a reply now if it can, and otherwise becomes its body.
func (e *exchange) follow(resp *http.Response, original *http.Request) {
	e.body.commit()
	e.attempt.Answered()
	switch sent := resp.Request; {
	case sent == nil, sent == &e.request:
		resp.Request = original
	case sent.URL != nil && sent.URL.Host == e.url.Host:
		resp.Request = sent.WithContext(original.Context())
		resp.Request.URL, resp.Request.Host = original.URL, original.Host
	}
	status, mediaType := web.StatusError(resp.StatusCode), web.MediaType(resp.Header)
	if resp.StatusCode == http.StatusOK && web.IsRPC(mediaType) {
		e.rpc = newRPCReply(resp)
		e.endBy(web.RPCErrorIn(resp.Header))
		e.attempt.MayLast()
	}
	endless := original.Method == http.MethodConnect || resp.StatusCode == http.StatusSwitchingProtocols ||
		resp.ContentLength < 0 && (web.IsStream(mediaType) || isFeed(mediaType))
	if status != nil || endless || isEmpty(original, resp) || e.attempt.IsProbe() && e.rpc == nil {
		e.end(verdictOfStatus(resp.StatusCode), status)
		return
	}
	e.reply, resp.Body = resp.Body, e
	e.unwatch = context.AfterFunc(e.ctx, func() {
		if !e.reading.Load() { // Otherwise that Read is about to fail, and knows more.
			e.attempt.End(e.ctx, outcome.Success, nil)
		}
	})
}

func (e *exchange) Read(p []byte) (int, error) {
	e.reading.Store(true)
	n, err := e.reply.Read(p)
	if e.rpc != nil {
		e.flowing = e.flowing || n > 0
		e.endBy(e.rpc.read(p[:n], err))
	}
	e.reading.Store(err != nil)
	switch left := e.ctx.Err() != nil; {
	case err == io.EOF, left && (err == nil || e.flowing):
		e.end(adapter.Success, nil)
	case err != nil:
		e.end(unlessCancelled(&e.request, adapter.Failure), err)
	}
	return n, err
}

func (e *exchange) Close() error {
	e.end(adapter.Success, nil)
	return e.reply.Close()
}

// endBy counts the attempt by an RPC's status, unless that is nil.
func (e *exchange) endBy(status *web.RPCError) {
	if status != nil {
		e.end(status.Verdict(), status)
	}
}

func (e *exchange) end(v adapter.Verdict, err error) {
	if e.unwatch != nil {
		e.unwatch()
	}
	e.attempt.End(e.ctx, outcome.Outcome(v), err)
}
