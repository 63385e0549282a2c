package panelhttp

import (
	"context"
	"hash/maphash"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// Under MaxConnsPerHost, requests wait in the client for a free connection. That wait
// must not time out for as long as the server is serving the requests ahead.

// traffic counts the signs of life of one server. Its methods do nothing on nil.
type traffic struct{ signs atomic.Uint32 }

// trafficByHost has a fixed size. Hosts that share a counter can only prolong each other's waits.
type trafficByHost [256]traffic

var hostSeed = maphash.MakeSeed()

// trafficOf returns nil unless the request may have to wait for a connection.
func (t *transport) trafficOf(req *http.Request) *traffic {
	if base, ok := t.base().(*http.Transport); !ok || base.MaxConnsPerHost <= 0 || req.URL == nil {
		return nil
	}
	if t.traffic.Load() == nil {
		t.traffic.CompareAndSwap(nil, new(trafficByHost))
	}
	hosts := t.traffic.Load()
	return &hosts[maphash.String(hostSeed, req.URL.Host)%uint64(len(hosts))]
}

func (t *traffic) note() {
	if t != nil {
		t.signs.Add(1)
	}
}

// countAsProgress treats the server's signs of life as the call's progress, until the
// request that is sent under the returned context has a connection, or until stop. It
// does so only while the circuit is closed, since a hung server may still take uploads.
func (t *traffic) countAsProgress(ctx context.Context, b *panel.Breaker, call *adapter.Call) (_ context.Context, stop func()) {
	const checkEvery = 500 * time.Millisecond
	var (
		mu    sync.Mutex // protects timer and seen
		timer *time.Timer
		seen  = t.signs.Load()
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(checkEvery, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if now := t.signs.Load(); now != seen && b.State() == panel.Closed {
			seen = now
			call.Progress()
		}
		timer.Reset(checkEvery)
	})
	stop = func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		stop()
		call.Progress() // The server's time begins now.
	}}), stop
}
