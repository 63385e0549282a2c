package timeline

import (
	"cmp"
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	maxIncidents = 6
	// relapseTime is how long a circuit must stay closed for its next trip to be a new incident.
	relapseTime = minute
	// recoveryTime is how long after its last failure a run that has had a success is over.
	recoveryTime = 10 * second
	// A run that opens no circuit is an incident once it has lasted this long and lost this many calls.
	longRun, costlyRun = minute, 10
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
	// shedding is set if End is the latest time that calls were shed after the circuit closed.
	shedding bool
}

// failingRun is a time in which a tenth or more of a closed circuit's calls have
// failed or been shed. If the circuit opens, that is when the incident began.
type failingRun struct {
	start, lastFailure Millis
	firstError         firstError
	calls, lost, shed  uint64
	succeededLast      bool
	// lossy is the run as it stood when a tenth of its newest calls were last being lost.
	// It keeps an occasional failure after a recovery from prolonging an incident.
	lossy struct {
		at          Millis
		calls, lost uint64
	}
}

// firstError is the error with which a run's failures began. A run can begin with shed
// calls, and one of the dependency's occasional failures among those is not its cause.
type firstError struct {
	text string
	// ran and failed count the calls since then.
	ran, failed uint64
}

func (e *firstError) add(text string, c *metrics.Counts) {
	if e.text = cmp.Or(e.text, text); e.text != "" {
		e.ran, e.failed = e.ran+failed(c)+c.Calls(outcome.Success), e.failed+failed(c)
	}
	if e.failed < costlyRun && e.failed*10 < e.ran {
		*e = firstError{}
	}
}

// firstCommon returns the first of the errors that is over a tenth of them all, or else the first.
func firstCommon(errors []Error) Error {
	var all uint64
	for _, e := range errors {
		all += e.Count
	}
	return errors[max(slices.IndexFunc(errors, func(e Error) bool { return e.Count*10 > all }), 0)]
}

func (f *failingRun) isOver(now Millis) bool {
	quiet := now - f.lastFailure
	recovered := quiet > recoveryTime || f.calls > f.lossy.calls && now-f.lossy.at > relapseTime
	return f.lost*10 < f.calls || f.succeededLast && recovered || quiet > retention
}

// asIncident reports whether the run is an incident though the circuit has not opened.
func (f *failingRun) asIncident(ended bool) (Incident, bool) {
	incident := Incident{Start: f.start, Reason: "calls failed, and the circuit did not open", FirstError: f.firstError.text, Lost: f.lossy.lost}
	if f.shed*2 > f.lost {
		incident.Reason = "limits shed calls"
	}
	if ended {
		incident.End = f.lossy.at
	}
	return incident, f.lossy.at-f.start >= longRun && f.lossy.lost >= costlyRun
}

// endRun ends the failing run, if there is one, and keeps it if it was an incident.
func (l *Log) endRun() {
	if l.failing != nil {
		if incident, ok := l.failing.asIncident(true); ok {
			l.addIncident(incident)
		}
		l.failing = nil
	}
}

// withOngoing brings a copy of the incidents up to date. One that may still be shedding
// calls has no end yet, and the failing run is added if it is an incident already.
func (l *Log) withOngoing(incidents []Incident, now Millis) []Incident {
	for i, incident := range incidents {
		if incident.shedding && now-incident.End <= recoveryTime {
			incidents[i].End = 0
		}
	}
	if f := l.failing; f != nil {
		if incident, ok := f.asIncident(now-f.lossy.at > relapseTime); ok {
			return withIncident(incidents, incident)
		}
	}
	return incidents
}

// LastIncidentEnd is when the latest incident ended, or 0 if none is remembered. For an
// incident without a trip that may still be going on, it is when calls were last being lost.
func (l *Log) LastIncidentEnd() (end Millis) {
	if l.events != nil {
		for _, incident := range l.events.incidents {
			end = max(end, incident.End)
		}
	}
	if l.failing != nil {
		if incident, ok := l.failing.asIncident(true); ok {
			end = max(end, incident.End)
		}
	}
	return end
}

