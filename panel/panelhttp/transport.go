// Package panelhttp puts breakers in net/http: [Transport] for clients, and
// [Middleware] for servers.
package panelhttp

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Transport returns a RoundTripper that sends each request through the breaker
// id and then through next, or http.DefaultTransport if that is nil.
//
// Transport errors, 5xx, 429 and a body that breaks off are failures; the caller
// still gets the reply. The call, and so its timeout, lasts until the body is
// read or closed, but an upgrade or an event stream is left alone after its
// headers. With max-attempts, idempotent requests that can be replayed are retried.
func Transport(p *panel.Panel, id string, next http.RoundTripper) http.RoundTripper {
	b := adapter.Pin(p.Breaker(id))
	return &transport{next, func(*url.URL) *panel.Breaker { return b }}
}

// PerHostTransport is [Transport] with a breaker for each server, named
// id/host:port. Settings for id apply to them all.
func PerHostTransport(p *panel.Panel, id string, next http.RoundTripper) http.RoundTripper {
	return &transport{next, func(u *url.URL) *panel.Breaker { return p.Breaker(hostID(id, u)) }}
}

// hostID gives one name to all spellings of a server.
func hostID(id string, u *url.URL) string {
	const longestHost = 253 + len(".:65535")
	if u == nil || u.Host == "" || len(u.Host) > longestHost {
		return id
	}
	host := strings.ToLower(u.Host)
	switch {
	case u.Port() != "":
		return id + "/" + host
	case u.Scheme == "https":
		return id + "/" + net.JoinHostPort(strings.ToLower(u.Hostname()), "443")
	}
	return id + "/" + net.JoinHostPort(strings.ToLower(u.Hostname()), "80")
}

type transport struct {
	next    http.RoundTripper
	breaker func(*url.URL) *panel.Breaker
}

func (t *transport) base() http.RoundTripper { return cmp.Or(t.next, http.DefaultTransport) }

// CloseIdleConnections is called by http.Client's method of that name.
func (t *transport) CloseIdleConnections() {
	if next, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	call, err := adapter.Begin(req.Context(), t.breaker(req.URL), adapter.InParts)
	if err != nil {
		closeBody(req.Body)
		return nil, err
	}
	resp, err := t.send(req, call)
	if err != nil {
		return nil, call.End(classify(err), err)
	}
	follow(req, resp, call)
	return resp, nil
}

// send makes the call's attempts.
func (t *transport) send(req *http.Request, call *adapter.Call) (*http.Response, error) {
	body := req.Body
	if upload := watchUpload(req, call); upload != nil {
		defer upload.answered()
		body = upload
	}
	var resp *http.Response
	first := true
	err := call.Try(func(ctx context.Context) (a adapter.Attempt) {
		if !first {
			if resp != nil && resp.Body != nil {
				discard(resp)
			}
			if resp = nil; hasBody(req) {
				if body, a.Err = req.GetBody(); a.Err != nil {
					return a
				}
			}
		}
		first = false
		attempt := req.WithContext(ctx)
		attempt.Body = body
		if resp, a.Err = t.base().RoundTrip(attempt); resp != nil && resp.Request == attempt {
			resp.Request = req // whose context outlives the call
		}
		if call.MayRetry() && isTransient(resp, a.Err) && isIdempotent(req) && canReplay(req) {
			if a.Retryable = true; a.Err == nil {
				a.Err, a.RetryAfter = panel.HTTPStatus(resp.StatusCode), retryAfter(resp.Header)
			}
		}
		return a
	})
	if resp != nil {
		return resp, nil
	}
	return nil, err
}

// follow judges a reply now if it can, and leaves the rest to its body.
func follow(req *http.Request, resp *http.Response, call *adapter.Call) {
	verdict, status := adapter.Success, web.StatusError(resp.StatusCode)
	if isFailure(resp.StatusCode) {
		verdict = adapter.Failure
	}
	switch {
	case isEmpty(req, resp), resp.StatusCode == http.StatusSwitchingProtocols:
		_ = call.End(verdict, status) // An upgraded connection no longer heeds the context.
		return
	case status == nil && (req.Method == http.MethodConnect || web.IsStream(resp.Header)):
		call.Report(adapter.Success, nil)
		call.Lift()
		call.Release()
	case verdict == adapter.Failure || call.IsProbe():
		call.Report(verdict, status)
	}
	call.Pause()
	resp.Body = &body{next: resp.Body, call: call, status: status}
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

func isFailure(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// classify ignores requests that net/http would not send: the server never saw them.
func classify(err error) adapter.Verdict {
	text := strings.TrimPrefix(err.Error(), "net/http: HTTP/1.x transport connection broken: ")
	if errtext.HasPrefix(text,
		"net/http: invalid header ", "net/http: invalid trailer ", "net/http: invalid method ", "net/http: can't write control character",
		"unsupported protocol scheme ", "http: no Host in request URL", "http: invalid Host header", "http: nil Request.",
		"http: ContentLength=", "http: Request.ContentLength=", "invalid Trailer key ",
		"http2: invalid Host header", "http2: invalid request :path ", "http2: invalid :protocol ", "http2: invalid HTTP ",
		"http2: invalid Upgrade ", "http2: invalid Connection ", "http2: invalid Transfer-Encoding ", "http2: invalid Trailer key ",
		"http2: request header list larger ", "http2: request body larger ",
	) {
		return adapter.Ignored
	}
	return adapter.Failure
}
