// Package act carries out acts of control on one breaker.
package act

import (
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

var effects = map[ops.Action]func(*panel.Breaker){
	ops.Trip:        func(b *panel.Breaker) { b.Trip() },
	ops.Reset:       func(b *panel.Breaker) { b.Reset() },
	ops.ForceOpen:   func(b *panel.Breaker) { b.Force(panel.ForceOpen) },
	ops.ForceClosed: func(b *panel.Breaker) { b.Force(panel.ForceClosed) },
	ops.Release:     func(b *panel.Breaker) { b.Force(panel.ForceNone) },
}

// Valid reports whether a is one of the actions.
func Valid(a ops.Action) bool { return effects[a] != nil }

// Apply does a valid action to a breaker.
func Apply(a ops.Action, b *panel.Breaker) { effects[a](b) }
