package admin

import (
	"fmt"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// transition is an entry of a breaker's history. From and To are the same for
// an act of control that left the state as it was.
type transition struct {
	Time   time.Time   `json:"time"`
	From   panel.State `json:"from"`
	To     panel.State `json:"to"`
	Cause  panel.Cause `json:"cause"`
	Reason string      `json:"reason"`
	Error  string      `json:"error,omitempty"`
}

func transitions(history []panel.Event, trusted bool) []transition {
	all := make([]transition, len(history))
	for i := range history {
		e := &history[i]
		all[i] = transition{Time: e.Time.UTC(), From: e.From, To: e.To, Cause: e.Cause, Reason: evidence(e)}
		if trusted {
			all[i].Error = errorText(e.Err)
		}
	}
	return all
}

// errorText goes through fmt, which survives an Error method that panics.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.500v", err)
}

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

// evidence puts an event's cause in words that hold no error text.
func evidence(e *panel.Event) string {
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

// reason says why a circuit is forced or not closed.
func reason(s *panel.Status) string {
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
			began = evidence(e)
		case e.Cause == panel.CauseProbeFailed, e.Cause == panel.CauseProbeTimeout, e.Cause == panel.CauseTrip:
			since = evidence(e)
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

// outageStart is when a circuit that is not closed last was. If the history
// does not reach back so far, it is the earliest time known.
func outageStart(s *panel.Status) (began time.Time, exact bool) {
	events := outage(s)
	if len(events) == 0 || s.Since.Before(events[0].Time) {
		return s.Since, s.Transitions[panel.HalfOpen] == 0
	}
	return events[0].Time, events[0].From == panel.Closed
}

// outageError is the latest error that opened the circuit or kept it open.
func outageError(s *panel.Status) (err error) {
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
