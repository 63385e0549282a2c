// Package admin serves a panel over HTTP: a dashboard, control, and the feeds
// that Lagom's and Hystrix's tools read. By convention it is mounted at
// /_status/circuit-breaker/, under which it answers:
//
//	GET  (the root)      the dashboard
//	GET  current         the breakers used so far, with Lagom's fields
//	GET  stream          the same every 2 s, over WebSocket or as server-sent events
//	GET  hystrix.stream  Hystrix's feed
//	GET  breaker?id=ID   one breaker, with its last hour and settings
//	GET  fleet           each breaker's sum over the fleet, and its instances
//	GET  overview        what the dashboard lists; closeup has what it shows of one breaker
//	POST control         {"id": …, "action": …}, with the bearer token
//
// Requests without the token see no error texts and no file paths, and pages of
// other origins cannot control, nor read unless they have the token.
package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// Option configures a [Handler].
type Option func(*handler)

// WithToken turns control on for requests that carry this bearer token, and
// shows them error texts and file paths. An empty token leaves control off.
func WithToken(token string) Option {
	return func(h *handler) {
		h.tokenHash = nil
		// A token read from a file ends in a newline, which no header can carry.
		if token := strings.TrimSpace(token); token != "" {
			h.tokenHash = new(sha256.Sum256([]byte(token)))
		}
	}
}

// WithPrivateReads demands the token for reads too. If there is no token,
// nothing can be read.
func WithPrivateReads() Option { return func(h *handler) { h.private = true } }

// WithFleet makes control act on the whole fleet, and shows its instances.
func WithFleet(f Fleet) Option {
	return func(h *handler) {
		h.fleet = f
		h.relay, _ = f.(relay)
	}
}

// WithMaxViewers limits the streams that are open at once; the default is 32.
// Viewers with the token are counted apart, so that others cannot lock them out.
func WithMaxViewers(n int) Option { return func(h *handler) { h.audience.limit = max(n, 0) } }

type handler struct {
	panel     *panel.Panel
	fleet     Fleet
	relay     relay  // nil unless the fleet implements it
	key       string // tells this instance from others outside a fleet
	tokenHash *[sha256.Size]byte
	private   bool

	origins   http.CrossOriginProtection
	audience  audience
	shutdowns shutdowns

	snapshots    *shared[[]*panel.Status]
	views        *shared[*fleetView]
	viewThrottle throttle
	// detailThrottles spaces out questions about one breaker, with the token and without.
	detailThrottles map[bool]*sharedThrottle

	current, fleetSums byTrust
	overviews          overviews
	hystrix            *document

	mu sync.Mutex // protects lastOrder
	// lastOrder is when the latest act of control through this handler ended.
	lastOrder time.Time
}

// Handler serves the panel. It goes by the last element of the path, so it can
// be mounted at any prefix, with or without [http.StripPrefix], and more than
// once. It starts nothing, and costs nothing while nobody asks. Streams outlast
// the server's timeouts, and end with their request's context, the panel or the
// server's Shutdown.
func Handler(p *panel.Panel, opts ...Option) http.Handler {
	h := &handler{panel: p, key: rand.Text(), audience: audience{limit: 32}, shutdowns: shutdowns{byServer: map[*http.Server]chan struct{}{}}}
	for _, opt := range opts {
		opt(h)
	}
	h.snapshots, h.views = newShared(h.takeSnapshot), newShared(h.takeView)
	h.current, h.fleetSums = newByTrust(h.renderCurrent), newByTrust(h.renderFleetSums)
	h.detailThrottles = map[bool]*sharedThrottle{false: newSharedThrottle(), true: newSharedThrottle()}
	h.overviews.byForm = map[overviewForm]*document{}
	h.hystrix = newDocument(h.fromSnapshot(func(s snapshot) []byte { return renderHystrix(usedIn(s)) }))
	return h
}

var endpoints = map[string]func(*handler, exchange){
	"current":          (*handler).serveCurrent,
	"stream":           (*handler).serveStream,
	"hystrix.stream":   (*handler).serveHystrix,
	"dashboard.stream": (*handler).serveOverviewStream,
	"overview":         (*handler).serveOverview,
	"closeup":          (*handler).serveCloseup,
	"breaker":          (*handler).serveBreaker,
	"fleet":            (*handler).serveFleet,
	"control":          (*handler).serveControl,
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", wholePage().policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")

	target := r.URL.Path
	if target == "" { // StripPrefix took it all.
		target, _, _ = strings.Cut(r.RequestURI, "?")
	}
	_, name := path.Split(target)
	x, isControl := exchange{w, r, h.carriesToken(r)}, name == "control"
	x.limitReading()
	switch serve := endpoints[name]; {
	case isControl && r.Method != http.MethodPost:
		x.refuseMethod("POST")
	case !isControl && r.Method != http.MethodGet && r.Method != http.MethodHead:
		x.refuseMethod("GET, HEAD")
	case serve == nil:
		x.serveFile(name)
	case h.admit(x, isControl):
		serve(h, x)
	}
}
