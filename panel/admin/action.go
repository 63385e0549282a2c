package admin

import "github.com/breakerpanel/breakerpanel/panel"

// Action is an act of control.
type Action string

// The actions.
const (
	Trip        Action = "trip"         // opens the circuit, which then recovers as usual
	Reset       Action = "reset"        // closes it and forgets recent failures
	ForceOpen   Action = "force-open"   // rejects every call until released
	ForceClosed Action = "force-closed" // rejects no call until released
	Release     Action = "release"      // lifts a force
)

// Valid reports whether a is one of the actions.
func (a Action) Valid() bool {
	return a == Trip || a == Reset || a == ForceOpen || a == ForceClosed || a == Release
}

// Apply does the action to a breaker. One that is not valid does nothing.
func (a Action) Apply(b *panel.Breaker) {
	switch a {
	case Trip:
		b.Trip()
	case Reset:
		b.Reset()
	case ForceOpen:
		b.Force(panel.ForceOpen)
	case ForceClosed:
		b.Force(panel.ForceClosed)
	case Release:
		b.Force(panel.ForceNone)
	}
}
