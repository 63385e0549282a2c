package gate

import (
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/health"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

// Message is one of the types below. Those that carry an answer back in their
// own fields are sent as pointers.
type Message any

// Request is the envelope of every message.
type Request struct {
	Message  Message
	Answered chan struct{} // nil if nobody waits
	Applied  bool
}

// IgnoreDeadLetterLogging keeps protoactor from starting a goroutine for a
// message that raced with a stop.
func (*Request) IgnoreDeadLetterLogging() {}

// Messages from calls.
type (
	// Wake ends the actor's sleep. Like every message, it has the counters drained.
	Wake struct{}
	// Check comes from a call that used up an allowance.
	Check struct {
		Generation *Generation
		Streak     uint64 // which a success may have cleared since
		Err        error
		Took       time.Duration // 0 if it was not timed
		// Overloaded is set if the call was answered with a hint of overload.
		Overloaded bool
	}
	// StartProbe asks for an ID, which stays 0 if no probe is wanted.
	StartProbe struct {
		Timeout time.Duration
		ID      circuit.ProbeID
	}
	// EndProbe gives a probe's result.
	EndProbe struct {
		ID       circuit.ProbeID
		Evidence outcome.Evidence
		// Ignored says that it was not a test of the dependency, so another may follow at once.
		Ignored bool
		Slow    bool
		Err     error
		Took    time.Duration
	}
	// MissedDeadline asks whether the dependency is to blame for a call that had
	// less than its whole timeout, or that its caller cancelled.
	MissedDeadline struct {
		Had              time.Duration
		Cancelled, Blame bool
	}
	// TimeNeeded asks for the least time with which a call is worth starting.
	TimeNeeded struct{ Time time.Duration }
	// SpendRetry asks whether the retry budget has room for one more.
	SpendRetry struct{ Granted bool }
	// SpendHedge asks whether a slow call may have a second attempt.
	SpendHedge struct{ Granted bool }
	// Batch notes a collapser's batch, which served Requests.
	Batch struct{ Size, Requests int }
)

// Messages from the panel.
type (
	// Trip opens the circuit, unless it is open.
	Trip struct{ Cause circuit.Cause }
	// Borrow opens a closed circuit on the evidence of other instances.
	Borrow struct{}
	// Reset closes the circuit and forgets its evidence.
	Reset struct{ Cause circuit.Cause }
	// Record counts a success or a failure that was reported without a call.
	Record struct{ Outcome outcome.Outcome }
	// Force sets or lifts the force that beats the policy's.
	Force struct{ To conf.Force }
	// Reconfigure replaces the policy.
	Reconfigure struct{ Policy *Policy }
	// ReadTimeline asks for a copy of the last hour.
	ReadTimeline struct{ timeline.Hour }
	// Retire stops the actor unless it is busy or forced.
	Retire struct{ Retired bool }
	// Stop stops the actor. Running calls can still be counted.
	Stop struct{}
	// Snapshot asks for the breaker's state and statistics. Package panel turns it
	// into a Status, whose fields of the same names say what these mean.
	Snapshot struct {
		Gate                         *Gate
		Limit                        int
		Reason                       string
		Since, NextProbe             time.Time
		Health                       health.Health
		HealthSince, ForcedSince     time.Time
		IncidentEnd                  time.Time
		ForcedByHand                 bool
		Counts, Rolling, Recent      metrics.Counts
		Window                       circuit.Health
		Streak                       uint64
		PeakInFlight                 int
		Throughput, FailedThroughput float64
		Latency                      metrics.Distribution[time.Duration]
		LatencyTotal                 metrics.Cumulative
		BatchSizes                   metrics.Distribution[int]
		Transitions                  [3]uint64
		History                      []Transition
	}
)

// Transition is what package panel turns into an Event.
type Transition struct {
	From, To circuit.State
	Time     time.Time
	Cause    circuit.Cause
	Err      error
	Streak   uint64
	Timeouts uint64
	Window   circuit.Health
	Counts   metrics.Counts
	Limit    int
	Reason   string
}
