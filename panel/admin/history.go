package admin

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/redact"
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
		all[i] = transition{Time: e.Time.UTC(), From: e.From, To: e.To, Cause: e.Cause, Reason: describe.Evidence(e)}
		if trusted {
			all[i].Error = redact.Brief(e.Err)
		}
	}
	return all
}
