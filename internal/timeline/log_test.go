package timeline

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

var start = At(time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC))

func TestWhichTextsAreOneGroup(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"read tcp 10.0.0.1:51234->10.0.0.2:80: i/o timeout", "read tcp 10.0.7.11:4->10.0.0.3:80: i/o timeout", true},
		{"dial tcp [fe80::abcd]:80: refused", "dial tcp [2001:db8::1:2]:443: refused", true},
		{"order 3f2b8c1e-aaaa-4bcd-8abc-0123456789ab is locked", "order 11111111-2222-4333-9444-555555555555 is locked", true},
		{"no answer after 1.5s (request req_x7Kp2)", "no answer after 300ms (request req_9aaQz)", true},
		{"error 1: busy", "error 2: busy", true},
		{"code 1234567890", "code 1234567891", true},
		{`Get "http://web1/status/17": EOF`, `Get "http://web2/status/18": EOF`, true},
		{"HTTP 500", "HTTP 503", false},
		{"unexpected status code: 502", "unexpected status code: 504", false},
		{"ERROR (SQLSTATE 53300)", "ERROR (SQLSTATE 57P01)", false},
		{"dial tcp 10.0.0.1:80: connection refused", "dial tcp 10.0.0.1:80: connection reset", false},
	} {
		if same := groupOf(c.a) == groupOf(c.b); same != c.same {
			t.Errorf("%q and %q: same = %v", c.a, c.b, same)
		}
	}
}

func TestNewErrorsPushOutNoiseAndThenOldOnes(t *testing.T) {
	var l Log
	add := func(at Millis, text string) {
		l.Add(at, Reading{Counts: &metrics.Counts{outcome.Failure: 1}, Errors: []Error{newError(text, at)}})
	}
	for i := range Millis(100) {
		add(start+i, "common")
		add(start+i, "noise "+strings.Repeat("x", int(i)))
	}
	for i := range 2 * maxErrors {
		add(start+second, "old "+strings.Repeat("x", i/2))
	}
	for i := range Millis(20) {
		add(start+10*minute+i, []string{"new", "newer"}[i%2])
	}
	got := l.Read(start, start+11*minute, circuit.Closed).Errors
	if top := fmt.Sprint(got[0].Text, got[0].Count, got[1].Text, got[1].Count, got[2].Text, got[2].Count); top != "common100new10newer10" {
		t.Error(got)
	}
}

func TestAnOrdinaryHourKeepsEveryPoint(t *testing.T) {
	var l Log
	var samples []metrics.Sample
	for i := range 1000 {
		samples = append(samples, metrics.Sample{Took: time.Duration(i+1) * time.Millisecond, Weight: 1, InFlight: 40, Outcome: outcome.Success})
	}
	now := start
	for ; now < start+2*retention; now += step {
		l.Add(now, Reading{Counts: &metrics.Counts{outcome.Success: 10_000, outcome.Failure: 3}, Samples: samples})
	}
	points := l.Read(start, now, circuit.Closed).Points
	if len(points) != 360 {
		t.Fatal(len(points), "points")
	}
	for got, want := range map[uint64]uint64{points[0].MedianMicros: 500_000, points[0].P99Micros: 990_000} {
		if got < want*93/100 || got > want*107/100 {
			t.Errorf("got %d µs, want %d", got, want)
		}
	}
}

// fillHour records all that it can, at random, and returns the sums of the counts.
func fillHour(l *Log, random *rand.Rand) (counts metrics.Counts, sheds uint64) {
	state := circuit.Closed
	for now := start; now < start+retention; now += 1 + Millis(random.IntN(5000)) {
		r := Reading{Counts: new(metrics.Counts), State: state, Limit: 5000, InFlight: 5000, Queued: 5000}
		for i := range r.Counts {
			r.Counts[i] = random.Uint64N(5000)
		}
		for i := range 4 {
			r.Sheds.ByReason[i], r.Sheds.ByPriority[i] = 10_000, 10_000
		}
		r.Samples = []metrics.Sample{{Took: time.Duration(random.Int64N(1e10)), Weight: 1, Outcome: outcome.Failure}}
		r.Errors = []Error{newError(strings.Repeat("x", 300+random.IntN(100)), now)}
		l.Add(now, r)
		counts.Add(r.Counts)
		sheds += r.Sheds.ByReason[3]
		if flaps := now/minute%4 == 0; flaps || state == circuit.Open {
			l.Mark(Mark{At: now, From: state, To: circuit.Open - state}, fmt.Sprint(now, " of ", now, " calls failed"), 0)
			state = circuit.Open - state
		}
		if random.IntN(10) == 0 {
			l.Rest()
		}
	}
	l.Add(start+retention, Reading{Counts: new(metrics.Counts), State: state})
	return counts, sheds
}

func TestTheBusiestHourIsSmallAndLosesNoCall(t *testing.T) {
	liveHeap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // The first only demotes what pools hold.
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	logs := make([]Log, 8)
	before := liveHeap()
	for seed := range logs {
		want, wantSheds := fillHour(&logs[seed], rand.New(rand.NewPCG(uint64(seed), 0)))
		var got Point
		end := start
		for _, p := range logs[seed].Read(start, start+retention, circuit.Closed).Points {
			if p.Start != end {
				t.Fatalf("seed %d: a point begins at %d, and the one before ends at %d", seed, p.Start, end)
			}
			got.merge(&p)
			end = p.end()
		}
		want[metrics.Started], want[metrics.Withdrawn], want[metrics.RetriesGranted] = 0, 0, 0
		if got.Counts != want || got.Sheds.ByReason[3] != wantSheds {
			t.Fatalf("seed %d: got %v, want %v and %d sheds", seed, got, want, wantSheds)
		}
	}
	each := (liveHeap() - before) / len(logs)
	runtime.KeepAlive(logs)
	if t.Log(each, "bytes"); each > 16<<10-400 { // Its actor holds a little more for it.
		t.Error("a log is too large")
	}
}

func TestALongRunOfLossesIsAnIncidentWithoutATrip(t *testing.T) {
	for _, c := range []struct {
		lasts  Millis
		counts metrics.Counts
		reason string
	}{
		{5 * minute, metrics.Counts{outcome.Success: 3, outcome.Failure: 1}, "calls failed, and the circuit did not open"},
		{5 * minute, metrics.Counts{outcome.Success: 3, outcome.Shed: 1}, "limits shed calls"},
		{5 * minute, metrics.Counts{outcome.Success: 30, outcome.Failure: 1}, ""},
		{30 * second, metrics.Counts{outcome.Success: 3, outcome.Failure: 1}, ""},
	} {
		var l Log
		check := func(now, end Millis) {
			t.Helper()
			var want []Incident
			if c.reason != "" {
				want = []Incident{{Start: start, End: end, Reason: c.reason, Lost: uint64(c.lasts / second)}}
			}
			if got := l.Read(start, now, circuit.Closed).Incidents; !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		for now := start; now < start+c.lasts; now += second {
			l.Add(now, Reading{Counts: &c.counts})
		}
		check(start+c.lasts, 0)
		for now := start + c.lasts; now < start+c.lasts+10*minute; now += second {
			l.Add(now, Reading{Counts: &metrics.Counts{outcome.Success: 11, outcome.Failure: 1}})
		}
		check(start+c.lasts+10*minute, start+c.lasts-second)
		if l.Rest(); !l.Forget(start + 2*retention) {
			t.Error("something is kept for over an hour")
		}
	}
}
