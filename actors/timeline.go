package actors

import (
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

func (a *breakerActor) millis(reading time.Duration) timeline.Millis {
	return timeline.At(a.ref.Clock.Time(reading))
}

// log returns the timeline, to add to.
func (a *breakerActor) log() *timeline.Log {
	if a.lastHour == nil {
		a.lastHour = new(timeline.Log)
		a.system.sweeper.schedule()
	}
	return a.lastHour
}

// remember adds to the timeline what has been counted and sampled since the time at.
func (a *breakerActor) remember(at time.Duration, growth *metrics.Counts, samples []metrics.Sample) {
	failures := a.ref.Errors.Drain(a.millis(a.now))
	if *growth == (metrics.Counts{}) && len(samples) == 0 && failures == nil {
		return
	}
	r := timeline.Reading{
		Counts: growth, Samples: samples, Errors: failures, State: a.state,
		Limit: max(a.tuning.Limit, a.policy.MaxConcurrentCalls, 0), InFlight: a.stats.counts.InFlight(), Queued: int(a.ref.Queued.Load()),
	}
	if growth[outcome.Shed] > 0 {
		r.Sheds = a.newSheds()
	}
	a.log().Add(a.millis(at), r)
}

// newSheds returns the calls that have been shed since it was last called.
func (a *breakerActor) newSheds() timeline.Sheds {
	if a.sheds == nil {
		a.sheds = new(timeline.Sheds)
	}
	var all timeline.Sheds
	a.ref.Sheds.Each(func(r limit.Reason, p limit.Priority, calls uint64) {
		all.ByReason[r] += calls
		*all.ByPriority.At(p) += calls
	})
	growth := all.Since(a.sheds)
	*a.sheds = all
	return growth
}

func (a *breakerActor) mark(t gate.Transition) {
	var evidence uint64
	switch t.Cause {
	case circuit.CauseMaxFailures:
		evidence = t.Streak
	case circuit.CauseFailureRate:
		evidence = t.Window.Failures
	}
	m := timeline.Mark{At: a.millis(a.now), Cause: t.Cause, From: t.From, To: t.To}
	a.log().Mark(m, t.Cause.InWords(t.Streak, t.Timeouts, t.Window, t.Reason), evidence)
}

// markReload leaves an idle breaker with nothing to keep.
func (a *breakerActor) markReload() {
	if a.lastHour != nil {
		a.mark(gate.Transition{Cause: circuit.CauseReload, From: a.state, To: a.state})
	}
}

// errorOfTrip finds an error for a trip by rate, which a success or a tick can bring about.
func (a *breakerActor) errorOfTrip(cause circuit.Cause, err error) error {
	if err == nil && cause == circuit.CauseFailureRate && a.lastHour != nil {
		if text := a.lastHour.LatestError(); text != "" {
			return errors.New(text)
		}
	}
	return err
}

// restTimeline packs the timeline of an actor that is asleep.
func (a *breakerActor) restTimeline() {
	if a.tickAt == 0 && a.lastHour != nil {
		a.lastHour.Rest()
	}
}

func (a *breakerActor) readTimeline() timeline.Hour {
	log := a.lastHour
	if log == nil {
		log = new(timeline.Log)
	}
	hour := log.Read(a.millis(a.stats.born), a.millis(a.now), a.state)
	for i := 0; !a.policy.Latency && i < len(hour.Points); i++ {
		hour.Points[i].MedianMicros, hour.Points[i].P99Micros = 0, 0
	}
	return hour
}

func (a *breakerActor) lastIncidentEnd() time.Time {
	if a.lastHour != nil {
		if end := a.lastHour.LastIncidentEnd(); end != 0 {
			return time.Now().Add(-(a.millis(a.now) - end).Duration())
		}
	}
	return time.Time{}
}

func (a *breakerActor) sweepTimeline() {
	switch {
	case a.lastHour == nil:
	case a.lastHour.Forget(a.millis(a.now)):
		a.lastHour = nil
	default:
		a.system.sweeper.schedule()
	}
}
