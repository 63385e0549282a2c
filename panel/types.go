package panel

import (
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/health"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// State is the position of a circuit.
type State uint8

// The states.
const (
	Closed   State = iota // calls run
	Open                  // calls are rejected
	HalfOpen              // only probes run
)

// String returns "closed", "open" or "half-open".
func (s State) String() string { return circuit.State(s).String() }

// MarshalText implements encoding.TextMarshaler.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *State) UnmarshalText(text []byte) error { return (*circuit.State)(s).Parse(string(text)) }

// Health is how a breaker's callers fare.
type Health string

// The kinds of health.
const (
	HealthHealthy  = Health(health.Healthy)
	HealthLimited  = Health(health.Limited)  // recent calls were shed, or an adaptive limit is set
	HealthFailing  = Health(health.Failing)  // a tenth of the recent calls that ran failed, and fewer were shed
	HealthHalfOpen = Health(health.HalfOpen) // only probes run
	HealthOpen     = Health(health.Open)     // calls are rejected
)

// Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	// NoOpinion is no outcome. A classifier returns it to leave an error as it would have counted.
	NoOpinion Outcome = iota
	Success           // no error, or one in exception-whitelist
	Failure           // any other error, or a panic
	Timeout           // the time was up
	Ignored           // the caller cancelled, or the error is in ignored-errors
	Rejected          // the circuit did not let it in
	Shed              // a limit did not let it in
)

// Outcomes returns every outcome, from Success to Shed.
func Outcomes() []Outcome { return []Outcome{Success, Failure, Timeout, Ignored, Rejected, Shed} }

// String returns the outcome's name in lower case.
func (o Outcome) String() string { return outcome.Outcome(o).String() }

// Force overrides what the circuit decides.
type Force = conf.Force

// The forces.
const (
	ForceNone   = conf.ForceNone   // leaves it to the configuration
	ForceOpen   = conf.ForceOpen   // rejects every call
	ForceClosed = conf.ForceClosed // shadow mode: the circuit moves, but rejects nothing
)

// Cause says why a transition happened. Its text is the name of a setting or of
// an act of control, such as "max-failures" or "force-open".
type Cause string

// The causes.
const (
	CauseMaxFailures    = Cause(circuit.CauseMaxFailures)
	CauseFailureRate    = Cause(circuit.CauseFailureRate)
	CauseSlowCallRate   = Cause(circuit.CauseSlowCallRate)
	CauseResetTimeout   = Cause(circuit.CauseResetTimeout)
	CauseProbeSucceeded = Cause(circuit.CauseProbeSucceeded)
	CauseProbeFailed    = Cause(circuit.CauseProbeFailed)
	CauseProbeTimeout   = Cause(circuit.CauseProbeTimeout)
	CauseTrip           = Cause(circuit.CauseTrip)
	CauseReset          = Cause(circuit.CauseReset)
	CauseForceOpen      = Cause(circuit.CauseForceOpen)
	CauseForceClosed    = Cause(circuit.CauseForceClosed)
	CauseRelease        = Cause(circuit.CauseRelease)
	CauseFleet          = Cause(circuit.CauseFleet)
	// These two are for the backend of a gRPC balancer, whose circuit follows its connection.
	CauseDisconnected = Cause(circuit.CauseDisconnected)
	CauseConnected    = Cause(circuit.CauseConnected)
	// These two leave the state as it is: an adaptive limit has come, or gone.
	CauseLimit       = Cause(circuit.CauseLimit)
	CauseLimitLifted = Cause(circuit.CauseLimitLifted)
	// CauseReload is only that of a [Mark]: the breaker's settings have changed.
	CauseReload = Cause(circuit.CauseReload)
)
