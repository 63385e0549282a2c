// Package panelhttp puts breakers in net/http: [Transport] for clients, and
// [Middleware] for servers.
package panelhttp

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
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
	if resp == nil {
		return nil, b.call.End(unlessCancelled(req, verdictOfError(err)), err)
	}
	b.traffic.note()
	b.follow(resp)
	return resp, nil
}
