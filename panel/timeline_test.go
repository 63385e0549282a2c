package panel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/breakerpanel/breakerpanel/panel"
)

const neverTrips = "max-failures = off"

// stretches lists each point's offset from start, its length and its state.
func stretches(t panel.Timeline, start time.Time) string {
	var parts []string
	for _, p := range t.Points {
		parts = append(parts, fmt.Sprint(p.Start.Sub(start), "+", p.Length, " ", p.State))
	}
	return strings.Join(parts, ", ")
}

func TestAnOutageIsSeenLaterAndThenForgotten(t *testing.T) {
	scenario(t, "reset-timeout = 1m", func(r *rig) {
		start := time.Now()
		_ = r.do(sleeping(20*ms, nil))
		r.pass(30*time.Second - 20*ms)
		r.times(1, errors.New("first"))
		r.pass(2 * time.Second)
		r.times(7, errDown)
		r.pass(90 * time.Second)
		r.times(1, nil)
		r.pass(10 * time.Minute)

		got := r.b.Timeline()
		equal(r, stretches(got, start), "0s+10s closed, 30s+10s open, 40s+50s open, 1m30s+10s open, 1m40s+20s half-open, 2m0s+10s half-open")
		equal(r, [2]time.Duration{got.Points[0].Median, got.Points[0].P99}, [2]time.Duration{20 * ms, 20 * ms})
		equal(r, got.Points[1].Calls, panel.Totals{Failures: 3, Rejected: 5})
		equal(r, len(got.Marks), 3)
		equal(r, got.Marks[0], panel.Mark{Time: start.Add(32 * time.Second).Round(0), From: panel.Closed, To: panel.Open, Cause: panel.CauseMaxFailures})
		equal(r, len(got.Incidents), 1)
		equal(r, got.Incidents[0], panel.Incident{
			Start: start.Add(30 * time.Second).Round(0), End: start.Add(122 * time.Second).Round(0),
			Cause: panel.CauseMaxFailures, Reason: "3 failures in a row", FirstError: "first", Trips: 1, Lost: 8,
		})

		r.pass(51 * time.Minute)
		equal(r, fmt.Sprint(r.b.Timeline()), fmt.Sprint(panel.Timeline{}))
	})
}

func TestACircuitThatStaysOpenIsDrawnOpen(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.b.Force(panel.ForceOpen)
		r.pass(3 * time.Hour)
		got := r.b.Timeline()
		equal(r, stretches(got, time.Now()), "-1h0m0s+1h0m10s open")
		equal(r, time.Since(got.Incidents[0].Start), 3*time.Hour)
		equal(r, got.Incidents[0].End.IsZero(), true)
	})
}

func TestAFlappingOutageIsOneIncident(t *testing.T) {
	scenario(t, "reset-timeout = 1s", func(r *rig) {
		r.times(1, errors.New("long before"))
		r.times(1, nil)
		r.pass(time.Minute)
		start := time.Now()
		for i := range 100 {
			r.times(5, errDown)
			if r.pass(time.Second); i == 40 {
				r.reload("reset-timeout = 1s, call-timeout = 2s")
				r.reload("reset-timeout = 1s, call-timeout = 2s") // changes nothing
			}
			r.times(2, nil)
		}
		end := time.Now()
		r.pass(time.Second)
		r.times(1, errDown) // after the end, so not lost in it
		r.pass(2 * time.Minute)
		r.times(1, nil)
		r.pass(time.Minute)
		r.b.Trip()

		got := r.b.Timeline()
		equal(r, len(got.Incidents), 2)
		equal(r, got.Incidents[0], panel.Incident{
			Start: start.Round(0), End: end.Round(0), Cause: panel.CauseMaxFailures, Reason: "3 failures in a row", FirstError: "down", Trips: 100, Lost: 500,
		})
		equal(r, got.Incidents[1], panel.Incident{Start: time.Now().Round(0), Cause: panel.CauseTrip, Reason: "tripped by hand", Trips: 1})
		causes := map[panel.Cause]int{}
		for _, m := range got.Marks {
			causes[m.Cause]++
		}
		equal(r, [3]int{len(got.Marks), causes[panel.CauseReload], causes[panel.CauseTrip]}, [3]int{48, 1, 1})
		equal(r, got.Marks[0].Time.Sub(start), 0)
	})
}

func TestATimelineShowsLimitsAndRetries(t *testing.T) {
	scenario(t, "max-concurrent-calls = 2, max-attempts = 2, retry-backoff = 1ms", func(r *rig) {
		r.times(1, errDown)
		for range 2 {
			r.start(r.Context(), sleeping(100*ms, nil))
		}
		r.is(r.b.Do(panel.WithPriority(r.Context(), panel.Low), returning(nil)), panel.ErrBulkheadFull)
		r.pass(5 * time.Second)
		r.times(1, nil) // after a sleep, in the same point
		got := r.b.Timeline().Points
		equal(r, len(got), 1)
		p := got[0]
		equal(r, fmt.Sprint(p.Calls, p.ShedBy, p.ShedByPriority, p.Limit, p.PeakInFlight, p.Activity.Retries), "{3 1 0 0 0 1} map[bulkhead-full:1] map[low:1] 2 2 1")
		between(r, p.P99, 93*ms, 100*ms)
		r.reload("latency = off")
		equal(r, r.b.Timeline().Points[0].P99, 0)
	})
}

