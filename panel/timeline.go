package panel

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

// Timeline is a breaker's last hour. Every list but Errors has the oldest first.
type Timeline struct {
	// Points leave out the times at which the circuit was closed and had no calls.
	Points []Point
	// Marks are thinned where they are closest if there are over 48. Acts of control
	// and reloads are the last to go.
	Marks []Mark
	// Errors are up to eight kinds of failure and timeout, the most common first.
	Errors []RecentError
	// Incidents are at most six. Those that lost the fewest calls make room for new ones.
	Incidents []Incident
}

// Point is what a breaker did in a stretch of time.
type Point struct {
	Start time.Time
	// Length is 10 s, or a minute for the older points of a breaker with much to record.
	// A stretch with no calls has any length. The last point may not have ended yet.
	Length time.Duration
	// State is the worst that the circuit was in: Open, then HalfOpen.
	State    State
	Calls    Totals
	Activity Activity
	// ShedBy and ShedByPriority split Calls.Shed, as in [Status].
	ShedBy         map[string]uint64
	ShedByPriority map[Priority]uint64
	// Median and P99 are estimates of the latency, or 0 if no call was timed or latency is off.
	Median, P99 time.Duration
	// Limit is the last limit on concurrent calls, or 0 if there was none.
	Limit int
	// PeakInFlight, which includes queued calls, and PeakQueued are the most that were seen.
	PeakInFlight, PeakQueued int
}

// Mark is a transition or, if From and To are the same, an act of control, a reload,
// or the coming or going of an adaptive limit.
type Mark struct {
	Time     time.Time
	From, To State
	Cause    Cause
}

// RecentError is a group of errors whose texts differ only in numbers and ids. It is
// forgotten an hour after the last.
type RecentError struct {
	// Text is that of the latest, without the secrets of URLs, in at most 240 bytes.
	Text string
	// Count is of the calls since First. Above some 150 failures a second, their
	// split between the groups is estimated from a sample.
	Count       uint64
	First, Last time.Time
}

// Incident is an outage: a time in which the circuit was not closed. If it opens again
// within a minute of closing, that is the same incident. A minute or more in which a closed circuit
// lost a tenth of its calls, and ten at least, is an incident too, with no Cause and no Trips.
type Incident struct {
	// Start is when the failures that opened the circuit began. End is zero while the incident lasts.
	Start, End time.Time
	// Cause is that of the first trip, and Reason gives it in words.
	Cause  Cause
	Reason string
	// FirstError is a text like that of a [RecentError], or empty if no call failed.
	FirstError string
	// Trips is how often the circuit ceased to be closed.
	Trips int
	// Lost counts the calls that failed, timed out, or were rejected or shed.
	Lost uint64
}

// Timeline returns the breaker's last hour, which it keeps whether or not anyone asks.
// It includes every call that has returned. It is empty once the panel is closed.
func (b *Breaker) Timeline() (t Timeline) {
	var hour gate.ReadTimeline
	if ref, _ := b.handle.Live(); ref == nil || !ref.Ask(&hour) {
		return t
	}
	// The timeline follows the panel's clock, and the wall clock may have been set since that began.
	drift := time.Since(b.panel.clock.Time(b.panel.clock.Now()).Round(0)).Round(time.Second)
	timeOf := func(m timeline.Millis) time.Time {
		if m == 0 {
			return time.Time{}
		}
		return time.UnixMilli(int64(m)).Add(drift)
	}
	for i := range hour.Points {
		t.Points = append(t.Points, pointOf(&hour.Points[i], timeOf(hour.Points[i].Start)))
	}
	for _, m := range hour.Marks {
		t.Marks = append(t.Marks, Mark{Time: timeOf(m.At), From: State(m.From), To: State(m.To), Cause: Cause(m.Cause)})
	}
	for _, e := range hour.Errors {
		t.Errors = append(t.Errors, RecentError{Text: e.Text, Count: e.Count, First: timeOf(e.First), Last: timeOf(e.Last)})
	}
	for _, i := range hour.Incidents {
		t.Incidents = append(t.Incidents, Incident{
			Start: timeOf(i.Start), End: timeOf(i.End), Cause: Cause(i.Cause), Reason: i.Reason, FirstError: i.FirstError, Trips: i.Trips, Lost: i.Lost,
		})
	}
	return t
}

func pointOf(p *timeline.Point, start time.Time) Point {
	return Point{
		Start: start, Length: p.Length.Duration(), State: State(p.Worst), Calls: totalsOf(&p.Counts), Activity: activityOf(&p.Counts),
		ShedBy:         countsBy(p.Sheds.ByReason[:], func(i int) string { return limit.Reason(i).String() }),
		ShedByPriority: countsBy(p.Sheds.ByPriority[:], func(i int) Priority { return Background + Priority(i) }),
		Median:         time.Duration(p.MedianMicros) * time.Microsecond, P99: time.Duration(p.P99Micros) * time.Microsecond,
		Limit: int(p.Limit), PeakInFlight: int(p.InFlight), PeakQueued: int(p.Queued),
	}
}

// countsBy returns the counts that are not 0, or nil.
func countsBy[K comparable](counts []uint64, key func(index int) K) (by map[K]uint64) {
	for i, count := range counts {
		if count == 0 {
			continue
		}
		if by == nil {
			by = map[K]uint64{}
		}
		by[key(i)] = count
	}
	return by
}
