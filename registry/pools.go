package registry

import (
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/limit"
)

// pools are the groups of limiters that breakers share, by name.
type pools map[string]*pool

// pool is a group of limiters. One with no name belongs to a single breaker.
type pool struct {
	limit.Group
	name    string
	members int
}

// move takes a breaker from its pool, which may be nil, to the one that its settings name.
func (ps pools) move(from *pool, s *conf.Settings) *pool {
	if from != nil && from.name == s.Pool {
		return from
	}
	ps.leave(from)
	to := ps[s.Pool]
	if to == nil {
		if to = (&pool{name: s.Pool}); to.name != "" {
			ps[to.name] = to
		}
	}
	to.members++
	return to
}

func (ps pools) leave(p *pool) {
	if p == nil {
		return
	}
	if p.members--; p.members == 0 {
		p.Configure(nil)
		delete(ps, p.name)
	}
}
