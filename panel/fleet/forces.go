package fleet

import (
	"maps"
	"slices"
	"sync"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// forces are the records that this instance holds. They outlast connections.
type forces struct {
	panel *panel.Panel

	mu   sync.Mutex        // protects the rest
	held map[string]record // by key
	// unbound are the keys of forces for whose breakers the panel had no room.
	pending map[string]bool
}

func newForces(p *panel.Panel) *forces {
	return &forces{panel: p, held: map[string]record{}, pending: map[string]bool{}}
}

// adopt obeys a record only if it is newer than the one held. No record is obeyed
// twice, so what has been done to this instance alone since then stands.
func (fs *forces) adopt(r record) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if key := r.key(); r.compare(fs.held[key]) > 0 {
		fs.held[key] = r
		fs.enforce(r)
	}
}

// adoptOld is adopt for a record from before this instance joined. A release of
// that age was not meant for a force that the instance has set itself.
func (fs *forces) adoptOld(r record) {
	fs.mu.Lock()
	if _, known := fs.held[r.key()]; !known && r.Action == ops.Release {
		fs.held[r.key()] = r
	}
	fs.mu.Unlock()
	fs.adopt(r)
}

// enforce applies a record. It makes the breaker if need be, so that a force holds from the
// first call. The panel never forgets a forced breaker.
func (fs *forces) enforce(r record) {
	id := idtext.Decode(r.ID)
	if r.Action != ops.Release {
		fs.panel.Breaker(id)
	}
	b, exists := fs.panel.Lookup(id)
	setOrDelete(fs.pending, r.key(), true, !exists && r.Action != ops.Release)
	if exists && actionInForce(b.Status()) != r.Action {
		act.Apply(r.Action, b)
	}
}

func actionInForce(s panel.Status) ops.Action {
	switch {
	case !s.ForcedByHand:
		return ops.Release
	case s.Force == panel.ForceOpen:
		return ops.ForceOpen
	}
	return ops.ForceClosed
}

func (fs *forces) retry() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for key := range fs.pending {
		fs.enforce(fs.held[key])
	}
}

// forget lifts the forces of a fleet that this instance has left for another.
func (fs *forces) forget() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, r := range fs.held {
		if b, ok := fs.panel.Lookup(idtext.Decode(r.ID)); ok && r.Action != ops.Release && actionInForce(b.Status()) == r.Action {
			b.Force(panel.ForceNone)
		}
	}
	clear(fs.held)
	clear(fs.pending)
}

// get returns the record under a key, or the zero record.
func (fs *forces) get(key string) record {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.held[key]
}

func (fs *forces) all() []record {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.Collect(maps.Values(fs.held))
}
