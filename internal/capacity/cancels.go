package capacity

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// cancelTimeout learns how long callers wait before they cancel. A server's clients, and
// so the calls that it makes for them, have timeouts that no deadline shows.
type cancelTimeout struct {
	// seconds is 0 while it is not known.
	seconds float64

	successes, cancels int
	// cancelledAfter is the sum of the times that the cancelled calls ran.
	cancelledAfter time.Duration
}

func (p *cancelTimeout) add(s metrics.Sample) {
	switch {
	case s.Outcome == outcome.Success:
		p.successes++
	case isCancel(s) && !reachedDeadline(s):
		p.cancels, p.cancelledAfter = p.cancels+1, p.cancelledAfter+s.Took
	}
}

func isCancel(s metrics.Sample) bool {
	return s.Outcome == outcome.Cancelled || s.Outcome == outcome.Unanswered
}

// isMiss reports whether a call ended because its time ran out or its caller left.
func isMiss(s metrics.Sample) bool { return s.Outcome == outcome.Timeout || isCancel(s) }

// reachedDeadline reports whether a call ran out of a time that was known when it began.
func reachedDeadline(s metrics.Sample) bool {
	return s.Outcome == outcome.Timeout || isCancel(s) && s.Allowed > 0 && s.Took.Seconds() > .95*float64(s.Allowed)
}

// update takes the mean time before a cancel as the callers' timeout, if a third of them cancel.
func (p *cancelTimeout) update(queueWait time.Duration, usual float64) {
	if p.successes+p.cancels < 2*leastAnswers {
		return
	}
	next := cancelTimeout{seconds: p.seconds}
	// Callers that leave sooner have reasons of their own, as those that hedge do.
	if waited := (queueWait + p.cancelledAfter/time.Duration(max(p.cancels, 1))).Seconds(); 2*p.cancels >= p.successes && waited > 3*usual {
		next.seconds = waited
	}
	*p = next
}