type textOf func() string

func (f textOf) Error() string { return f() }

func TestRecentErrors(t *testing.T) {
	scenario(t, neverTrips, func(r *rig) {
		start := time.Now()
		for i := range 5 {
			r.times(1, fmt.Errorf(`Get "http://me:secret@10.0.0.%d:%d/users?key=secret%c": refused`, i, 4000+i, 'v'+i))
			r.pass(time.Second)
		}
		r.times(4, textOf(func() string { panic(textOf(func() string { panic("twice") })) }))
		r.times(3, errors.New(strings.Repeat("é", 5000)+": the cause"))
		for range 2 {
			_ = r.do(heeding)
		}
		r.times(9, errNotFound)
		r.times(9, errSkipped)

		got := r.b.Timeline().Errors
		equal(r, len(got), 4)
		equal(r, got[0], panel.RecentError{
			Text: `Get "http://REDACTED@10.0.0.4:4004/users?REDACTED": refused`, Count: 5, First: start.Round(0), Last: start.Add(4 * time.Second).Round(0),
		})
		contains(r, got[1].Text, "textOf", "panicked")
		contains(r, got[2].Text, "é … é", "é: the cause")
		between(r, len(got[2].Text), 200, 240)
		contains(r, got[3].Text, "call-timeout = 1s")
	})
}

func TestErrorValuesAreNotKept(t *testing.T) {
	scenario(t, neverTrips+", isolation = inline", func(r *rig) {
		held := new([1 << 20]byte)
		pointer := weak.Make(held)
		r.times(1, textOf(func() string { return fmt.Sprint(held[0]) }))
		runtime.GC()
		equal(r, pointer.Value() == nil, true)
		equal(r, len(r.b.Timeline().Errors), 1)
	})
}

func TestAFloodOfErrorsIsSampledAndStillAddsUp(t *testing.T) {
	scenario(t, neverTrips+", call-timeout = off", func(r *rig) {
		var read atomic.Int64
		common, rare := textOf(func() string { read.Add(1); return "common" }), textOf(func() string { read.Add(1); return "rare" })
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for range 2500 {
					r.times(3, common)
					r.times(1, rare)
				}
			})
		}
		callers.Wait()
		got := r.b.Timeline().Errors
		equal(r, got[0].Count+got[1].Count, 40_000)
		equal(r, got[0].Text, "common")
		between(r, got[0].Count, 20_000, 38_000)
		between(r, read.Load(), 128, 1000)

		r.pass(time.Second)
		r.times(1, errDown)
		equal(r, r.b.Timeline().Errors[2].Count, 1)
	})
}

func TestATripByRateNamesItsError(t *testing.T) {
	for _, last := range []error{nil, errNotFound} {
		scenario(t, rate, func(r *rig) {
			r.times(9, errDown)
			r.times(1, last) // brings the window to minimum-calls
			r.state(panel.Open)
			equal(r, fmt.Sprint(r.lastEvent().Err), "down")
			incident := r.b.Timeline().Incidents[0]
			equal(r, fmt.Sprint(incident.FirstError, ", ", incident.Reason, ", ", incident.Lost), "down, 9 of 10 calls failed, 9")
		})
	}
}

func TestTimelinesAreFreedThoughNobodyLooks(t *testing.T) {
	scenario(t, neverTrips, func(r *rig) {
		const breakers = 300
		for i := range breakers {
			for kind := range 8 {
				err := errors.New(strings.Repeat("x", 200+kind))
				_ = r.p.Breaker(fmt.Sprint(i)).Do(r.Context(), func(context.Context) error { return err })
			}
		}
		r.pass(50 * time.Minute)
		before := liveHeap()
		r.pass(26 * time.Minute)
		between(r, (before-liveHeap())/breakers, 2000, 3000)
	})
}

func TestAnIncidentLastsWhileCallsAreShed(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		d := newBackend()
		r.load(d, 250, 5*time.Second)
		// An occasional failure comes while calls are shed, well before those that open the circuit.
		time.AfterFunc(3*time.Second, func() {
			_ = r.b.Do(panel.WithPriority(r.Context(), panel.Critical), func(context.Context) error { return errors.New("stray") })
		})
		r.load(d, 1200, 6*time.Second)
		r.times(10, errDown)
		r.load(d, 1200, 90*time.Second)
		end := time.Now()
		equal(r, r.b.State(), panel.Closed)
		equal(r, r.b.Timeline().Incidents[0].End, time.Time{})

		r.load(d, 100, 20*time.Second)
		incidents, totals := r.b.Timeline().Incidents, r.b.Status().Totals
		equal(r, len(incidents), 1)
		equal(r, incidents[0].FirstError, "down")
		between(r, end.Sub(incidents[0].End), 0, 3*time.Second)
		between(r, incidents[0].Lost, totals.Shed*99/100, totals.Shed+totals.Rejected+totals.Failed())
	})
}
