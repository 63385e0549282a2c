package describe

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// sameMoment is how far apart two instances may obey one order, or their clocks be.
	sameMoment = 2 * time.Second
	// The lists of a large fleet are cut to these lengths.
	maxMarks, maxErrors, maxTransitions = 200, 32, 32
)

// Merge joins the details of several instances, given by name, as of now. The
// settings are left out, since they may differ. It changes the details' lists.
func Merge(byInstance map[string]ops.Detail, now time.Time) ops.Detail {
	all := ops.Detail{Time: now.UTC(), Hour: emptyHour(), Transitions: []ops.Transition{}}
	for _, name := range slices.Sorted(maps.Keys(byInstance)) {
		d := byInstance[name]
		for i := range d.RecentErrors {
			d.RecentErrors[i].Instance = name
		}
		for i := range d.Transitions {
			d.Transitions[i].Instance = name
		}
		all.Timeline, all.Marks = append(all.Timeline, d.Timeline...), append(all.Marks, d.Marks...)
		all.RecentErrors, all.Incidents = append(all.RecentErrors, d.RecentErrors...), append(all.Incidents, d.Incidents...)
		all.Transitions = append(all.Transitions, d.Transitions...)
	}
	all.Timeline, all.Marks, all.Incidents = mergePoints(all.Timeline, now), mergeMarks(all.Marks), mergeIncidents(all.Incidents)
	slices.SortStableFunc(all.RecentErrors, func(a, b ops.RecentError) int { return cmp.Compare(a.Count, b.Count) })
	all.RecentErrors = last(all.RecentErrors, maxErrors)
	slices.Reverse(all.RecentErrors)
	slices.SortStableFunc(all.Transitions, func(a, b ops.Transition) int { return a.Time.Compare(b.Time) })
	all.Transitions = last(all.Transitions, maxTransitions)
	return all
}

func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// SetClock moves the times of another instance's detail, which has just arrived, to this one's clock.
func SetClock(d *ops.Detail, now time.Time) {
	skew := now.Sub(d.Time).Round(time.Second)
	if skew.Abs() <= sameMoment {
		return
	}
	move := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(skew)
			}
		}
	}
	move(&d.Time)
	for i := range d.Timeline {
		move(&d.Timeline[i].Time)
	}
	for i := range d.Marks {
		move(&d.Marks[i].Time)
	}
	for i := range d.RecentErrors {
		move(&d.RecentErrors[i].First, &d.RecentErrors[i].Last)
	}
	for i := range d.Incidents {
		move(&d.Incidents[i].Start, &d.Incidents[i].End)
	}
	for i := range d.Transitions {
		move(&d.Transitions[i].Time)
	}
}

// mergeMarks keeps one mark of what happened on several instances at once.
func mergeMarks(marks []ops.Mark) []ops.Mark {
	slices.SortStableFunc(marks, func(a, b ops.Mark) int { return a.Time.Compare(b.Time) })
	lastSeen := map[ops.Mark]time.Time{} // by the mark without its time
	marks = slices.DeleteFunc(marks, func(m ops.Mark) bool {
		kind := ops.Mark{From: m.From, To: m.To, Cause: m.Cause}
		if m.Time.Sub(lastSeen[kind]) < sameMoment {
			return true
		}
		lastSeen[kind] = m.Time
		return false
	})
	if len(marks) > maxMarks { // Probes are the first to go.
		marks = slices.DeleteFunc(marks, func(m ops.Mark) bool { return m.From != m.To && m.From != panel.Closed && m.To != panel.Closed })
	}
	return last(marks, maxMarks)
}

// mergeIncidents makes one of those that overlap.
func mergeIncidents(incidents []ops.Incident) []ops.Incident {
	slices.SortStableFunc(incidents, func(a, b ops.Incident) int { return a.Start.Compare(b.Start) })
	merged := incidents[:0]
	for _, next := range incidents {
		n := len(merged) - 1
		if n < 0 || !merged[n].End.IsZero() && merged[n].End.Before(next.Start) {
			merged = append(merged, next)
			continue
		}
		i := &merged[n]
		if next.End.IsZero() || !i.End.IsZero() && next.End.After(i.End) {
			i.End = next.End
		}
		if i.Trips == 0 && next.Trips > 0 {
			i.Cause, i.Reason = next.Cause, next.Reason
		}
		i.FirstError, i.Trips, i.Lost = cmp.Or(i.FirstError, next.FirstError), i.Trips+next.Trips, i.Lost+next.Lost
	}
	return merged
}
