package circuit

import "time"

// LastSuccess tells timeouts that show an outage from those that only show slow calls
// or impatient callers, for max-failures = auto.
type LastSuccess struct {
	at time.Duration
	// patience is about the longest that recent successes could have taken.
	patience time.Duration
}

// Add notes a success that ended at a time, and how long its caller would have waited.
func (l *LastSuccess) Add(at, allowed time.Duration) {
	l.at, l.patience = max(l.at, at), max(allowed, l.patience-l.patience/100)
}

// IsRecent reports whether the dependency may be answering, in spite of a streak of timeouts.
// It answered while they waited, or callers with much more time may still get their answers.
func (l *LastSuccess) IsRecent(s Streak) bool {
	silence := s.Now - l.at
	othersWait := s.Running > 1 && l.patience > 2*s.Took
	return l.at != 0 && (silence < s.Took/4 || othersWait && silence < min(l.patience, silenceToOpen))
}
