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
	CauseReload:         "the settings changed",
	CauseDisconnected:   "the backend cannot be connected to",
	CauseConnected:      "the backend is connected again",
	CauseFleet:          "open on a quorum of other instances",
}

// InWords explains a cause by the streak, the timeouts among the failures, the
// window and the limit's reason at its time.
func (c Cause) InWords(streak, timeouts uint64, w Health, limitReason string) string {
	switch {
	case c == CauseMaxFailures && streak > 1 && timeouts >= streak:
		return fmt.Sprint(streak, " timeouts in a row")
	case c == CauseMaxFailures && streak > 1:
		return fmt.Sprint(streak, " failures in a row", ofWhich(timeouts))
	case c == CauseMaxFailures && timeouts > 0:
		return "a timeout"
	case c == CauseMaxFailures:
		return "max-failures reached"
	case c == CauseLimit:
		return limitReason
	case c == CauseFailureRate:
		return fmt.Sprint(w.Failures, " of ", w.Calls, " calls ", Failed(w.Failures, timeouts))
	case c == CauseSlowCallRate:
		return fmt.Sprint(w.Slow, " of ", w.Calls+w.SlowCancelled, " calls were slow")
	}
	if words, ok := causeInWords[c]; ok {
		return words
	}
	return string(c)
}

// Failed is the verb for some failures, which include the timeouts.
func Failed(failures, timeouts uint64) string {
	if timeouts > 0 && timeouts >= failures {
		return "timed out"
	}
	return "failed" + ofWhich(timeouts)
}

func ofWhich(timeouts uint64) string {
	if timeouts == 0 {
		return ""
	}
	return fmt.Sprint(" (", timeouts, " timed out)")
}
