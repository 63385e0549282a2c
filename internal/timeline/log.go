// Package timeline keeps a breaker's last hour in a few kilobytes: its calls,
// transitions, errors and incidents. It is pure: times come in as arguments, and
// it starts nothing.
package timeline

import (
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Millis is a time in Unix milliseconds, or a duration. It is a third of a time.Time's size.
type Millis int64

const (
	second Millis = 1000
	minute        = 60 * second
	// retention is how long everything is remembered.
	retention = 60 * minute
)

// At converts a time.
func At(t time.Time) Millis { return Millis(t.UnixMilli()) }

// Duration converts a duration.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

func (m Millis) truncate(unit Millis) Millis { return m - m%unit }

// Log is one breaker's last hour. Its zero value is empty. The times given to its
// methods must not go back.
type Log struct {
	points  packedPoints
	current *currentPoint // nil after Rest
	errors  errorGroups
	// These two are pointers because most breakers have neither.
	failing *failingRun
	events  *events
}

type events struct {
	marks     []Mark
	incidents []Incident
}

// Reading is what has happened since the last one, and how things stand.
type Reading struct {
	Counts  *metrics.Counts
	Sheds   Sheds
	Samples []metrics.Sample
	// Errors are in the order of their first times.
	Errors []Error

	State                   circuit.State
	Limit, InFlight, Queued int
}

// Add files a reading under the time at which it began.
func (l *Log) Add(at Millis, r Reading) {
	l.pointAt(at, r.State).add(r)
	for _, e := range r.Errors {
		l.errors.add(e, maxErrors)
	}
	l.countLosses(at, r)
}

// Mark notes a transition, an act of control or a change of settings. The reason is
// its cause in words, and evidence is how many failed calls led to it.
func (l *Log) Mark(m Mark, reason string, evidence uint64) {
	p := l.pointAt(m.At, m.From)
	p.Worst = worse(p.Worst, m.To)
	if l.events == nil {
		l.events = new(events)
	}
	l.events.marks = addMark(l.events.marks, m)
	l.followIncident(m, reason, evidence)
}

func (l *Log) pointAt(at Millis, state circuit.State) *currentPoint {
	if l.current != nil && at >= l.current.end() {
		l.Rest()
	}
	if l.current == nil {
		l.Forget(at)
		l.current = &currentPoint{Point: Point{Start: at.truncate(step), Length: step, before: state, Worst: state}}
	}
	return l.current
}

// Rest packs the point that is being filled, which leaves a quiet breaker small.
func (l *Log) Rest() {
	if l.current != nil {
		l.points.add(l.current.finished())
		l.current = nil
	}
}

// Forget drops what is over an hour old, and reports whether nothing is left.
func (l *Log) Forget(now Millis) (empty bool) {
	oldest := now - retention
	l.points.dropBefore(oldest)
	l.errors = slices.DeleteFunc(l.errors, func(e Error) bool { return e.Last < oldest })
	if l.failing != nil && l.failing.isOver(now) {
		l.endRun()
	}
	if e := l.events; e != nil {
		e.marks = slices.DeleteFunc(e.marks, func(m Mark) bool { return m.At < oldest })
		e.incidents = slices.DeleteFunc(e.incidents, func(i Incident) bool { return i.End != 0 && i.End < oldest })
		if len(e.marks)+len(e.incidents) == 0 {
			l.events = nil
		}
	}
	return len(l.points.bytes) == 0 && l.current == nil && len(l.errors) == 0 && l.events == nil
}

// Hour is a copy of a log. Its errors have the most common first; the other lists have the oldest first.
type Hour struct {
	Points    []Point
	Marks     []Mark
	Errors    []Error
	Incidents []Incident
}

// Read copies the log of a breaker that was made at born, and is now in the given state.
func (l *Log) Read(born, now Millis, state circuit.State) Hour {
	l.Forget(now)
	points := l.points.unpack()
	if l.current != nil && l.current.end() > now-retention {
		points = appendPoint(points, l.current.finished())
	}
	h := Hour{Points: fillGaps(points, max(born, now-retention), now, state), Errors: l.errors.mostCommonFirst()}
	if l.events != nil {
		h.Marks, h.Incidents = slices.Clone(l.events.marks), slices.Clone(l.events.incidents)
	}
	h.Incidents = l.withOngoing(h.Incidents, now)
	return h
}

// failed counts the calls that ran and went wrong.
func failed(c *metrics.Counts) uint64 { return c[outcome.Failure] + c[outcome.Timeout] }

// appendTightly leaves little room to spare, where append could double the list.
func appendTightly[T any](list []T, more ...T) []T {
	if size := len(list) + len(more); size > cap(list) {
		list = append(make([]T, 0, size+len(list)/16), list...)
	}
	return append(list, more...)
}
