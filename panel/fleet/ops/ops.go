// Package ops defines what an operator does to a fleet and sees of it. Package
// fleet produces these values and package admin serves them, and neither links
// the other.
package ops

import (
	"errors"

	"github.com/breakerpanel/breakerpanel/panel"
)

// ErrNotSent marks an order to one instance that is known not to have reached it.
var ErrNotSent = errors.New("the order was not sent")

// HealthSilent is the health of a breaker that only silent instances have.
const HealthSilent panel.Health = "silent"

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

// FleetStatus is how one instance stands with its fleet. It is shown without
// the token, so it must hold no secret and no address.
type FleetStatus struct {
	// Name is the fleet's name, and Instance this instance's name in it.
	Name     string `json:"name"`
	Instance string `json:"instance"`
	// Key is that of this instance in the view.
	Key string `json:"key,omitempty"`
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
	// Key is drawn afresh by each process.
	Key string `json:"key,omitempty"`
	// ReloadRefused is set while its latest settings are not in force.
	ReloadRefused bool `json:"reloadRefused,omitempty"`
	// Silent marks an instance that is known but did not answer. Its Breakers
	// are then the last that it sent, if any.
	Silent   bool      `json:"silent"`
	Breakers []Summary `json:"breakers"`
}

// Summary is what an instance tells the fleet about one breaker. It is made to
// be sent as JSON, and holds no error text and no reading of a clock.
type Summary struct {
	// ID is valid UTF-8: an id that is not is written as a quoted Go string.
	ID    string      `json:"id"`
	State panel.State `json:"state"`
	// Health has lasted for HealthMillis. Instances of the first release send none of these three.
	Health       panel.Health `json:"health,omitempty"`
	HealthReason string       `json:"healthReason,omitempty"`
	HealthMillis int64        `json:"healthMillis,omitempty"`
	// Rank is 1 for the most harmful breaker of a list, and BackendOf the id of the
	// dependency that a balancer's backend belongs to. The admin handler sets both.
	Rank      int    `json:"rank,omitempty"`
	BackendOf string `json:"backendOf,omitempty"`
	// Force is empty when there is none. It was set ForcedMillis ago.
	Force        panel.Force `json:"force,omitempty"`
	ForcedByHand bool        `json:"forcedByHand,omitempty"`
	ForcedMillis int64       `json:"forcedMillis,omitempty"`
	// Cause is what led to State. It is empty before the first transition.
	Cause panel.Cause `json:"cause,omitempty"`
	// AgeMillis is how long State has lasted.
	AgeMillis int64 `json:"ageMillis"`
	// RecoveredMillis is how long ago a closed circuit last closed, had its adaptive limit
	// lifted or came out of an incident. It is 0 if none of these has happened.
	RecoveredMillis int64 `json:"recoveredMillis,omitempty"`
	// Reason says in words why the breaker is not closed, is forced or is limited.
	Reason string `json:"reason,omitempty"`
	// OutageMillis is how long ago the circuit was last closed: failed probes do
	// not restart it. With OutageLonger it is a lower bound.
	OutageMillis int64 `json:"outageMillis,omitempty"`
	OutageLonger bool  `json:"outageLonger,omitempty"`
	// ProbeInMillis is how long until an open circuit lets a probe in. After that
	// time ProbeDue is set instead, for as long as no call comes to probe with.
	ProbeInMillis int64 `json:"probeInMillis,omitempty"`
	ProbeDue      bool  `json:"probeDue,omitempty"`
	// Totals are since the start, and Rolling covers the breaker's window. Recent is as in [panel.Status].
	Totals   Counts `json:"totals"`
	Rolling  Counts `json:"rolling,omitzero"`
	Recent   Counts `json:"recent,omitzero"`
	InFlight int    `json:"inFlight,omitempty"`
	// Throughput and FailedThroughput are one-minute averages of calls a second.
	Throughput       float64 `json:"throughput,omitempty"`
	FailedThroughput float64 `json:"failedThroughput,omitempty"`
	MedianMicros     int64   `json:"medianMicros,omitempty"`
	P99Micros        int64   `json:"p99Micros,omitempty"`
}

// Counts are calls by outcome, as in [panel.Totals].
type Counts struct {
	Successes uint64 `json:"successes"`
	Failures  uint64 `json:"failures"`
	Timeouts  uint64 `json:"timeouts"`
	Ignored   uint64 `json:"ignored"`
	Rejected  uint64 `json:"rejected"`
	Shed      uint64 `json:"shed"`
}

// Add adds the counts of other.
func (c *Counts) Add(other Counts) { (*panel.Totals)(c).Add(panel.Totals(other)) }
