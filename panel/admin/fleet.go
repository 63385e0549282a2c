package admin

import "context"

// Fleet connects a handler to the other instances of a service. Package fleet
// implements it. Its methods are called concurrently.
type Fleet interface {
	// Control applies an action to a breaker on every instance. It applies it to
	// this one before it returns, even when it fails: an error means that the
	// others may not have it. It returns when ctx ends at the latest.
	Control(ctx context.Context, id string, action Action) error

	// View asks every instance for its breakers, and waits briefly for the
	// answers. This instance is among them. The handler calls it only while
	// someone asks, one call at a time: once a second for all dashboards together.
	View(ctx context.Context) ([]Instance, error)

	// Status describes this instance's connection. It does not block.
	Status() FleetStatus
}

// FleetStatus is how one instance stands with its fleet. It is shown without
// the token, so it must hold no secret and no address.
type FleetStatus struct {
	// Name is the fleet's name, and Instance this instance's name in it.
	Name     string `json:"name"`
	Instance string `json:"instance"`
	// Connected is false while the instance acts alone.
	Connected bool `json:"connected"`
	// Instances counts those that it hears, and itself.
	Instances int `json:"instances"`
	// Silent names those that it knows of, but that have stopped reporting or did
	// not answer its last question. They may be dead, or serving on their own.
	Silent []string `json:"silent,omitempty"`
	// Problem says what keeps it from taking part in full, if anything does.
	Problem string `json:"problem,omitempty"`
	// Dropped counts the malformed and oversized messages since the start.
	Dropped uint64 `json:"dropped"`
}

// Instance is one member of a fleet.
type Instance struct {
	// Name is unique in the fleet.
	Name string `json:"name"`
	// Silent marks an instance that is known but did not answer. Its Breakers
	// are then the last that it sent, if any.
	Silent   bool      `json:"silent"`
	Breakers []Summary `json:"breakers"`
}
