package ctl

import (
	"fmt"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// health is what a breaker is judged by, in the same way as on the dashboard.
type health struct {
	state, force string
	recent       panel.Totals
}

func (h health) rejects() bool { return h.state != "closed" && h.force != "closed" }

// failing reports whether calls pass, and a tenth or more of the recent ones went wrong.
func (h health) failing() (wrong, all uint64, is bool) {
	wrong = h.recent.Failed() - h.recent.Rejected // Earlier rejections say nothing of the dependency.
	all = wrong + h.recent.Successes
	return wrong, all, !h.rejects() && wrong > 0 && wrong*10 >= all
}

func (h health) rank() int {
	switch _, _, failing := h.failing(); {
	case h.rejects() && h.state == "open":
		return 0
	case h.rejects():
		return 1
	case failing:
		return 2
	case h.force == "closed":
		return 3
	}
	return 4
}

func byTrouble(a, b health) int { return a.rank() - b.rank() }

func (h health) why(reason string, probeIn time.Duration) string {
	if wrong, all, failing := h.failing(); failing {
		reason += fmt.Sprintf("; %d of the last %d calls failed", wrong, all)
	}
	if probeIn > 0 {
		reason += "; probe in " + seconds(probeIn+time.Second-1)
	}
	return strings.TrimPrefix(reason, "; ")
}
