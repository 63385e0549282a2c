package panel

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/workers"
	"github.com/breakerpanel/breakerpanel/registry"
)

// Panel holds a service's breakers. It is safe for concurrent use. Make one
// for the process, not one for each breaker.
type Panel struct {
	env      call.Env
	clock    *clock.Clock
	registry *registry.Registry[*Breaker]

	options     options
	sources     sources
	names       errorNames
	subscribers subscribers
	log         eventLog
	hasScopes   atomic.Bool     // set by the first WithRequestScope, until which no call looks for one
	life        context.Context // ends at Close
	endLife     context.CancelFunc
}

// New returns a panel with the given configuration; nil gives the defaults. It
// fails if a list of errors has a name that matches nothing, and logs the
// configuration's warnings.
func New(cfg *conf.Config, opts ...Option) (*Panel, error) {
	p := &Panel{options: options{names: map[string]func(error) bool{}}}
	for _, opt := range opts {
		opt(&p.options)
	}
	if err := errors.Join(p.options.problems...); err != nil {
		return nil, err
	}
	if cfg == nil {
		var err error
		if cfg, err = conf.Load(); err != nil {
			return nil, err
		}
	}
	p.options.logger = cmp.Or(p.options.logger, slog.Default())
	p.names = newErrorNames(p.options.names)
	p.sources.files, p.sources.code = cfg, p.options.defaults
	rules, err := p.rules(cfg, p.sources.code)
	if err != nil {
		return nil, err
	}
	p.logWarnings(rules.Config)
	p.life, p.endLife = context.WithCancel(context.Background())
	p.clock, p.log.panel = clock.New(), p
	p.env = call.Env{
		Watch: deadline.NewWatch(p.clock), Workers: workers.New(), Logger: p.options.logger, Find: p.find, Raise: raise,
		Observe: p.observe,
	}
	p.env.Observed.Store(p.options.hooks != nil || p.options.startHooks != nil)
	system := actors.NewSystem(actors.Host{
		Clock: p.clock, Logger: p.options.logger, Notify: p.publish,
		Rejection: func(id string, until time.Time) error { return &OpenError{id, until} },
		Refs:      func() []*gate.Ref { return p.registry.Refs() },
	})
	p.registry = registry.New(system, rules, func(ref *gate.Ref) *Breaker { return p.newBreaker(ref.ID, ref) })
	p.env.Hold, p.env.Life = p.registry.Hold, p.life
	return p, nil
}

// Breaker returns the breaker for an id, and makes it if need be. It is never
// nil: if there can be no breaker, its calls say why.
func (p *Panel) Breaker(id string) *Breaker {
	if e := p.registry.Find(id); e != nil {
		return e.Handle
	}
	return p.get(id, false)
}

// ServerBreaker is [Panel.Breaker] for an id that guards requests coming in,
// where one client's errors must not close the door to all. That breaker times
// out and trips only if settings for its id or group say so, not by default,
// never retries, and ignores callers' deadlines.
func (p *Panel) ServerBreaker(id string) *Breaker {
	b := p.get(id, true)
	if !b.handle.Server.Load() {
		b.handle.Server.Store(true)
	}
	return b
}

func (p *Panel) get(id string, server bool) *Breaker {
	e, err := p.registry.Get(id, registry.Need{Server: server})
	if err != nil {
		return p.newBreaker(id, nil)
	}
	return e.Handle
}

func (p *Panel) find(h *call.Handle, pin bool) (*gate.Ref, error) {
	e, err := p.registry.Get(h.ID, registry.Need{Server: h.Server.Load(), Pinned: pin})
	if err != nil {
		return nil, err
	}
	return e.Ref, nil
}

// Lookup returns the breaker for an id if there is one, and makes none.
func (p *Panel) Lookup(id string) (*Breaker, bool) {
	if e := p.registry.Find(id); e != nil {
		return e.Handle, true
	}
	return nil, false
}

// Statuses describes every breaker, in order of first use; the unused come
// last, by id.
func (p *Panel) Statuses() []Status {
	refs := p.registry.Refs()
	statuses := make([]Status, len(refs))
	read := func(from, to int) {
		snapshot := new(gate.Snapshot)
		for i := from; i < to; i++ {
			statuses[i].read(refs[i], snapshot)
		}
	}
	// Most of the time goes to waiting for each actor, so a large panel is read from two sides.
	var other sync.WaitGroup
	half := len(refs)
	if half > 200 {
		half /= 2
		other.Go(func() { read(half, len(refs)) })
	}
	read(0, half)
	other.Wait()
	return statuses
}

// StatusesByID is [Panel.Statuses] in order of id, without the memory for them all: it
// reads each breaker as the loop comes to it, into the same Status.
func (p *Panel) StatusesByID() iter.Seq[*Status] {
	return func(yield func(*Status) bool) {
		refs, status, snapshot := p.registry.Refs(), new(Status), new(gate.Snapshot)
		slices.SortFunc(refs, func(a, b *gate.Ref) int { return cmp.Compare(a.ID, b.ID) })
		for _, ref := range refs {
			if status.read(ref, snapshot); !yield(status) {
				return
			}
		}
	}
}

// Logger returns the panel's logger.
func (p *Panel) Logger() *slog.Logger { return p.options.logger }

// Closed returns a channel that is closed by [Panel.Close].
func (p *Panel) Closed() <-chan struct{} { return p.life.Done() }

// Close stops the panel. New and queued calls get [ErrShutdown]; running ones
// end as usual. It gives the logger up to 100 ms for lines that were held back,
// waits for no other code of users, and may be called again.
func (p *Panel) Close() {
	p.registry.Close()
	p.endLife() // second, so that a call which this wakes finds the breakers gone
	p.env.Watch.Close()
	p.env.Workers.Close()
	p.clock.Close()
	p.log.close()
}
