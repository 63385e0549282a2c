package circuit

import (
	"cmp"
	"math"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

const (
	// shortestStreak opens a circuit that was not failing before.
	shortestStreak = 10
	// fewestCalls keeps a few early failures from being taken for a habit.
	fewestCalls = 40
)

// FailureShare is the share of calls that fail while the circuit is closed, for
// max-failures = auto. It leaves out the streak under way, which may be an outage.
type FailureShare struct {
	failures, calls float64
	streak          uint64
	at              time.Duration
	// streakSince is when the streak was first seen to be long enough, or 0.
	streakSince time.Duration
}

// Add notes new calls, and the streak with which they end.
func (f *FailureShare) Add(now time.Duration, h Health, streak uint64) {
	const rememberedCalls, rememberedTime = 200, time.Minute
	failures := max(float64(h.Failures+f.streak)-float64(streak), 0)
	calls := float64(h.Calls-h.Failures) + failures
	kept := math.Exp(-calls/rememberedCalls - float64(now-f.at)/float64(rememberedTime))
	f.failures, f.calls, f.streak, f.at = f.failures*kept+failures, f.calls*kept+calls, streak, now
	if h.Calls > h.Failures {
		f.streakSince = 0
	}
}

// ForgetStreak follows a transition.
func (f *FailureShare) ForgetStreak() { f.streak, f.streakSince = 0, 0 }

func (f *FailureShare) share() float64 { return min(f.failures/max(f.calls, fewestCalls), .99) }

// UnlikelyStreak is how many failures in a row chance would give once in a
// million, but at least ten.
func (f *FailureShare) UnlikelyStreak() uint64 {
	return uint64(max(math.Ceil(math.Log(1e-6)/math.Log(f.share())), shortestStreak))
}

// Streak is a run of failures that is long enough to open the circuit.
type Streak struct {
	// Took is how long the last of them took, and Median how long successes do, or 0.
	Now, Took, Median time.Duration
	Length            uint64
	// Running counts the calls that have not ended yet.
	Running int
	// Overloaded is set if the last of them was a hint of overload, such as a 429.
	Overloaded bool
}

// MayBeOvertaking reports whether the failures may be in a row only because they are
// quicker than the successes, which are still running.
func (f *FailureShare) MayBeOvertaking(s Streak) bool {
	f.streakSince = cmp.Or(f.streakSince, s.Now-s.Took)
	manyRun := s.Running >= shortestStreak && s.Length < 3*uint64(s.Running)
	// A dependency that is full refuses any number of calls while it serves a few.
	isFull := s.Overloaded && s.Running > 1 && s.Median != 0
	return (manyRun || isFull) && s.Now-f.streakSince < cmp.Or(2*s.Median, conf.AutoTimeout)
}

// Relapse notes a trip that came just after a probe had succeeded. The dependency
// serves some calls then, so the next streak must be twice as long.
func (f *FailureShare) Relapse() {
	f.calls = max(f.calls, fewestCalls)
	f.failures = f.calls * math.Sqrt(max(f.share(), .25))
}
