package panelhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// net/http takes from URL.Host both the name to verify and whether to use a proxy.
// A balanced request has a backend there, so this file has both follow the original name.

func usesProxy(next http.RoundTripper, req *http.Request) (bool, error) {
	base, ok := next.(*http.Transport)
	if !ok || base.Proxy == nil {
		return false, nil
	}
	proxy, err := base.Proxy(req)
	return proxy != nil, err
}

// directTransports are copies of an *http.Transport that use no proxy, one for each
// name to verify. So a connection is never used for a name that it has not proved.
type directTransports struct {
	life context.Context // the panel's

	mu      sync.Mutex // protects the fields below
	copies  map[copyKey]*http.Transport
	unwatch func() bool
}

type copyKey struct {
	base *http.Transport // A program may replace http.DefaultTransport.
	name string
}

// of returns what to send a request for u through. viaProxy says that next would use a proxy.
func (d *directTransports) of(next http.RoundTripper, u *url.URL, viaProxy bool) http.RoundTripper {
	const mostCopies = 100
	base, ok := next.(*http.Transport)
	key := copyKey{base: base}
	if ok && u.Scheme == "https" {
		key.name = strings.ToLower(u.Hostname())
	} else if !viaProxy {
		return next
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.copies[key] == nil {
		if d.unwatch == nil {
			d.unwatch = context.AfterFunc(d.life, d.closeIdle)
		}
		if len(d.copies) >= mostCopies || d.copies == nil {
			d.copies = map[copyKey]*http.Transport{}
		}
		d.copies[key] = directCopy(base, key.name)
	}
	return d.copies[key]
}

func directCopy(base *http.Transport, serverName string) *http.Transport {
	t := base.Clone()
	// Nobody can close its connections once it has been dropped, so they must time out.
	t.Proxy, t.IdleConnTimeout = nil, cmp.Or(t.IdleConnTimeout, 90*time.Second)
	t.TLSClientConfig = cmp.Or(t.TLSClientConfig, new(tls.Config))
	t.TLSClientConfig.ServerName = cmp.Or(t.TLSClientConfig.ServerName, serverName)
	if slices.Contains(t.TLSClientConfig.NextProtos, "h2") {
		// A copy would otherwise offer HTTP/2 and not speak it, or share the original's connections.
		t.TLSNextProto, t.ForceAttemptHTTP2 = nil, true
	}
	return t
}

func (d *directTransports) closeIdle() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.copies {
		t.CloseIdleConnections()
	}
}

// forget keeps the panel from holding on to the copies of a transport that has been dropped.
func (d *directTransports) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unwatch != nil {
		d.unwatch()
	}
}
