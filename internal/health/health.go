// Package health is the one rule by which a breaker is called healthy or not.
// Actors apply it, and so do readers of services that are too old to say.
package health

import "github.com/breakerpanel/breakerpanel/internal/circuit"

// Health is how a breaker's callers fare.
type Health string

// The kinds of health.
const (
	Healthy  Health = "healthy"
	Limited  Health = "limited"
	Failing  Health = "failing"
	HalfOpen Health = "half-open"
	Open     Health = "open"
)

// Rejects reports whether the circuit turns calls away.
func (h Health) Rejects() bool { return h == Open || h == HalfOpen }

// Facts are what health is judged by.
type Facts struct {
	State        circuit.State
	ForcedClosed bool
	// HasAdaptiveLimit is set while a backlog has made the breaker limit its calls.
	HasAdaptiveLimit bool
	// WasFailing is whether the last verdict was Failing.
	WasFailing bool
	// These count recent calls. Failures include timeouts.
	Successes, Failures, Shed uint64
}

// Judge calls a breaker that lets calls pass failing once a tenth of those that
// ran have failed, unless its limits cost more calls than that. It then stays failing
// down to a twentieth, or chance would end and restart the trouble every few seconds.
func Judge(f Facts) Health {
	oneIn := uint64(10)
	if f.WasFailing {
		oneIn = 20
	}
	switch {
	case f.State == circuit.Open && !f.ForcedClosed:
		return Open
	case f.State == circuit.HalfOpen && !f.ForcedClosed:
		return HalfOpen
	case f.Failures > f.Shed && f.Failures*oneIn >= f.Failures+f.Successes:
		return Failing
	case f.Shed > 0 || f.HasAdaptiveLimit:
		return Limited
	}
	return Healthy
}
