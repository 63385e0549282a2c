package circuit

import "fmt"

var causeInWords = map[Cause]string{
	CauseResetTimeout:   "the wait is over",
	CauseProbeSucceeded: "a probe succeeded",
	CauseProbeFailed:    "a probe failed",
	CauseProbeTimeout:   "a probe did not answer",
	CauseTrip:           "tripped by hand",
	CauseReset:          "reset by hand",
	CauseForceOpen:      "forced open",
	CauseForceClosed:    "forced closed",
	CauseRelease:        "force released",
	CauseLimitLifted:    "the limit is lifted",
	CauseFleet:          "open on a quorum of other instances",
}

// InWords explains a cause by the streak, the window and the limit's reason at its time.
func (c Cause) InWords(streak uint64, w Health, limitReason string) string {
	switch {
	case c == CauseMaxFailures && streak > 1:
		return fmt.Sprint(streak, " failures in a row")
	case c == CauseMaxFailures:
		return "max-failures reached"
	case c == CauseLimit:
		return limitReason
	case c == CauseFailureRate:
		return fmt.Sprint(w.Failures, " of ", w.Calls, " calls failed")
	case c == CauseSlowCallRate:
		return fmt.Sprint(w.Slow, " of ", w.Calls+w.SlowCancelled, " calls were slow")
	}
	if words, ok := causeInWords[c]; ok {
		return words
	}
	return string(c)
}
