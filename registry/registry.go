// Package registry maps ids to breaker actors: it spawns them on first use,
// reconfigures them, evicts them to make room and stops them.
//
// Programs import package panel, not this one.
package registry

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
)

// The reasons why an id can have no breaker.
var (
	ErrTooManyBreakers = errors.New("too many circuit breakers: breaker-panel.max-breakers is reached and none is idle")
	ErrShutdown        = errors.New("circuit breaker panel is closed")
)

// Rules are a configuration and the meaning of its error names.
type Rules struct {
	Config *conf.Config
	// Matcher returns a test for the named errors, or nil for no names.
	Matcher func(names []string) func(error) bool
}

// Registry holds, with each actor, one handle of type H for its users.
type Registry[H any] struct {
	system    *actors.System
	newHandle func(id string, actor *actors.Breaker) H
	entries   *xsync.Map[string, *Entry[H]]

	mu     sync.Mutex // taken by all that spawn, reconfigure or stop
	rules  Rules
	closed bool
	pools  pools
	line   evictionLine[H]
	// refuseUntil spaces out searches of a registry where nothing could go.
	refuseUntil time.Time
}

// Entry is a live breaker.
type Entry[H any] struct {
	Handle H
	Actor  *actors.Breaker
	id     string
	server atomic.Bool
	pool   poolKey
	rank   rank
}

// New returns an empty registry.
func New[H any](system *actors.System, rules Rules, newHandle func(id string, actor *actors.Breaker) H) *Registry[H] {
	return &Registry[H]{
		system: system, rules: rules, newHandle: newHandle,
		entries: xsync.NewMap[string, *Entry[H]](), pools: pools{},
	}
}

// Find returns the id's entry, or nil, without a lock.
func (r *Registry[H]) Find(id string) *Entry[H] {
	e, _ := r.entries.Load(id)
	return e
}

// Need is what is asked of a breaker.
type Need struct {
	// Server makes it take its settings from Config.ForServers, from now on.
	Server bool
	// Urgent spawns it even if no room can be made.
	Urgent bool
}

// Get returns the id's entry, and spawns its actor if it has none.
func (r *Registry[H]) Get(id string, need Need) (*Entry[H], error) {
	server := need.Server
	if e := r.Find(id); e != nil && e.Actor.Gate().Mode != actors.Retired && (!server || e.server.Load()) {
		return e, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, ErrShutdown
	}
	if e := r.Find(id); e != nil {
		if server && !e.server.Load() {
			e.Actor.Reconfigure(r.policy(e, true))
			e.server.Store(true)
		}
		return e, nil
	}
	if !r.makeRoom() && !need.Urgent {
		return nil, ErrTooManyBreakers
	}
	e := &Entry[H]{id: strings.Clone(id)} // The id may be a slice of something large.
	e.server.Store(server)
	e.Actor = r.system.Spawn(e.id, r.policy(e, server))
	e.Handle = r.newHandle(e.id, e.Actor)
	r.entries.Store(e.id, e)
	r.enlist(e)
	return e, nil
}

// all yields the entries in no order, without a lock.
func (r *Registry[H]) all() iter.Seq[*Entry[H]] {
	return func(yield func(*Entry[H]) bool) {
		r.entries.Range(func(_ string, e *Entry[H]) bool { return yield(e) })
	}
}

// Statuses describes every breaker, in order of first use; the unused come
// last, by id.
func (r *Registry[H]) Statuses() []actors.Status {
	type ranked struct {
		*Entry[H]
		firstUse uint64
	}
	// Sorting comes first because a Status is too large to move about.
	order := make([]ranked, 0, r.Len())
	for e := range r.all() {
		order = append(order, ranked{e, e.Actor.FirstUse() - 1}) // 0 wraps to last
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.firstUse == b.firstUse {
			return strings.Compare(a.id, b.id)
		}
		return cmp.Compare(a.firstUse, b.firstUse)
	})
	statuses := make([]actors.Status, len(order))
	for i, e := range order {
		e.Actor.Status(&statuses[i])
	}
	return statuses
}

// Len is the number of breakers.
func (r *Registry[H]) Len() int { return r.entries.Size() }

// Config returns the configuration that gives a breaker its settings; e may be nil.
func (r *Registry[H]) Config(e *Entry[H]) *conf.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config(e != nil && e.server.Load())
}

// Reload gives every breaker its new settings before it returns.
func (r *Registry[H]) Reload(rules Rules) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ErrShutdown
	}
	r.rules, r.line.entries, r.refuseUntil = rules, nil, time.Time{}
	for e := range r.all() {
		e.Actor.Reconfigure(r.policy(e, e.server.Load()))
		r.enlist(e)
	}
	r.shrinkTo(rules.Config.MaxBreakers())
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
	for e := range r.all() {
		e.Actor.Stop()
	}
	r.system.Close()
}

func (r *Registry[H]) config(server bool) *conf.Config {
	if server {
		return r.rules.Config.ForServers()
	}
	return r.rules.Config
}

// policy also moves the entry to the bulkhead that its settings name.
func (r *Registry[H]) policy(e *Entry[H], server bool) *actors.Policy {
	p := &actors.Policy{Settings: r.config(server).Settings(e.id)}
	p.Whitelisted, p.Ignored = r.rules.Matcher(p.ExceptionWhitelist), r.rules.Matcher(p.IgnoredErrors)
	before := e.pool
	e.pool, p.Bulkhead = r.pools.join(e.id, &p.Settings)
	r.pools.leave(before)
	return p
}
