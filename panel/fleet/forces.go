package fleet

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"sync"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// maxSerial is the largest whole number that every reader of JSON keeps exact.
const maxSerial = 1 << 53

// record is the fleet's last word on forcing one breaker. A release is a record
// too, so that nobody who missed it can bring the force back.
type record struct {
	Version int `json:"version"`
	// ID is written by idtext.
	ID     string     `json:"id"`
	Action ops.Action `json:"action"`
	// Serial is higher than that of any record which its writer knew. It is at
	// least the time in microseconds, so it also rises across a lost store.
	Serial int64 `json:"serial"`
}

func isStored(a ops.Action) bool {
	return a == ops.ForceOpen || a == ops.ForceClosed || a == ops.Release
}

func (r record) valid() bool {
	return r.Version == formatVersion && isStored(r.Action) && r.Serial > 0 && r.Serial <= maxSerial &&
		shareable(idtext.Decode(r.ID))
}

// key has a prefix because an id may be empty.
func (r record) key() string {
	return "id-" + base64.RawURLEncoding.EncodeToString([]byte(idtext.Decode(r.ID)))
}

// compare orders the records of one breaker the same way on every instance.
func (r record) compare(other record) int {
	return cmp.Or(cmp.Compare(r.Serial, other.Serial), cmp.Compare(r.Action, other.Action))
}

// forces are the records that this instance holds. They outlast connections.
type forces struct {
	panel *panel.Panel

	mu   sync.Mutex
	held map[string]record // by key
	// unbound are the keys of forces for whose breakers the panel had no room.
	unbound map[string]bool
}

func newForces(p *panel.Panel) *forces {
	return &forces{panel: p, held: map[string]record{}, unbound: map[string]bool{}}
}

// adopt obeys a record if it is news. One that was obeyed before is not obeyed
// again, so what has been done to this instance alone since then stands.
func (fs *forces) adopt(r record) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if key := r.key(); r.compare(fs.held[key]) > 0 {
		fs.held[key] = r
		fs.bind(r)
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

// bind makes the breaker, so that the force meets its very first call. The
// panel never forgets a forced breaker.
func (fs *forces) bind(r record) {
	id := idtext.Decode(r.ID)
	if r.Action != ops.Release {
		fs.panel.Breaker(id)
	}
	b, exists := fs.panel.Lookup(id)
	keep(fs.unbound, r.key(), true, !exists && r.Action != ops.Release)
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
	for key := range fs.unbound {
		fs.bind(fs.held[key])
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
	clear(fs.unbound)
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
