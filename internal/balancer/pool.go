// Package balancer chooses a backend for each attempt of a call, for HTTP and gRPC alike.
//
// Attempts add to what is known of their backends. Every few milliseconds one of them
// turns that into a table of weights, from which all choose without a lock.
package balancer

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// Pool holds the backends of one dependency. It is safe for concurrent use.
type Pool struct {
	dependency *call.Handle
	clock      *clock.Clock
	table      atomic.Pointer[table]

	mu         sync.Mutex // protects the fields below, and writes to table
	backends   map[string]*backend
	candidates []candidate // kept to be used again
	closed     bool
}

// Member is a backend as its source gives it.
type Member struct {
	Address string
	State   State
}

// State is always Ready, except for a client that keeps a connection to each backend.
type State uint8

// Only a backend that is Ready gets calls. One that is Down also has its circuit opened.
const (
	Ready State = iota
	Connecting
	Down
)

type backend struct {
	inFlight atomic.Int32
	// waitingSince is a clock reading: its latest answer or, if later, when it last had no calls.
	waitingSince atomic.Int64
	// answeredAt is the clock reading of its latest answer, or 0.
	answeredAt atomic.Int64
	breaker    *call.Handle
	address    string

	mu     sync.Mutex // protects health
	health health

	// The pool's lock protects these.
	release  func(gone bool)
	state    State
	tripped  bool // because it was down
	wasReady bool
}

func (b *backend) answeredSince(since time.Duration) bool {
	return time.Duration(b.answeredAt.Load()) > max(since, 0)
}

func (b *backend) othersLatency() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.health.othersLatency
}

// NewPool returns an empty pool under the breaker of the whole dependency.
func NewPool(dependency *call.Handle) *Pool {
	p := &Pool{dependency: dependency, clock: dependency.Env.Watch.Clock()}
	p.table.Store(&table{expires: clock.Never})
	return p
}

// Set replaces the backends. Those that stay keep what is known of them. Of two
// members with one address, the first counts.
func (p *Pool) Set(members []Member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	now, before := p.clock.Now(), p.backends
	p.backends = make(map[string]*backend, len(members))
	for _, m := range members {
		b := before[m.Address]
		if p.backends[m.Address] != nil {
			continue
		} else if b == nil {
			ref, release := p.dependency.Env.Hold(p.dependency.ID + "/" + m.Address)
			b = &backend{address: m.Address, breaker: call.TallyHandle(ref), release: release, state: Connecting}
		}
		b.moveTo(m.State, now)
		p.backends[m.Address] = b
	}
	p.publish(now)
	for address, b := range before {
		if p.backends[address] == nil {
			b.release(true)
		}
	}
}

func (b *backend) moveTo(state State, now time.Duration) {
	// A backend that has merely reconnected, as servers often ask their clients to, is as well or as sick as before.
	if state == Ready && (b.tripped || !b.wasReady) {
		b.mu.Lock()
		b.health, b.wasReady = health{coldAt: now}, true
		b.mu.Unlock()
	}
	switch {
	case state == Down && !b.tripped:
		b.tripped = true
		b.breaker.Command(gate.Trip{Cause: circuit.CauseDisconnected})
	case state == Ready && b.tripped:
		b.tripped = false
		b.breaker.Command(gate.Reset{Cause: circuit.CauseConnected})
	}
	b.state = state
}

// Close lets go of the backends' breakers. It only takes locks, so the garbage collector may call it.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.backends {
		b.release(false)
	}
	p.backends, p.closed = nil, true
}

// current returns the table, which it renews if that is due and nobody else is doing so.
func (p *Pool) current(now time.Duration) *table {
	if now >= p.table.Load().expires && p.mu.TryLock() {
		if !p.closed && now >= p.table.Load().expires {
			p.publish(now)
		}
		p.mu.Unlock()
	}
	return p.table.Load()
}

// publish makes a new table. A large one lasts longer, so that making tables
// takes the same small share of the time whatever their size.
func (p *Pool) publish(now time.Duration) {
	life := max(10*time.Millisecond, time.Duration(len(p.backends))*200*time.Microsecond)
	t := &table{made: now, expires: now + life, rows: make([]row, 0, len(p.backends))}
	all := p.candidates[:0]
	for _, b := range p.backends {
		if b.state != Ready {
			t.connecting = t.connecting || b.state == Connecting
			continue
		}
		g := b.breaker.Gate()
		b.mu.Lock()
		defer b.mu.Unlock()
		s := candidate{health: &b.health, open: g.State != circuit.Closed && g.Force != conf.ForceClosed && g.Mode != gate.Disabled}
		if b.inFlight.Load() > 0 { // The weight will stand for the table's life, so a shorter silence must not set it.
			s.silence = now - time.Duration(b.waitingSince.Load()) - life
		}
		t.rows, all = append(t.rows, row{backend: b}), append(all, s)
	}
	if len(all) > 0 {
		weigh(all, now, max(now-p.table.Load().made, 0))
	}
	for i, s := range all {
		t.rows[i].weight, t.rows[i].spared = float32(s.weight), s.open && !s.ejected
	}
	p.candidates = all
	p.table.Store(t)
}
