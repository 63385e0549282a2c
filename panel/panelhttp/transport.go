// Package panelhttp puts breakers in net/http: [Transport] for clients, and
// [Middleware] for servers.
package panelhttp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// Transport returns a RoundTripper that sends each request through the breaker
// id and then through next, or http.DefaultTransport if that is nil.
//
// Transport errors, 5xx, 429 and a body that breaks off are failures; the caller
// still gets the reply. The call, and so its timeout, lasts until the body is
// read or closed, but an upgrade or an event stream has no call-timeout after its
// headers. With max-attempts, idempotent requests that can be replayed are retried.
// With hedge-budget, requests that only read, such as GET, are hedged.
func Transport(p *panel.Panel, id string, next http.RoundTripper) http.RoundTripper {
	b := adapter.Pin(p.Breaker(id))
	return &transport{next: next, breaker: func(*url.URL) *panel.Breaker { return b }}
}

// PerHostTransport is [Transport] with a breaker for each server, named
// id/host:port. Settings for id apply to them all.
func PerHostTransport(p *panel.Panel, id string, next http.RoundTripper) http.RoundTripper {
	return &transport{next: next, breaker: func(u *url.URL) *panel.Breaker { return p.Breaker(hostID(id, u)) }}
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
	next     http.RoundTripper
	breaker  func(*url.URL) *panel.Breaker
	traffic  atomic.Pointer[trafficByHost] // nil until it is needed
	backends *backends                     // nil unless it balances
}

func (t *transport) base() http.RoundTripper { return cmp.Or(t.next, http.DefaultTransport) }

// CloseIdleConnections is called by http.Client's method of that name.
func (t *transport) CloseIdleConnections() {
	if next, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
	if t.backends != nil {
		t.backends.direct.closeIdle()
	}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	b := &body{request: req, traffic: t.trafficOf(req)}
	if err := b.call.Begin(req.Context(), t.breaker(req.URL), adapter.InParts); err != nil {
		closeBody(req.Body)
		return nil, err
	}
	b.upload = watchUpload(req, &b.call, b.traffic)
	var resp *http.Response
	var err error
	if s := (sender{t, t.nextFor(req), req, &b.call, b.upload, b.traffic}); b.call.MayHedge() && b.upload == nil && isHedgeable(req) {
		resp, err = new(s).hedge()
	} else {
		resp, err = s.send()
	}
	if err != nil {
		return nil, b.call.End(unlessCancelled(req, verdictOfError(err)), err)
	}
	b.traffic.note()
	b.follow(resp)
	return resp, nil
}

// sender makes the attempts of one request. upload and others may be nil.
type sender struct {
	*transport
	via    http.RoundTripper
	req    *http.Request
	call   *adapter.Call
	upload *upload
	others *traffic
}

func (s *sender) send() (resp *http.Response, err error) {
	again := false
	err = s.call.Try(func(ctx context.Context) (a adapter.Attempt) {
		discard(resp)
		resp, a = s.attempt(ctx, again, false)
		again = true
		return a
	})
	if resp != nil {
		return resp, nil
	}
	return nil, err
}

// attempt sends the request once. With hedging, another attempt may be running.
func (s *sender) attempt(ctx context.Context, again, hedging bool) (resp *http.Response, a adapter.Attempt) {
	if s.others != nil && s.call.NeedsProgress() {
		var stop func()
		ctx, stop = s.others.sustain(ctx, s.breaker(s.req.URL), s.call)
		defer stop()
	}
	req, attempt := s.req, s.req.WithContext(ctx)
	if hedging {
		attempt.Header = req.Header.Clone() // Some transports write to it.
	}
	if again && hasBody(req) {
		if attempt.Body, a.Err = req.GetBody(); a.Err != nil {
			return nil, a
		}
	}
	retrying := s.call.MayRetry()
	if retrying {
		hideBlankKeys(attempt)
	}
	if resp, a.Err = responseOrError(s.upload.send(s.via, attempt)); resp != nil {
		resp.Request = handBack(req, attempt, resp.Request)
	}
	a.Retryable = retrying && isTransient(resp, a.Err) && web.IsIdempotent(req) && canReplay(req)
	if a.Err == nil && (a.Retryable || hedging && verdictOfStatus(resp.StatusCode) != adapter.Success) {
		a.Err, a.RetryAfter = panel.HTTPStatus(resp.StatusCode), retryAfter(resp.Header)
	}
	return resp, a
}

var errNoResponse = errors.New("the RoundTripper returned neither a response nor an error")

// responseOrError takes the result of a RoundTripper that returns both, or neither,
// for an error, as http.Client does.
func responseOrError(resp *http.Response, err error) (*http.Response, error) {
	switch {
	case resp == nil && err == nil:
		return nil, errNoResponse
	case resp != nil && err != nil:
		closeBody(resp.Body)
		return nil, err
	}
	return resp, err
}

// handBack returns the request for a reply to name. The attempt will not do, nor
// will a shallow copy of it such as HTTP/2 makes: their context ends with the call.
func handBack(req, attempt, sent *http.Request) *http.Request {
	switch {
	case sent == attempt:
		return req
	case sent != nil && sent.URL == req.URL:
		sent = sent.WithContext(req.Context())
		sent.Body, sent.GetBody = req.Body, req.GetBody
	}
	return sent
}
