package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// fewestVotes keeps one sick instance from cutting off the others.
const fewestVotes = 2

// localState is what this instance knows of a breaker when it weighs the others' votes.
type localState struct {
	// quorum is a percentage, or 0 if the breaker cannot borrow a trip now.
	quorum float64
	// used is whether it has had calls. An act of control also makes a breaker, but does not use it.
	used      bool
	recovered time.Time
}

func localStateOf(s *panel.Status) localState {
	own := localState{used: s.Totals.Calls() > 0 || s.InFlight > 0, recovered: lastRecovery(s)}
	if s.State == panel.Closed && s.Settings.Enabled {
		own.quorum = s.Settings.FleetQuorum
	}
	return own
}

// reachesQuorum reports whether the votes open the breaker, in a fleet of the given size.
//
// An instance counts as a user until it says that it is none, and the fleet is
// as large as anyone sees it. So a late or lost report never makes a trip likelier.
func (p poll) reachesQuorum(own localState, size int) bool {
	users := max(size, p.members) - p.unused
	if !own.used {
		users--
	}
	votes := 0
	for _, began := range p.began {
		if began.After(own.recovered) {
			votes++
		}
	}
	// In whole millionths, so that no rounding slips under the quorum.
	return own.quorum > 0 && votes >= fewestVotes && float64(votes)*1e6 >= math.Round(own.quorum*1e4)*float64(users)
}

// needsUnusedBallot reports whether the others must be told not to count this instance.
func (p poll) needsUnusedBallot(own localState) bool { return !own.used && len(p.began) >= fewestVotes }

// lastRecovery is when a good probe or an operator last outdated all votes.
func lastRecovery(s *panel.Status) time.Time {
	for _, e := range slices.Backward(s.History) {
		if e.Cause == panel.CauseProbeSucceeded || e.Cause == panel.CauseReset || e.Cause == panel.CauseConnected {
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

// longestUnprobed is how long an open breaker votes while no call comes to probe it.
const longestUnprobed = 15 * time.Second

// votes reports whether the breaker is open on its own evidence now. One that
// waits for a probe does not: without traffic it would vote for ever.
func votes(s *panel.Status) bool {
	if s.State != panel.Open || s.Force != panel.ForceNone || !s.Settings.Enabled || s.Time.Sub(s.NextProbe) > longestUnprobed {
		return false
	}
	for _, e := range slices.Backward(s.History) {
		if e.From != e.To || e.Cause == panel.CauseProbeFailed {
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
