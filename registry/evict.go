package registry

import (
	"container/heap"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
)

// rank orders breakers for eviction: the longest idle first, open ones last.
type rank struct {
	open     bool
	lastUsed time.Duration
}

func (e *Entry[H]) currentRank() rank {
	return rank{open: e.Actor.Gate().State == circuit.Open, lastUsed: e.Actor.LastUsed()}
}

// evictionLine is a heap of the breakers that no file names. Calls do not touch
// it, so its ranks are stale; each is brought up to date when it gets to the top.
// That is exact because ranks only rise, except when a circuit ceases to be open.
type evictionLine[H any] struct {
	entries []*Entry[H]
	// recoveries is the system's count when all ranks were last renewed.
	recoveries uint64
}

func (l *evictionLine[H]) Len() int      { return len(l.entries) }
func (l *evictionLine[H]) Swap(i, j int) { l.entries[i], l.entries[j] = l.entries[j], l.entries[i] }
func (l *evictionLine[H]) Push(e any)    { l.entries = append(l.entries, e.(*Entry[H])) }

func (l *evictionLine[H]) Less(i, j int) bool {
	a, b := l.entries[i].rank, l.entries[j].rank
	if a.open != b.open {
		return b.open
	}
	return a.lastUsed < b.lastUsed
}

func (l *evictionLine[H]) Pop() any {
	last := len(l.entries) - 1
	e := l.entries[last]
	l.entries[last], l.entries = nil, l.entries[:last]
	return e
}

func (r *Registry[H]) enlist(e *Entry[H]) {
	if !r.rules.Config.Configured(e.id) {
		e.rank = e.currentRank()
		heap.Push(&r.line, e)
	}
}

// makeRoom frees a place for one more breaker. After a fruitless search it
// refuses for a few times as long as that took, so a flood of new ids cannot
// keep the lock.
func (r *Registry[H]) makeRoom() bool {
	began := time.Now()
	if began.Before(r.refuseUntil) {
		return false
	}
	if r.shrinkTo(r.rules.Config.MaxBreakers() - 1) {
		return true
	}
	if took := time.Since(began); len(r.line.entries) > 100 {
		r.refuseUntil = began.Add(5 * took)
	}
	return false
}

func (r *Registry[H]) shrinkTo(size int) bool {
	if r.Len() <= size {
		return true
	}
	if recoveries := r.system.Recoveries(); recoveries != r.line.recoveries {
		r.line.recoveries = recoveries
		for _, e := range r.line.entries {
			e.rank = e.currentRank()
		}
		heap.Init(&r.line)
	}
	var kept []*Entry[H]
	// A breaker in constant use has a new rank at every look, hence the bound.
	for renewals := r.line.Len(); r.Len() > size && r.line.Len() > 0; {
		e := r.line.entries[0]
		if now := e.currentRank(); now != e.rank && renewals > 0 {
			e.rank = now
			heap.Fix(&r.line, 0)
			renewals--
			continue
		}
		heap.Pop(&r.line)
		if e.Actor.Gate().Force != conf.ForceNone || e.Actor.Busy() || !e.Actor.Retire() {
			kept = append(kept, e)
			continue
		}
		r.entries.Delete(e.id)
		r.pools.leave(e.pool)
	}
	for _, e := range kept {
		// It is in use now. Sending it to the back keeps the next search short.
		e.Actor.Touch()
		r.enlist(e)
	}
	return r.Len() <= size
}
