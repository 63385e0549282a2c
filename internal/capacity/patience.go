package capacity

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// patience learns how long callers wait before they cancel. A server's clients, and
// so the calls that it makes for them, have timeouts that no deadline shows.
type patience struct {
	// seconds is 0 while it is not known.
	seconds float64

	successes, cancels int
	longestCancelled   time.Duration
}

func (p *patience) add(s metrics.Sample) {
	switch s.Outcome {
	case outcome.Success:
		p.successes++
	case outcome.Cancelled, outcome.Unanswered:
		p.cancels, p.longestCancelled = p.cancels+1, max(p.longestCancelled, s.Took)
	}
}

// update takes the time of the cancels as the callers' patience if a third of them leave.
func (p *patience) update(queueWait time.Duration, usual float64) {
	if p.successes+p.cancels < 2*leastAnswers {
		return
	}
	next := patience{seconds: p.seconds}
	// Callers that leave sooner have reasons of their own, as those that hedge do.
	if waited := (queueWait + p.longestCancelled).Seconds(); 2*p.cancels >= p.successes && waited > 3*usual {
		next.seconds = waited
	}
	*p = next
}
