package circuit

import (
	"math"

	"github.com/breakerpanel/breakerpanel/conf"
)

// Unlimited is an allowance that no run of calls uses up.
const Unlimited = math.MaxInt64

// Rates are compared in whole millionths, so no rounding slips under one.
const million = 1_000_000

// Health is what the rate rules judge: the calls of the rolling window.
type Health struct {
	// Calls are the successes and Failures.
	Calls uint64
	// Failures include timeouts, and shed calls under shed-is-failure.
	Failures uint64
	// Slow calls lasted longer than slow-call-duration.
	Slow uint64
	// SlowCancelled are those of Slow that their callers gave up on. They are
	// not among Calls, since they say nothing of failure.
	SlowCancelled uint64
}

// Add adds other to h.
func (h *Health) Add(other Health) {
	h.Calls += other.Calls
	h.Failures += other.Failures
	h.Slow += other.Slow
	h.SlowCancelled += other.SlowCancelled
}

// Tripped names the rate rule that h breaks, if any.
func (h Health) Tripped(s *conf.Settings) Cause {
	failures, slow := h.rules(s)
	switch minimum := uint64(s.MinimumCalls); {
	case failures.calls >= minimum && failures.reached():
		return CauseFailureRate
	case slow.calls >= minimum && slow.reached():
		return CauseSlowCallRate
	}
	return ""
}

// Allowance is the fewest further failures, and slow calls, that could reach
// their rate. At 0 the rate is reached, and any call could be the one that trips.
func (h Health) Allowance(s *conf.Settings) (failures, slow uint64) {
	failureRule, slowRule := h.rules(s)
	return failureRule.allowance(), slowRule.allowance()
}

type rule struct {
	bad, calls uint64
	percent    float64
}

func (h Health) rules(s *conf.Settings) (failures, slow rule) {
	failures = rule{h.Failures, h.Calls, s.FailureRate}
	if s.WindowCalls > 0 { // Cancelled calls take up room, so without them minimum-calls could be out of reach.
		failures.calls += h.SlowCancelled
	}
	if s.SlowCallDuration > 0 {
		slow = rule{h.Slow, h.Calls + h.SlowCancelled, s.SlowCallRate}
	}
	return failures, slow
}

func (r rule) rate() uint64 { return uint64(r.percent*(million/100) + .5) }

func (r rule) reached() bool { return r.percent > 0 && r.bad > 0 && r.bad*million >= r.calls*r.rate() }

// allowance solves (bad+n) / (calls+n) >= rate for the least n.
func (r rule) allowance() uint64 {
	rate := r.rate()
	have, need := r.bad*million, r.calls*rate
	switch {
	case r.percent == 0:
		return Unlimited
	case r.reached():
		return 0
	case need == 0:
		return 1
	case rate == million: // The window has a success in it, so it cannot be all failures.
		return Unlimited
	}
	gain := million - rate
	return (need - have + gain - 1) / gain
}
