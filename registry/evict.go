package registry

import (
	"container/heap"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// rank orders breakers for eviction: the longest idle first, open ones last.
type rank struct {
	open     bool
	lastUsed time.Duration
}

func (e *Entry[H]) currentRank() rank {
	// With no calls to probe it, a circuit under reset-timeout = auto stays open for ever.
	g := e.Ref.Gate()
	forgotten := g.Mode == gate.Asleep && g.Policy.ResetTimeout == conf.Auto
	return rank{open: g.State == circuit.Open && !forgotten, lastUsed: e.Ref.LastUsed()}
}

// candidates is a heap of the breakers that may be evicted. Calls do not touch
// it, so its ranks are stale; each is brought up to date when it gets to the top.
// That is exact because ranks only rise, except when a circuit ceases to be open.
type candidates[H any] struct {
	entries []*Entry[H]
	// recoveries is the system's count when all ranks were last renewed.
	recoveries uint64
}

func (c *candidates[H]) Len() int      { return len(c.entries) }
func (c *candidates[H]) Swap(i, j int) { c.entries[i], c.entries[j] = c.entries[j], c.entries[i] }
func (c *candidates[H]) Push(e any)    { c.entries = append(c.entries, e.(*Entry[H])) }

func (c *candidates[H]) Less(i, j int) bool {
	a, b := c.entries[i].rank, c.entries[j].rank
	if a.open != b.open {
		return b.open
	}
	return a.lastUsed < b.lastUsed
}

func (c *candidates[H]) Pop() any {
	last := len(c.entries) - 1
	e := c.entries[last]
	c.entries[last], c.entries = nil, c.entries[:last]
	return e
}

func (r *Registry[H]) addCandidate(e *Entry[H]) {
	if !e.pinned.Load() && !e.backend && !r.rules.Config.Configured(e.Ref.ID) {
		e.rank = e.currentRank()
		heap.Push(&r.candidates, e)
	}
}

// makeRoom evicts a breaker to make room for id. After a fruitless search it makes no other for
// a few times as long as that took, so a flood of new ids cannot keep the lock.
func (r *Registry[H]) makeRoom(id string) bool {
	limit := r.rules.Config.MaxBreakers()
	if began := time.Now(); !began.Before(r.nextSearch) {
		if r.shrinkTo(limit-1, func(other string) bool { return r.families.mayTake(id, other) }) {
			return true
		}
		if took := time.Since(began); r.candidates.Len() > 100 {
			r.nextSearch = began.Add(5 * took)
		}
	}
	return r.families.mayOverflow(id, r.Len()-limit)
}

func (r *Registry[H]) shrinkTo(size int, mayEvict func(id string) bool) bool {
	if r.Len() <= size {
		return true
	}
	if recoveries := r.system.Recoveries(); recoveries != r.candidates.recoveries {
		r.candidates.recoveries = recoveries
		for _, e := range r.candidates.entries {
			e.rank = e.currentRank()
		}
		heap.Init(&r.candidates)
	}
	var kept []*Entry[H]
	// A breaker in constant use has a new rank at every look, hence the bound.
	for renewals := r.candidates.Len(); r.Len() > size && r.candidates.Len() > 0; {
		e := r.candidates.entries[0]
		if now := e.currentRank(); now != e.rank && renewals > 0 {
			e.rank = now
			heap.Fix(&r.candidates, 0)
			renewals--
			continue
		}
		if heap.Pop(&r.candidates); e.pinned.Load() || !mayEvict(e.Ref.ID) || !retire(e.Ref) {
			kept = append(kept, e)
			continue
		}
		r.forget(e)
	}
	for _, e := range kept {
		e.Ref.MarkUsed(e.Ref.Clock.Now()) // Sending it to the back keeps the next search short.
		r.addCandidate(e)
	}
	return r.Len() <= size
}

// forget drops the entry of an actor that has stopped.
func (r *Registry[H]) forget(e *Entry[H]) {
	r.entries.Delete(e.Ref.ID)
	r.families.add(e.Ref.ID, -1)
	r.pools.Configure(&e.limiters, nil)
}

// retire stops an actor unless it is busy or forced, and reports whether it did.
func retire(ref *gate.Ref) bool {
	m := new(gate.Retire)
	if ref.Gate().Force != conf.ForceNone || ref.InFlight() > 0 || ref.Ask(m) && !m.Retired {
		return false
	}
	<-ref.Stopped
	return true
}
