package limit

import (
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	// ManyAbandoned is how many calls must be running on without their callers
	// before a breaker keeps its calls in flight to mostInFlight.
	ManyAbandoned, mostInFlight = 1000, 10_000
)

var tooManyAbandoned = &Refusal{newReason("abandoned-calls", nil), outcome.Shed, outcome.ErrBulkheadFull}

// InFlightCap bounds the work that callers have walked away from. It has no slots
// of its own, but asks how many of a breaker's calls are in flight.
type InFlightCap func() int

// Admit implements Limiter.
func (inFlight InFlightCap) Admit() (ok, crowded bool) { return inFlight() <= mostInFlight, false }

// Enqueue implements Limiter.
func (InFlightCap) Enqueue(Request) (*Waiter, *Refusal) { return nil, tooManyAbandoned }

// Abandon does nothing.
func (InFlightCap) Abandon(*Waiter) {}

// Overdraw does nothing.
func (InFlightCap) Overdraw() {}

// Release does nothing.
func (InFlightCap) Release() {}

// Load reports no slots.
func (InFlightCap) Load() (running, queued int) { return 0, 0 }

// Configure does nothing.
func (InFlightCap) Configure(*conf.Settings) {}
