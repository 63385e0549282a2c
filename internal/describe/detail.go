package describe

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Detail describes a breaker that has the given status. It leaves out the points that
// had ended by since and, unless the reader is trusted, error texts and file paths.
func Detail(b *panel.Breaker, s *panel.Status, since time.Time, trusted bool) ops.Detail {
	d := ops.Detail{Time: s.Time.UTC(), Hour: hour(b.Timeline(), since, trusted), Transitions: Transitions(s.History, trusted)}
	for _, e := range b.Explain() {
		d.Settings = append(d.Settings, ops.Setting{Key: e.Key, Value: e.Text, Source: e.Source, Path: shownIf(trusted, e.Path), Note: e.Note})
	}
	return d
}

func shownIf(trusted bool, text string) string {
	if trusted {
		return text
	}
	return ""
}

// Transitions describes events, with their error texts if the reader is trusted.
func Transitions(history []panel.Event, trusted bool) []ops.Transition {
	all := make([]ops.Transition, len(history))
	for i := range history {
		e := &history[i]
		all[i] = ops.Transition{Mark: ops.Mark{Time: e.Time.UTC(), From: e.From, To: e.To, Cause: e.Cause}, Reason: causeInWords(e)}
		if trusted {
			all[i].Error = redact.Brief(e.Err)
		}
	}
	return all
}

func emptyHour() ops.Hour {
	return ops.Hour{Timeline: []ops.Point{}, Marks: []ops.Mark{}, RecentErrors: []ops.RecentError{}, Incidents: []ops.Incident{}}
}

func hour(t panel.Timeline, since time.Time, trusted bool) ops.Hour {
	h := emptyHour()
	for i := range t.Points {
		if p := &t.Points[i]; p.Start.Add(p.Length).After(since) {
			h.Timeline = append(h.Timeline, ops.Point{
				Time: p.Start.UTC(), Seconds: p.Length.Seconds(), State: p.State,
				Calls: ops.Counts(p.Calls), Activity: ops.Activity(p.Activity), ShedBy: p.ShedBy, ShedByPriority: p.ShedByPriority,
				MedianMicros: MicrosUp(p.Median), P99Micros: MicrosUp(p.P99),
				Limit: p.Limit, InFlight: p.PeakInFlight, Queued: p.PeakQueued,
			})
		}
	}
	for _, m := range t.Marks {
		h.Marks = append(h.Marks, ops.Mark{Time: m.Time.UTC(), From: m.From, To: m.To, Cause: m.Cause})
	}
	for _, e := range t.Errors {
		h.RecentErrors = append(h.RecentErrors, ops.RecentError{Error: shownIf(trusted, e.Text), Count: e.Count, First: e.First.UTC(), Last: e.Last.UTC()})
	}
	for _, i := range t.Incidents {
		h.Incidents = append(h.Incidents, ops.Incident{
			Start: i.Start.UTC(), End: i.End.UTC(), Cause: i.Cause, Reason: i.Reason,
			FirstError: shownIf(trusted, i.FirstError), Trips: i.Trips, Lost: i.Lost,
		})
	}
	return h
}
