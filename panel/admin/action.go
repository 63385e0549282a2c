package admin

import "github.com/breakerpanel/breakerpanel/panel/fleet/ops"

// Action is an act of control.
type Action = ops.Action

// The actions.
const (
	Trip        = ops.Trip        // opens the circuit, which then recovers as usual
	Reset       = ops.Reset       // closes it and forgets recent failures
	ForceOpen   = ops.ForceOpen   // rejects every call until released
	ForceClosed = ops.ForceClosed // rejects no call until released
	Release     = ops.Release     // lifts a force
)
