// Package circuit is the breaker's state machine and its trip rules. It is
// pure: time and chance come in as arguments, and it starts nothing.
package circuit

import "fmt"

// State is the position of a circuit.
type State uint8

// The states. Package panel has the same numbers for them.
const (
	Closed State = iota
	Open
	HalfOpen
)

// String returns "closed", "open" or "half-open".
func (s State) String() string {
	switch s {
	case Closed:
		return "closed"
	case Open:
		return "open"
	case HalfOpen:
		return "half-open"
	}
	return fmt.Sprintf("State(%d)", uint8(s))
}

// Parse is the reverse of String.
func (s *State) Parse(text string) error {
	for state := Closed; state <= HalfOpen; state++ {
		if state.String() == text {
			*s = state
			return nil
		}
	}
	return fmt.Errorf("unknown breaker state %q", text)
}

// Cause says why a circuit moved. It is empty when it did not.
type Cause string

// The causes.
const (
	CauseMaxFailures    Cause = "max-failures"
	CauseFailureRate    Cause = "failure-rate"
	CauseSlowCallRate   Cause = "slow-call-rate"
	CauseResetTimeout   Cause = "reset-timeout"
	CauseProbeSucceeded Cause = "probe-succeeded"
	CauseProbeFailed    Cause = "probe-failed"
	CauseProbeTimeout   Cause = "probe-timeout"
	CauseTrip           Cause = "trip"
	CauseReset          Cause = "reset"
	CauseForceOpen      Cause = "force-open"
	CauseForceClosed    Cause = "force-closed"
	CauseRelease        Cause = "release"
	CauseLimit          Cause = "limit"
	CauseLimitLifted    Cause = "limit-lifted"
	CauseReload         Cause = "reload"
	CauseDisconnected   Cause = "disconnected"
	CauseConnected      Cause = "connected"
	CauseFleet          Cause = "fleet"
)
