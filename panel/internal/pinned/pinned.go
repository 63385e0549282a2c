// Package pinned keeps the breakers of the routes or methods that are written in
// a program, whose calls a full panel must never refuse.
package pinned

import (
	"github.com/puzpuzpuz/xsync/v4"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// Breakers has a breaker for each name. Names must never come from a client.
type Breakers struct {
	find  func(name string) *panel.Breaker
	known *xsync.Map[string, *panel.Breaker]
}

// New returns breakers that find makes on first use.
func New(find func(name string) *panel.Breaker) *Breakers {
	return &Breakers{find, xsync.NewMap[string, *panel.Breaker]()}
}

// Of returns the breaker for a name.
func (p *Breakers) Of(name string) *panel.Breaker {
	b, ok := p.known.Load(name)
	if !ok {
		b = adapter.Pin(p.find(name))
		p.known.Store(name, b)
	}
	return b
}
