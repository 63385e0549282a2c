package registry

import (
	"container/heap"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// keepUnheld is how long a backend's breaker outlasts its last call, once its balancer has ended.
const keepUnheld = time.Minute

// Hold returns the actor for a balancer's backend, or nil if the registry has closed.
// It takes its settings from Config.ForBackends, and is never refused or evicted.
//
// release must be called once. If the backend is gone, the last holder's release
// removes the breaker, even a forced one. Otherwise it is the balancer that has
// ended: the breaker stays for a while, or for as long as it is forced, and
// release only takes a lock, so that the garbage collector may call it.
func (r *Registry[H]) Hold(id string) (ref *gate.Ref, release func(gone bool)) {
	r.removeUnheld()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, func(bool) {}
	}
	e := r.Find(id)
	switch {
	case e == nil:
		r.makeRoom(id)
		e = r.spawn(id, &Entry[H]{backend: true}, false)
	case !e.backend: // It was made ahead of its backend, as by a force.
		e.backend = true
		r.candidates.entries = slices.DeleteFunc(r.candidates.entries, func(other *Entry[H]) bool { return other == e })
		heap.Init(&r.candidates)
		e.Ref.Ask(gate.Reconfigure{Policy: r.policy(id, e, false)})
	}
	e.holders++
	delete(r.unheld, e)
	return e.Ref, func(gone bool) { r.release(e, gone) }
}

func (r *Registry[H]) release(e *Entry[H], gone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e.holders--; {
	case e.holders > 0 || r.closed:
	case gone:
		e.Ref.Ask(gate.Stop{})
		<-e.Ref.Stopped
		r.forget(e)
	default:
		r.unheld[e] = true
	}
}

// removeUnheld runs whenever breakers are listed or a backend is added, so it needs no timer.
func (r *Registry[H]) removeUnheld() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range r.unheld {
		if !r.closed && e.Ref.Clock.Now()-e.Ref.LastUsed() > keepUnheld && retire(e.Ref) {
			delete(r.unheld, e)
			r.forget(e)
		}
	}
}
