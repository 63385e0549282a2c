package describe

import (
	"cmp"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/panel"
)

// causeInWords puts an event's cause in words that hold no error text.
func causeInWords(e *panel.Event) string {
	return circuit.Cause(e.Cause).InWords(e.Streak, e.Timeouts, circuit.Health(e.Window), e.Reason)
}

// reasonOf says why a breaker is forced, not closed or limited.
func reasonOf(s *panel.Status) string {
	reason := circuitReason(s)
	switch {
	case s.Reason == "" || s.State != panel.Closed:
		return reason
	case s.Force == panel.ForceClosed:
		return reason + "; would be " + s.Reason
	}
	return s.Reason
}

func circuitReason(s *panel.Status) string {
	if force := forceOf(s); force == panel.ForceOpen || force != "" && s.State == panel.Closed {
		return forcedWords(force, s.ForcedByHand)
	}
	events := outage(s)
	var began, since string
	for i := range events {
		switch e := &events[i]; {
		case e.From == panel.Closed && e.Cause != panel.CauseForceOpen:
			began = causeInWords(e)
		case e.Cause == panel.CauseProbeFailed, e.Cause == panel.CauseProbeTimeout, e.Cause == panel.CauseTrip, e.Cause == panel.CauseDisconnected:
			since = causeInWords(e)
		}
	}
	if began != "" && since != "" && began != since {
		return began + ", then " + since
	}
	return cmp.Or(began, since)
}

// outage returns what the history holds since the circuit was last closed.
func outage(s *panel.Status) []panel.Event {
	i := len(s.History)
	for i > 0 && s.History[i-1].To != panel.Closed {
		i--
	}
	return s.History[i:]
}

// OutageStart is when a circuit that is not closed was last closed. If the history
// does not reach back so far, it is the earliest time known.
func OutageStart(s *panel.Status) (began time.Time, exact bool) {
	events := outage(s)
	if len(events) == 0 || s.Since.Before(events[0].Time) {
		return s.Since, s.Transitions[panel.HalfOpen] == 0
	}
	return events[0].Time, events[0].From == panel.Closed
}

// OutageError is the latest error that opened the circuit or kept it open.
func OutageError(s *panel.Status) (err error) {
	events := outage(s)
	for i := range events {
		if events[i].Err != nil {
			err = events[i].Err
		}
	}
	return err
}

// lastRecovery is when a closed circuit's latest outage, overload or other incident ended, or zero.
func lastRecovery(s *panel.Status) time.Time {
	last := s.IncidentEnd
	if s.Transitions[panel.Closed] > 0 && s.Since.After(last) {
		last = s.Since
	}
	for i := range s.History {
		if e := &s.History[i]; e.Cause == panel.CauseLimitLifted && e.Time.After(last) {
			last = e.Time
		}
	}
	return last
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
