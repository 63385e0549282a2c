package registry

import (
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/bulkhead"
)

// pools are the bulkheads in use. One outlasts a reload, so that running calls
// count against its new limit.
type pools map[poolKey]*pool

// poolKey names a shared pool or a breaker's own. Its zero value names none.
type poolKey struct {
	name   string
	exists bool
	shared bool
}

type pool struct {
	bulkhead.Bulkhead
	members int
}

func (ps pools) join(id string, s *conf.Settings) (poolKey, *bulkhead.Bulkhead) {
	if s.MaxConcurrentCalls == 0 {
		return poolKey{}, nil
	}
	key := poolKey{name: id, exists: true}
	if s.Pool != "" {
		key.name, key.shared = s.Pool, true
	}
	p := ps[key]
	if p == nil {
		p = new(pool)
		ps[key] = p
	}
	p.members++
	p.SetLimits(s.MaxConcurrentCalls, s.MaxQueuedCalls)
	return key, &p.Bulkhead
}

func (ps pools) leave(key poolKey) {
	p := ps[key]
	if p == nil {
		return
	}
	if p.members--; p.members == 0 {
		p.SetLimits(0, 0) // The limit is gone, so whoever still queues may go.
		delete(ps, key)
	}
}
