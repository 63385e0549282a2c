package admin

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// lastHour is a panel.Timeline. Its lists are never null.
type lastHour struct {
	Timeline     []point       `json:"timeline"`
	Marks        []mark        `json:"marks"`
	RecentErrors []recentError `json:"recentErrors"`
	Incidents    []incident    `json:"incidents"`
}

type point struct {
	Time           time.Time                 `json:"time"`
	Seconds        float64                   `json:"seconds"`
	State          panel.State               `json:"state"`
	Calls          ops.Counts                `json:"calls"`
	Activity       activity                  `json:"activity,omitzero"`
	ShedBy         map[string]uint64         `json:"shedBy,omitempty"`
	ShedByPriority map[panel.Priority]uint64 `json:"shedByPriority,omitempty"`
	MedianMicros   int64                     `json:"medianMicros,omitempty"`
	P99Micros      int64                     `json:"p99Micros,omitempty"`
	Limit          int                       `json:"limit,omitempty"`
	InFlight       int                       `json:"inFlight,omitempty"`
	Queued         int                       `json:"queued,omitempty"`
}

type mark struct {
	Time  time.Time   `json:"time"`
	From  panel.State `json:"from"`
	To    panel.State `json:"to"`
	Cause panel.Cause `json:"cause"`
}

type recentError struct {
	Error string    `json:"error,omitempty"`
	Count uint64    `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

type incident struct {
	Start      time.Time   `json:"start"`
	End        time.Time   `json:"end,omitzero"`
	Cause      panel.Cause `json:"cause"`
	Reason     string      `json:"reason"`
	FirstError string      `json:"firstError,omitempty"`
	Trips      int         `json:"trips"`
	Lost       uint64      `json:"lost"`
}

// lastHourOf leaves out the points that had ended by since.
func lastHourOf(t panel.Timeline, since time.Time, trusted bool) *lastHour {
	errorText := func(text string) string {
		if trusted {
			return text
		}
		return ""
	}
	h := &lastHour{[]point{}, []mark{}, []recentError{}, []incident{}}
	for i := range t.Points {
		if p := &t.Points[i]; p.Start.Add(p.Length).After(since) {
			h.Timeline = append(h.Timeline, point{
				Time: p.Start.UTC(), Seconds: p.Length.Seconds(), State: p.State,
				Calls: ops.Counts(p.Calls), Activity: activity(p.Activity), ShedBy: p.ShedBy, ShedByPriority: p.ShedByPriority,
				MedianMicros: describe.MicrosUp(p.Median), P99Micros: describe.MicrosUp(p.P99),
				Limit: p.Limit, InFlight: p.PeakInFlight, Queued: p.PeakQueued,
			})
		}
	}
	for _, m := range t.Marks {
		h.Marks = append(h.Marks, mark{m.Time.UTC(), m.From, m.To, m.Cause})
	}
	for _, e := range t.Errors {
		h.RecentErrors = append(h.RecentErrors, recentError{errorText(e.Text), e.Count, e.First.UTC(), e.Last.UTC()})
	}
	for _, i := range t.Incidents {
		h.Incidents = append(h.Incidents, incident{i.Start.UTC(), i.End.UTC(), i.Cause, i.Reason, errorText(i.FirstError), i.Trips, i.Lost})
	}
	return h
}
