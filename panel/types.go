package panel

import (
	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
)

// State is the position of a circuit. It prints as closed, open or half-open.
type State = circuit.State

// The states.
const (
	Closed   = circuit.Closed   // calls run
	Open     = circuit.Open     // calls are rejected
	HalfOpen = circuit.HalfOpen // only probes run
)

// Outcome is how a call ended.
type Outcome = actors.Outcome

// The outcomes.
const (
	Success  = actors.Success  // no error, or one in exception-whitelist
	Failure  = actors.Failure  // any other error, or a panic
	Timeout  = actors.Timeout  // the time was up
	Ignored  = actors.Ignored  // the caller cancelled, or the error is in ignored-errors
	Rejected = actors.Rejected // the circuit did not let it in
	Shed     = actors.Shed     // the bulkhead and its queue were full
)

// Force overrides what the circuit decides.
type Force = conf.Force

// The forces.
const (
	ForceNone   = conf.ForceNone   // leaves it to the configuration
	ForceOpen   = conf.ForceOpen   // rejects every call
	ForceClosed = conf.ForceClosed // shadow mode: the circuit moves, but rejects nothing
)

// Cause says why a transition happened.
type Cause = circuit.Cause

// The causes.
const (
	CauseMaxFailures    = circuit.CauseMaxFailures
	CauseFailureRate    = circuit.CauseFailureRate
	CauseSlowCallRate   = circuit.CauseSlowCallRate
	CauseResetTimeout   = circuit.CauseResetTimeout
	CauseProbeSucceeded = circuit.CauseProbeSucceeded
	CauseProbeFailed    = circuit.CauseProbeFailed
	CauseProbeTimeout   = circuit.CauseProbeTimeout
	CauseTrip           = circuit.CauseTrip
	CauseReset          = circuit.CauseReset
	CauseForceOpen      = circuit.CauseForceOpen
	CauseForceClosed    = circuit.CauseForceClosed
	CauseRelease        = circuit.CauseRelease
	CauseFleet          = circuit.CauseFleet
)

type (
	// Status is a breaker at one moment: state, counts, latency and settings.
	Status = actors.Status
	// Totals count calls by outcome.
	Totals = actors.Totals
	// Activity counts fallbacks, cache hits, retries and batches.
	Activity = actors.Activity
	// Event is a transition, with its time, its cause and the counts.
	Event = actors.Event
)
