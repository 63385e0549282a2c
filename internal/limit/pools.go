package limit

import "github.com/breakerpanel/breakerpanel/conf"

// kind describes a kind of limiter.
type kind struct {
	// wanted reports whether the settings ask for one, and which pool shares it, if any.
	wanted func(*conf.Settings) (ok bool, pool string)
	build  func() Limiter
}

// kinds is filled in by the init function of each limiter's file. Calls pass limiters in this order.
var kinds []kind

// Pools has the limiters that the breakers of one panel share.
type Pools map[poolKey]*member

type poolKey struct {
	kind int
	name string
}

// member is a limiter in the Set of one or more breakers.
type member struct {
	Limiter
	poolKey
	breakers int
}

// Set is the limiters of one breaker. They outlast a reload, so that running calls
// count against the new limits.
type Set []*member

// Configure makes a breaker's set what its settings ask for, and returns its
// limiters. With nil settings it empties the set.
func (ps Pools) Configure(set *Set, s *conf.Settings) (inUse []Limiter) {
	old := *set
	*set = nil
	for i, k := range kinds {
		if s == nil {
			break
		}
		if ok, pool := k.wanted(s); ok {
			m := ps.find(poolKey{i, pool}, old)
			m.breakers++
			m.Configure(s)
			*set, inUse = append(*set, m), append(inUse, m.Limiter)
		}
	}
	for _, m := range old {
		if m.breakers--; m.breakers == 0 {
			m.Configure(nil)
			delete(ps, m.poolKey)
		}
	}
	return inUse
}

func (ps Pools) find(key poolKey, own Set) *member {
	for _, m := range own {
		if m.poolKey == key {
			return m
		}
	}
	m := ps[key]
	if m == nil {
		if m = (&member{Limiter: kinds[key.kind].build(), poolKey: key}); key.name != "" {
			ps[key] = m
		}
	}
	return m
}
