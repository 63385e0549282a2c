package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// fewestVotes keeps one sick instance from cutting off the others.
const fewestVotes = 2

// carries reports whether the votes should open a breaker that has status s
// here, in a fleet of the given size.
//
// An instance counts as a user until it says that it is none, and the fleet is
// as large as anyone sees it. So news that is late or lost never eases a trip.
func (p poll) carries(s *panel.Status, size int) bool {
	if s.State != panel.Closed || !s.Settings.Enabled || s.Settings.FleetQuorum == 0 {
		return false
	}
	users := max(size, p.members) - p.unused
	if !used(s) {
		users--
	}
	votes, recovered := 0, lastRecovery(s)
	for _, began := range p.began {
		if began.After(recovered) {
			votes++
		}
	}
	// In whole millionths, so that no rounding slips under the quorum.
	return votes >= fewestVotes && float64(votes)*1e6 >= math.Round(s.Settings.FleetQuorum*1e4)*float64(users)
}

// used is about calls alone: a breaker also comes to exist by an act of control.
func used(s *panel.Status) bool { return s.Totals.Calls() > 0 || s.InFlight > 0 }

// lastRecovery is when a good probe or an operator last outdated all votes.
func lastRecovery(s *panel.Status) time.Time {
	for _, e := range slices.Backward(s.History) {
		if e.Cause == panel.CauseProbeSucceeded || e.Cause == panel.CauseReset {
			return e.Time
		}
	}
	return time.Time{}
}

// evidence returns when the breaker first opened on its own calls since it was
// last closed, or the zero time. known is the previous answer, which stands if
// the history no longer reaches back that far.
//
// A failed probe does not make a vote new. If it did, two instances that stay
// sick would reopen a healthy third for ever.
func evidence(s *panel.Status, known time.Time) (began time.Time) {
	for _, e := range slices.Backward(s.History) {
		switch {
		case e.To == panel.Closed:
			return began
		case isEvidence(e.Cause):
			began = e.Time
		}
	}
	if known.IsZero() {
		return began
	}
	return known
}

// votes reports whether the breaker is open on its own evidence now. A half-open
// one does not vote: without traffic it would stay so, and vote, for ever.
func votes(s *panel.Status) bool {
	if s.State != panel.Open || s.Force != panel.ForceNone || !s.Settings.Enabled {
		return false
	}
	for _, e := range slices.Backward(s.History) {
		if e.From != e.To {
			return isEvidence(e.Cause)
		}
	}
	return false
}

func isEvidence(c panel.Cause) bool {
	switch c {
	case panel.CauseMaxFailures, panel.CauseFailureRate, panel.CauseSlowCallRate, panel.CauseProbeFailed, panel.CauseProbeTimeout:
		return true
	}
	return false
}