// latestIncident returns the one that is going on, or that a trip now would continue, or nil.
func (l *Log) latestIncident(now Millis) *Incident {
	if l.events == nil || len(l.events.incidents) == 0 {
		return nil
	}
	latest := &l.events.incidents[len(l.events.incidents)-1]
	if latest.Trips == 0 || latest.End != 0 && now-latest.End > relapseTime {
		return nil
	}
	return latest
}

func (l *Log) countLosses(at Millis, r Reading) {
	calls, lost := r.Counts.Ended()
	first := Error{First: at}
	if len(r.Errors) > 0 {
		first = firstCommon(r.Errors)
	}
	if incident := l.latestIncident(at); incident != nil && incident.End == 0 {
		incident.Lost += lost
		incident.FirstError = cmp.Or(incident.FirstError, first.Text)
		return
	} else if incident != nil {
		incident.lostSinceEnd += lost
		// After an overload has tripped it, the circuit closes long before the overload ends.
		if shed := r.Counts[outcome.Shed]; shed > 0 && shed*10 >= calls && at-incident.End <= recoveryTime {
			incident.End, incident.shedding = max(incident.End, at), true
			incident.Lost, incident.lostSinceEnd, l.failing = incident.Lost+incident.lostSinceEnd, 0, nil
			return
		}
	}
	if l.failing != nil && l.failing.isOver(at) {
		l.endRun()
	}
	// An error can be read just before its call is counted.
	if failed(r.Counts)+r.Counts[outcome.Shed] > 0 || first.Text != "" {
		if l.failing == nil {
			l.failing = &failingRun{start: first.First}
		}
		l.failing.lastFailure = at
	}
	if l.failing != nil {
		l.failing.firstError.add(first.Text, r.Counts)
	}
	if f := l.failing; f != nil && calls > 0 {
		f.calls, f.lost, f.succeededLast = f.calls+calls, f.lost+lost, r.Counts.Calls(outcome.Success) > 0
		f.shed += r.Counts[outcome.Shed]
		if (f.lost-f.lossy.lost)*10 >= f.calls-f.lossy.calls {
			f.lossy.at, f.lossy.calls, f.lossy.lost = at, f.calls, f.lost
		}
	}
}

func (l *Log) followIncident(m Mark, reason string, evidence uint64) {
	if m.Cause == circuit.CauseReset {
		l.endRun()
	}
	switch incident := l.latestIncident(m.At); {
	case m.From == m.To:
	case m.To == circuit.Closed:
		if incident != nil {
			incident.End, incident.shedding = m.At, false
		}
	case incident == nil:
		l.beginIncident(m, reason, evidence)
	case incident.End != 0:
		incident.End, incident.Lost, incident.lostSinceEnd = 0, incident.Lost+incident.lostSinceEnd, 0
		if incident.Trips++; l.failing != nil {
			incident.FirstError, l.failing = cmp.Or(incident.FirstError, l.failing.firstError.text), nil
		}
	}
}

func (l *Log) beginIncident(m Mark, reason string, evidence uint64) {
	incident := Incident{Start: m.At, Cause: m.Cause, Reason: reason, Trips: 1, Lost: evidence}
	if f := l.failing; f != nil && (evidence > 0 || !f.isOver(m.At)) {
		incident.Start, incident.FirstError, incident.Lost = min(f.start, m.At), f.firstError.text, max(f.lost, evidence)
		l.failing = nil
	}
	l.endRun()
	l.addIncident(incident)
}

func (l *Log) addIncident(incident Incident) {
	if l.events == nil {
		l.events = new(events)
	}
	l.events.incidents = withIncident(l.events.incidents, incident)
}

// withIncident makes room, if it must, by dropping the one that lost the fewest calls.
func withIncident(all []Incident, incident Incident) []Incident {
	if len(all) == maxIncidents {
		least := slices.Index(all, slices.MinFunc(all, func(a, b Incident) int { return cmp.Compare(a.Lost, b.Lost) }))
		all = slices.Delete(all, least, least+1)
	}
	return appendTightly(all, incident)
}
