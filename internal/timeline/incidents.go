package timeline

import (
	"cmp"
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	mostIncidents = 6
	// relapseTime is how long a circuit must stay closed for its next trip to be a new incident.
	relapseTime = minute
	// recoveryTime is how long after its last failure a run that has had a success is over.
	recoveryTime = 10 * second
)

// Incident is an outage. Package panel's type of that name says what the fields mean.
type Incident struct {
	Start, End         Millis
	Cause              circuit.Cause
	Reason, FirstError string
	Trips              int
	Lost               uint64
	// lostSinceEnd joins Lost if the circuit opens again in time.
	lostSinceEnd uint64
}

// failingRun is a time in which a tenth or more of a closed circuit's calls have
// failed. If the circuit opens, that is when the incident began.
type failingRun struct {
	start, lastFailure Millis
	firstError         string
	calls, lost        uint64
	succeededLast      bool
}

func (f *failingRun) isOver(now Millis) bool {
	quiet := now - f.lastFailure
	return f.lost*10 < f.calls || f.succeededLast && quiet > recoveryTime || quiet > kept
}

// latestIncident returns the one that is going on, or that a trip now would continue, or nil.
func (l *Log) latestIncident(now Millis) *Incident {
	if l.events == nil || len(l.events.incidents) == 0 {
		return nil
	}
	latest := &l.events.incidents[len(l.events.incidents)-1]
	if latest.End != 0 && now-latest.End > relapseTime {
		return nil
	}
	return latest
}

func (l *Log) countLosses(at Millis, r Reading) {
	calls, lost := r.Counts.Ended()
	first := Error{First: at}
	if len(r.Errors) > 0 {
		first = r.Errors[0]
	}
	if incident := l.latestIncident(at); incident != nil && incident.End == 0 {
		incident.Lost += lost
		incident.FirstError = cmp.Or(incident.FirstError, first.Text)
		return
	} else if incident != nil {
		incident.lostSinceEnd += lost
	}
	if l.failing != nil && l.failing.isOver(at) {
		l.failing = nil
	}
	// An error can be read just before its call is counted.
	if failed(r.Counts) > 0 || first.Text != "" {
		if l.failing == nil {
			l.failing = &failingRun{start: first.First}
		}
		l.failing.lastFailure, l.failing.firstError = at, cmp.Or(l.failing.firstError, first.Text)
	}
	if f := l.failing; f != nil && calls > 0 {
		f.calls, f.lost, f.succeededLast = f.calls+calls, f.lost+lost, r.Counts.Calls(outcome.Success) > 0
	}
}

func (l *Log) followIncident(m Mark, reason string, evidence uint64) {
	incident := l.latestIncident(m.At)
	if m.Cause == circuit.CauseReset {
		l.failing = nil
	}
	switch {
	case m.From == m.To:
	case m.To == circuit.Closed:
		if incident != nil {
			incident.End = m.At
		}
	case incident == nil:
		l.beginIncident(m, reason, evidence)
	case incident.End != 0:
		incident.End, incident.Lost, incident.lostSinceEnd = 0, incident.Lost+incident.lostSinceEnd, 0
		if incident.Trips++; l.failing != nil {
			incident.FirstError, l.failing = cmp.Or(incident.FirstError, l.failing.firstError), nil
		}
	}
}

func (l *Log) beginIncident(m Mark, reason string, evidence uint64) {
	incident := Incident{Start: m.At, Cause: m.Cause, Reason: reason, Trips: 1, Lost: evidence}
	if f := l.failing; f != nil && (evidence > 0 || !f.isOver(m.At)) {
		incident.Start, incident.FirstError, incident.Lost = min(f.start, m.At), f.firstError, max(f.lost, evidence)
	}
	all := l.events.incidents
	if len(all) == mostIncidents {
		least := slices.Index(all, slices.MinFunc(all, func(a, b Incident) int { return cmp.Compare(a.Lost, b.Lost) }))
		all = slices.Delete(all, least, least+1)
	}
	l.events.incidents, l.failing = appendTightly(all, incident), nil
}
