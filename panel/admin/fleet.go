package admin

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Fleet connects a handler to the other instances of a service. Package fleet
// implements it. Its methods are called concurrently.
type Fleet interface {
	// Control applies an action to a breaker on every instance. It applies it to
	// this one before it returns, even when it fails: an error means that the
	// others may not have it. It returns when ctx ends at the latest.
	Control(ctx context.Context, id string, action Action) error

	// View asks every instance for its breakers, and waits briefly for the
	// answers. This instance is among them. The handler calls it only while
	// someone asks, one call at a time, and shares the result.
	View(ctx context.Context) ([]ops.Instance, error)

	// Status describes this instance's connection. It does not block.
	Status() ops.FleetStatus
}

// relay is what package fleet offers besides. With a [Fleet] that lacks it, an order
// for another instance is refused, and the last hour shown is this instance's.
type relay interface {
	ControlInstance(ctx context.Context, key, id string, action Action) error
	Details(ctx context.Context, keys []string, id string, since time.Time) map[string]ops.Detail
}
