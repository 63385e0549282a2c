package admin

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Fleet connects a handler to the other instances of a service. Package fleet
// implements it. Its methods are called concurrently.
type Fleet interface {
	// Control applies an action to a breaker on every instance. It applies it to
	// this one before it returns, even when it fails: an error means that the
	// others may not have it. It returns when ctx ends at the latest.
	Control(ctx context.Context, id string, action Action) error

	// View asks every instance for its breakers, and waits briefly for the
	// answers. This instance is among them. The handler calls it about once a
	// second while someone is watching, and at no other time.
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

// Summary is what an instance tells the fleet about one breaker. It is made to
// be sent as JSON, and holds no error text and no reading of a clock.
type Summary struct {
	// ID is valid UTF-8: an id that is not is written as a quoted Go string.
	ID    string      `json:"id"`
	State panel.State `json:"state"`
	// Force is empty when there is none.
	Force panel.Force `json:"force,omitempty"`
	// Cause is what led to State. It is empty before the first transition.
	Cause panel.Cause `json:"cause,omitempty"`
	// AgeMillis is how long State has lasted.
	AgeMillis int64 `json:"ageMillis"`
	// ProbeInMillis is how long until an open circuit turns half-open.
	ProbeInMillis int64 `json:"probeInMillis,omitempty"`
	// Totals are since the start, and Rolling covers the breaker's window.
	Totals   Counts `json:"totals"`
	Rolling  Counts `json:"rolling,omitzero"`
	InFlight int    `json:"inFlight,omitempty"`
	// Throughput is a one-minute average of calls a second.
	Throughput   float64 `json:"throughput,omitempty"`
	MedianMicros int64   `json:"medianMicros,omitempty"`
	P99Micros    int64   `json:"p99Micros,omitempty"`
}

// Counts are [panel.Totals] with their names in JSON.
type Counts struct {
	Successes uint64 `json:"successes"`
	Failures  uint64 `json:"failures"`
	Timeouts  uint64 `json:"timeouts"`
	Ignored   uint64 `json:"ignored"`
	Rejected  uint64 `json:"rejected"`
	Shed      uint64 `json:"shed"`
}

// Summaries describes a panel's enabled breakers, for a [Fleet] to send.
func Summaries(p *panel.Panel) []Summary {
	statuses := p.Statuses()
	all := make([]Summary, 0, len(statuses))
	for i := range statuses {
		if s := &statuses[i]; s.Settings.Enabled {
			all = append(all, summarise(s))
		}
	}
	return all
}

func summarise(s *panel.Status) Summary {
	summary := Summary{
		ID: idtext.Encode(s.ID), State: s.State, Force: forceOf(s), Cause: entered(s).Cause,
		AgeMillis: s.Time.Sub(s.Since).Milliseconds(),
		Totals:    Counts(s.Totals), Rolling: Counts(s.Rolling), InFlight: s.InFlight,
		Throughput:   s.Throughput,
		MedianMicros: s.Latency.P50.Microseconds(), P99Micros: s.Latency.P99.Microseconds(),
	}
	if !s.NextProbe.IsZero() {
		summary.ProbeInMillis = max(s.NextProbe.Sub(s.Time), time.Millisecond).Milliseconds()
	}
	return summary
}

func forceOf(s *panel.Status) panel.Force {
	if s.Force == panel.ForceNone {
		return ""
	}
	return s.Force
}

// entered returns the transition into the present state, or a zero Event.
func entered(s *panel.Status) panel.Event {
	for i := len(s.History) - 1; i >= 0; i-- {
		if e := &s.History[i]; e.From != e.To {
			return *e
		}
	}
	return panel.Event{}
}
