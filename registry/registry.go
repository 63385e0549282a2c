// Package registry maps ids to breaker actors: it spawns them on first use,
// reconfigures them, evicts them to make room and stops them.
//
// Programs import package panel, not this one.
package registry

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Rules are a configuration and the meaning of its error names.
type Rules struct {
	Config *conf.Config
	// SetErrorTests sets Classify and Retries in a breaker's policy.
	SetErrorTests func(id string, p *gate.Policy)
}

// Registry holds, with each actor, one handle of type H for its users.
type Registry[H any] struct {
	system    *actors.System
	newHandle func(*gate.Ref) H
	entries   *xsync.Map[string, *Entry[H]]

	mu           sync.Mutex // protects the fields below, and writes to entries
	rules        Rules
	lastSettings *conf.Settings
	closed       bool
	pins         int
	pools        limit.Pools
	families     families
	candidates   candidates[H]
	nextSearch   time.Time // for a breaker to evict
	// unheld are the backends' breakers whose balancers have ended.
	unheld map[*Entry[H]]bool
}

// Entry is a live breaker.
type Entry[H any] struct {
	Handle         H
	Ref            *gate.Ref
	server, pinned atomic.Bool
	limiters       limit.Set
	rank           rank
	// backend marks the breaker of a balancer's backend, and holders counts its balancers.
	backend bool
	holders int
}

// New returns an empty registry.
func New[H any](system *actors.System, rules Rules, newHandle func(*gate.Ref) H) *Registry[H] {
	return &Registry[H]{
		system: system, rules: rules, newHandle: newHandle, unheld: map[*Entry[H]]bool{},
		entries: xsync.NewMap[string, *Entry[H]](), pools: limit.Pools{}, families: newFamilies(rules.Config.MaxBreakers()),
	}
}

// Find returns the id's entry, or nil, without a lock.
func (r *Registry[H]) Find(id string) *Entry[H] {
	e, _ := r.entries.Load(id)
	return e
}

// maxPins keeps the panel bounded for a program that makes adapters without end.
const maxPins = 1000

// Need is what is asked of a breaker.
type Need struct {
	// Server makes it take its settings from Config.ForServers, from now on.
	Server bool
	// Urgent spawns it even if no room can be made. Pinned also keeps it for good.
	Urgent, Pinned bool
}

// Get returns the id's entry, and spawns its actor if it has none.
func (r *Registry[H]) Get(id string, need Need) (*Entry[H], error) {
	e := r.Find(id)
	if e != nil && e.Ref.Gate().Mode != gate.Retired && (!need.Server || e.server.Load()) && (!need.Pinned || e.pinned.Load()) {
		return e, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, outcome.ErrShutdown
	}
	need.Pinned = need.Pinned && r.pins < maxPins
	if e = r.Find(id); e == nil {
		if !r.makeRoom(id) && !need.Urgent && !need.Pinned && !r.rules.Config.Configured(id) {
			return nil, outcome.ErrTooManyBreakers
		}
		e = r.spawn(strings.Clone(id), new(Entry[H]), need.Server) // The id may be a slice of something large.
	}
	if need.Server && !e.server.Load() {
		e.Ref.Ask(gate.Reconfigure{Policy: r.policy(id, e, true)})
		e.server.Store(true)
	}
	if need.Pinned && !e.pinned.Swap(true) {
		r.pins++
	}
	return e, nil
}

func (r *Registry[H]) spawn(id string, e *Entry[H], server bool) *Entry[H] {
	e.server.Store(server)
	e.Ref = r.system.Spawn(id, r.policy(id, e, server))
	e.Handle = r.newHandle(e.Ref)
	r.entries.Store(id, e)
	r.families.add(id, 1)
	r.addCandidate(e)
	return e
}

// Refs returns every actor, in order of first use; the unused come last, by id.
func (r *Registry[H]) Refs() []*gate.Ref {
	type ranked struct {
		*gate.Ref
		firstUse uint64 // read once, since it can change during the sort
	}
	r.removeUnheld()
	order := make([]ranked, 0, r.Len())
	for _, e := range r.entries.Range {
		order = append(order, ranked{e.Ref, e.Ref.FirstUse.Load() - 1}) // 0 wraps to last
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.firstUse == b.firstUse {
			return strings.Compare(a.ID, b.ID)
		}
		return cmp.Compare(a.firstUse, b.firstUse)
	})
	refs := make([]*gate.Ref, len(order))
	for i := range order {
		refs[i] = order[i].Ref
	}
	return refs
}

// Len is the number of breakers.
func (r *Registry[H]) Len() int { return r.entries.Size() }

// Config returns the configuration that gives a breaker its settings; e may be nil.
func (r *Registry[H]) Config(e *Entry[H]) *conf.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config(e, e != nil && e.server.Load())
}

// Reload gives every breaker its new settings before it returns.
func (r *Registry[H]) Reload(rules Rules) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return outcome.ErrShutdown
	}
	r.rules, r.candidates.entries, r.nextSearch = rules, nil, time.Time{}
	r.families = newFamilies(rules.Config.MaxBreakers())
	for id, e := range r.entries.Range {
		e.Ref.Ask(gate.Reconfigure{Policy: r.policy(id, e, e.server.Load())})
		r.families.add(id, 1)
		r.addCandidate(e)
	}
	r.shrinkTo(rules.Config.MaxBreakers(), func(id string) bool { return r.families.large == 0 || r.families.isLarge(id) })
	return nil
}

// Close stops every actor. The entries stay, so their status can be read.
func (r *Registry[H]) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.closed = true
	for _, e := range r.entries.Range {
		e.Ref.Ask(gate.Stop{})
		<-e.Ref.Stopped
	}
	r.system.Close()
}

func (r *Registry[H]) config(e *Entry[H], server bool) *conf.Config {
	switch {
	case e != nil && e.backend:
		return r.rules.Config.ForBackends()
	case server:
		return r.rules.Config.ForServers()
	}
	return r.rules.Config
}

// policy also gives the entry the limiters that its settings ask for.
func (r *Registry[H]) policy(id string, e *Entry[H], server bool) *gate.Policy {
	// Most breakers have the same settings as the one before, and sharing them saves a tenth of their memory.
	if s := new(r.config(e, server).Settings(id)); !reflect.DeepEqual(s, r.lastSettings) {
		r.lastSettings = s
	}
	p := &gate.Policy{Settings: r.lastSettings, Server: server}
	r.rules.SetErrorTests(id, p)
	p.Limiters = r.pools.Configure(&e.limiters, p.Settings)
	return p
}
