package actors

import (
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// tuneLimiters passes the latest samples to the limiter that learns from them, if there is one.
func (a *breakerActor) tuneLimiters(samples []metrics.Sample, recovered bool) {
	o := limit.Observation{
		Now: a.now, Samples: samples, InFlight: a.stats.counts.InFlight(), Queued: a.queuedElsewhere(),
		Recovered: recovered, Asleep: a.tickAt == 0, Shadow: a.force() == conf.ForceClosed,
		WaitedForCPU: int(a.ref.WaitedForCPU.Swap(0)),
	}
	before := a.tuning
	a.tuning = limit.Tuning{}
	for _, l := range a.policy.Limiters {
		if tuner, ok := l.(limit.Tuner); ok {
			a.tuning = tuner.Tune(o)
		}
	}
	if a.tuning.Limit == 0 || recovered {
		a.backlog = nil
	} else if before.Limit == 0 {
		a.backlog = &backlog{at: a.now, calls: o.InFlight, successes: a.stats.counts.Calls(outcome.Success)}
	}
	a.ref.Sampler.WatchAbove(a.tuning.WatchAbove, a.policy.MaxConcurrentCalls == conf.Auto)
	switch {
	case a.tuning.Notable && !before.Notable:
		a.announce(circuit.CauseLimit)
	case before.Notable && !a.tuning.Notable:
		a.announce(circuit.CauseLimitLifted)
	}
}

// backlog is how things stood when the adaptive limit began.
type backlog struct {
	at time.Duration
	// calls were in flight, and successes is the breaker's total.
	calls     int
	successes uint64
}

// endsBacklog reports whether a call that has just timed out was among the last of a backlog
// that the limit has already stopped. The first calls under the limit wait behind it, and count too.
// If the dependency has served under half of that backlog, it is hung or far behind, and a trip helps.
func (a *breakerActor) endsBacklog(took time.Duration) bool {
	if a.backlog == nil {
		return false
	}
	began, served := a.now-took, a.stats.counts.Calls(outcome.Success)-a.backlog.successes
	return began < a.backlog.at+took/2 && 2*served > uint64(a.backlog.calls)
}

// queuedElsewhere counts the calls that wait for other limiters than the one that is tuned.
func (a *breakerActor) queuedElsewhere() (calls int) {
	for _, l := range a.policy.Limiters {
		if _, tuned := l.(limit.Tuner); !tuned {
			_, queued := l.Load()
			calls += queued
		}
	}
	return min(calls, int(a.ref.Queued.Load())) // A pool's queue has calls of other breakers too.
}

// limiters returns those that calls must now pass, or nil.
func (a *breakerActor) limiters() []limit.Limiter {
	inUse := a.policy.Limiters
	if a.policy.MaxConcurrentCalls != conf.Auto {
		return inUse
	}
	if !a.tuning.InUse || a.state != circuit.Closed { // Probes that hang must hold up no others.
		inUse = nil
		for _, l := range a.policy.Limiters {
			if _, tuned := l.(limit.Tuner); !tuned {
				inUse = append(inUse, l)
			}
		}
	}
	if a.ref.Abandoned.Load() >= limit.ManyAbandoned {
		inUse = slices.Concat([]limit.Limiter{limit.InFlightCap(a.ref.InFlight)}, inUse)
	}
	return inUse
}
