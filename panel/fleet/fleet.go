package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// tick is how often things that raise no event are looked at: reloaded
	// settings, forces set by hand, first calls and expiry.
	tick = time.Second
	// closeTimeout is how long Close waits for the network.
	closeTimeout = 500 * time.Millisecond
)

// Fleet is a panel's membership of a fleet. It is safe for concurrent use.
type Fleet struct {
	panel   *panel.Panel
	url     string // overrides the configuration's
	forces  *forces
	dropped atomic.Uint64

	settings atomic.Pointer[settings]
	link     atomic.Pointer[link] // nil until the first attempt to connect has ended
	// unusable is set while a reload has brought settings that cannot be used.
	unusable atomic.Bool

	caughtUp chan struct{}
	catchUp  func()

	leave context.CancelFunc
	left  chan struct{}
	// The end of connCtx closes every connection, even one that is stuck.
	connCtx    context.Context
	closeConns context.CancelFunc
}

// Option configures [Join].
type Option func(*Fleet)

// WithURL names the NATS servers, separated by commas, in place of
// breaker-panel.fleet.url. An empty one changes nothing.
func WithURL(url string) Option { return func(f *Fleet) { f.url = url } }

// Join makes p a member of the fleet that breaker-panel.fleet describes, until
// the fleet or the panel is closed. It never waits for the network, and fails
// only if the settings cannot be used. Reloaded settings take effect by themselves.
func Join(p *panel.Panel, opts ...Option) (*Fleet, error) {
	f := &Fleet{panel: p, forces: newForces(p), caughtUp: make(chan struct{}), left: make(chan struct{})}
	for _, opt := range opts {
		opt(f)
	}
	configured := f.configured()
	s, err := readSettings(configured)
	if err == nil && len(s.options.Servers) == 0 {
		err = errors.New("breaker-panel.fleet.url is not set")
	}
	if err != nil {
		return nil, fmt.Errorf("fleet: %w", err)
	}
	f.settings.Store(s)
	f.catchUp = sync.OnceFunc(func() { close(f.caughtUp) })
	f.connCtx, f.closeConns = context.WithCancel(context.Background())
	life, leave := context.WithCancel(context.Background())
	f.leave = leave
	go f.run(life, configured)
	return f, nil
}

// Close leaves the fleet, whose other instances drop this one's votes at once.
// Breakers keep their states and forces. It may be called again.
func (f *Fleet) Close() {
	f.leave()
	defer time.AfterFunc(closeTimeout, f.closeConns).Stop()
	<-f.left
}

// CaughtUp returns a channel that is closed once the stored forces have first
// been applied, all that the bucket's leader held at the time. A service that
// must not make even one call against a force can wait for it, for a bounded
// time, before it takes traffic.
func (f *Fleet) CaughtUp() <-chan struct{} { return f.caughtUp }

// Status describes this instance's connection. It does not block.
func (f *Fleet) Status() ops.FleetStatus {
	s := f.settings.Load()
	status := ops.FleetStatus{
		Name: s.name, Instance: s.instance, Instances: 1, Problem: notConnected, Dropped: f.dropped.Load(),
	}
	if l := f.link.Load(); l != nil {
		status.Key, status.Connected, status.Problem = l.header.From, l.up.Load(), l.problem()
		if status.Connected {
			status.Instances, status.Silent = l.roster.size(time.Now()), l.roster.silent(s.instance, time.Now())
		}
	}
	if f.unusable.Load() {
		status.Problem = cmp.Or(status.Problem, "the reloaded settings cannot be used; the earlier ones hold")
	}
	return status
}

// connectedLink returns nil while this instance is not connected.
func (f *Fleet) connectedLink() *link {
	if l := f.link.Load(); l != nil && l.up.Load() {
		return l
	}
	return nil
}

func (f *Fleet) logger() *slog.Logger { return f.panel.Logger().With("fleet", f.settings.Load().name) }

// drop counts a message that cannot be used. Its content is never logged.
func (f *Fleet) drop(why error) {
	if n := f.dropped.Add(1); n&(n-1) == 0 { // at each power of two
		f.logger().Warn("dropped a fleet message", "reason", why, "dropped", n)
	}
}

func (f *Fleet) configured() conf.Fleet {
	configured := f.panel.Config().Fleet()
	configured.URL = cmp.Or(f.url, configured.URL)
	return configured
}

// run keeps a link that matches the settings.
func (f *Fleet) run(life context.Context, configured conf.Fleet) {
	defer close(f.left)
	defer f.closeConns()
	defer f.disconnect()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		if l := f.link.Load(); l == nil || l.ended.Load() {
			f.disconnect()
			f.connect(life)
		}
		select {
		case <-life.Done():
			return
		case <-f.panel.Closed():
			f.leave()
			return
		case <-ticker.C:
		}
		f.forces.retry()
		if now := f.configured(); now != configured || f.unusable.Load() {
			f.reload(now, now != configured)
			configured = now
		}
	}
}

// reload tries new settings. It is called again while they fail, since a file
// that they name may be late.
func (f *Fleet) reload(configured conf.Fleet, changed bool) {
	s, err := readSettings(configured)
	if f.unusable.Store(err != nil); err != nil {
		if changed {
			f.logger().Error("the reloaded fleet settings cannot be used; the earlier ones hold", "error", err)
		}
		return
	}
	f.disconnect()
	if f.settings.Swap(s).name != s.name {
		f.forces.forget()
	}
}

func (f *Fleet) connect(life context.Context) {
	s := f.settings.Load()
	if len(s.options.Servers) == 0 {
		return
	}
	l, err := dial(life, f, s)
	if err != nil {
		f.logger().Error("cannot set up the connection to NATS", "error", err)
		return
	}
	f.link.Store(l)
}

func (f *Fleet) disconnect() {
	if l := f.link.Swap(nil); l != nil {
		l.close()
	}
}
