package panelhttp

import (
	"net/http"
	"net/url"
	"runtime"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/balance"
)

// BalancedTransport is [Transport] for a dependency with several backends. It sends
// each request to one of those that source names, and few to one that fails, hangs
// or is slow. Each backend has a breaker of its own, named id/host:port.
//
// A request reaches next with the backend in URL.Host and the original name in Host.
// Retries and hedges go to another backend, and so does any request that could not
// connect, or whose dial hangs. A redirect to another host, and a request for a proxy,
// are not balanced.
//
// TLS is verified against the original name. If next is not an *http.Transport,
// that takes its help: set ServerName in the tls.Config beneath it.
func BalancedTransport(p *panel.Panel, id string, source balance.Source, next http.RoundTripper) http.RoundTripper {
	if source == nil {
		source = balance.Static()
	}
	b := adapter.Pin(p.Breaker(id))
	dependency := call.HandleOf(b)
	backends := &backends{
		follower: &balancer.Follower{Pool: balancer.NewPool(dependency), Source: source},
		direct:   &directTransports{life: dependency.Env.Life},
	}
	runtime.AddCleanup(backends, (*balancer.Pool).Close, backends.follower.Pool)
	runtime.AddCleanup(backends, (*directTransports).forget, backends.direct)
	return &transport{next: next, breaker: func(*url.URL) *panel.Breaker { return b }, backends: backends}
}

// backends is what a balanced transport has beyond a plain one.
type backends struct {
	follower *balancer.Follower
	direct   *directTransports
}

// nextFor returns what all the attempts of one call are sent through.
func (t *transport) nextFor(req *http.Request) http.RoundTripper {
	if t.backends == nil || req.URL == nil || req.URL.Host == "" || isRedirectedAway(req) {
		return t.base()
	}
	r := &route{backends: t.backends, next: t.base()}
	r.tried.Caller = req.Context()
	return r
}

// isRedirectedAway reports whether redirects have led from the first request's server to another.
func isRedirectedAway(req *http.Request) bool {
	first := req
	for first.Response != nil {
		if first = first.Response.Request; first == nil || first.URL == nil {
			return true
		}
	}
	return first != req && (first.URL.Scheme != req.URL.Scheme || hostID("", first.URL) != hostID("", req.URL))
}

// route sends the attempts of one call to different backends. It is safe for concurrent use.
type route struct {
	*backends
	next  http.RoundTripper
	tried balancer.Route
}

// RoundTrip makes one attempt, which goes on to another backend while it cannot connect.
func (r *route) RoundTrip(req *http.Request) (*http.Response, error) {
	proxied, err := usesProxy(r.next, req)
	if err == nil {
		if err = r.follower.Refresh(req.Context()); err != nil && proxied { // The name may be known only to the proxy.
			return r.next.RoundTrip(req)
		}
	}
	body := req.Body
	for err == nil {
		e := new(exchange)
		if err = e.attempt.Begin(r.follower.Pool, &r.tried); err != nil {
			break
		}
		e.address(req, body)
		backendProxied, _ := usesProxy(r.next, &e.request) // After an error, next meets it again.
		if proxied && backendProxied {
			e.attempt.Withdraw()
			unbalanced := req.WithContext(req.Context())
			unbalanced.Body = body
			return r.next.RoundTrip(unbalanced)
		}
		resp, sendErr := e.send(r.direct.of(r.next, req.URL, backendProxied), req)
		if sendErr == nil {
			e.follow(resp, req)
			return resp, nil
		}
		if !e.fail(sendErr, r) {
			return nil, sendErr
		}
		if hasBody(req) && req.GetBody != nil {
			body, err = req.GetBody()
		}
	}
	closeBody(body)
	return nil, err
}
