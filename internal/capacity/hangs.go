package capacity

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// hangs tells calls that hang whatever the load from calls that time out in a queue.
// A queue delays every call. So if a call succeeds quickly while an earlier one waits
// in vain, the earlier one was in no queue, and a limit would only shed the quick calls.
type hangs struct {
	// began and took are those of the latest success.
	began, took time.Duration
	// until is how long timeouts are taken for hangs. It spans the gaps between rare successes.
	until time.Duration
}

// add reports whether the call is one that hung.
func (h *hangs) add(s metrics.Sample) bool {
	const quicker, remembered = 10, 5
	switch {
	case s.Outcome == outcome.Success:
		h.began, h.took = s.End-s.Took, s.Took
	case isMiss(s):
		if h.began > s.End-s.Took && quicker*h.took < s.Took {
			h.until = s.End + remembered*s.Took
		}
		return s.End < h.until
	}
	return false
}
