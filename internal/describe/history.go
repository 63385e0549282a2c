package describe

import (
	"fmt"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

var causeInWords = map[panel.Cause]string{
	panel.CauseResetTimeout:   "the wait is over",
	panel.CauseProbeSucceeded: "a probe succeeded",
	panel.CauseProbeFailed:    "a probe failed",
	panel.CauseProbeTimeout:   "a probe did not answer",
	panel.CauseTrip:           "tripped by hand",
	panel.CauseReset:          "reset by hand",
	panel.CauseForceOpen:      "forced open",
	panel.CauseForceClosed:    "forced closed",
	panel.CauseRelease:        "force released",
	panel.CauseFleet:          "open on a quorum of other instances",
}

// Evidence puts an event's cause in words that hold no error text.
func Evidence(e *panel.Event) string {
	switch w := e.Window; {
	case e.Cause == panel.CauseMaxFailures && e.Streak > 1:
		return fmt.Sprint(e.Streak, " failures in a row")
	case e.Cause == panel.CauseMaxFailures:
		return "max-failures reached"
	case e.Cause == panel.CauseFailureRate:
		return fmt.Sprint(w.Failures, " of ", w.Calls, " calls failed")
	case e.Cause == panel.CauseSlowCallRate:
		return fmt.Sprint(w.Slow, " of ", w.Calls+w.SlowCancelled, " calls were slow")
	}
	if words, ok := causeInWords[e.Cause]; ok {
		return words
	}
	return string(e.Cause)
}

// Reason says why a circuit is forced or not closed.
func Reason(s *panel.Status) string {
	if force := forceOf(s); force == panel.ForceOpen || force != "" && s.State == panel.Closed {
		if s.ForcedByHand {
			return "forced " + string(force) + " by hand"
		}
		return "forced " + string(force) + " by its settings"
	}
	events := outage(s)
	var began, since string
	for i := range events {
		switch e := &events[i]; {
		case e.From == panel.Closed && e.Cause != panel.CauseForceOpen:
			began = Evidence(e)
		case e.Cause == panel.CauseProbeFailed, e.Cause == panel.CauseProbeTimeout, e.Cause == panel.CauseTrip:
			since = Evidence(e)
		}
	}
	if began != "" && since != "" && began != since {
		return began + ", then " + since
	}
	return max(began, since)
}

// outage returns what the history holds since the circuit was last closed.
func outage(s *panel.Status) []panel.Event {
	i := len(s.History)
	for i > 0 && s.History[i-1].To != panel.Closed {
		i--
	}
	return s.History[i:]
}

// OutageStart is when a circuit that is not closed last was. If the history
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

// entered returns the transition into the present state, or a zero Event.
func entered(s *panel.Status) panel.Event {
	for i := len(s.History) - 1; i >= 0; i-- {
		if e := &s.History[i]; e.From != e.To {
			return *e
		}
	}
	return panel.Event{}
}
