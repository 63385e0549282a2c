package capacity

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	// A round has at least leastAnswers, and ends at mostAnswers however noisy they are.
	leastAnswers, mostAnswers = 10, 64
	// precision is the standard error at which a round under a limit ends.
	precision = 0.1
	// hintWeight makes 30% of answers that say "overloaded" as bad as three times the latency.
	hintWeight = 3
)

// round collects the calls that end while the limit stays the same.
type round struct {
	// A call counts if it ends at or after opens, and began at or after notBefore.
	notBefore, opens time.Duration

	// misses are the calls that ran out of time, and hung those of them that were in no queue.
	successes, hints, misses, hung int
	waitedForCPU                   int
	// good counts the successes by their weights.
	good float64
	// latest holds the last successes, and missed the last call that ran out of time.
	latest []timing
	missed timing
}

// timing is when a call began, counted from the round's opening, how long it took,
// and how long it could have taken, all in seconds.
type timing struct{ began, took, allowed float32 }

// next begins a new round, in the same memory.
func (r *round) next(notBefore, opens time.Duration) {
	*r = round{notBefore: notBefore, opens: opens, latest: r.latest[:0]}
}

func (r *round) add(s metrics.Sample, hung bool) {
	if s.End < r.opens || s.End-s.Took < r.notBefore {
		return
	}
	switch t := (timing{float32((s.End - s.Took - r.opens).Seconds()), float32(s.Took.Seconds()), s.Allowed}); s.Outcome {
	case outcome.Success:
		if len(r.latest) < mostAnswers {
			r.latest = append(r.latest, t)
		}
		r.latest[r.successes%mostAnswers] = t
		r.successes, r.good = r.successes+1, r.good+float64(s.Weight)
	case outcome.Overloaded:
		r.hints++
	case outcome.Timeout, outcome.Cancelled, outcome.Unanswered:
		if r.misses, r.missed = r.misses+1, t; hung {
			r.hung++
		}
	}
}

// reading is what a round found. Times are in seconds.
type reading struct {
	// latency is that of the successes, and noise the standard error of its logarithm.
	latency, noise float64
	// slowest is a latency that few calls exceed, and timeout how long callers wait.
	slowest, timeout float64
	// timeLeft is how long the successes could have taken on average, and leastTime at the least.
	timeLeft, leastTime float64
	// spread is the standard deviation of the logarithms of the latencies.
	spread float64
	// hints is the share of answers that said "overloaded", and newHints the part
	// of it that neither the usual share nor chance explains.
	hints, newHints float64
	// goodput is successes a second, and busy how many of them were running on average.
	goodput, busy float64
	// missed is set if nearly every caller ran out of time. latency is then theirs.
	missed bool
	// early is set if the round has not yet lasted as long as its calls took.
	early bool
}

// cost is the latency, raised by the hints of overload.
func (v reading) cost() float64 { return v.latency / math.Pow(1-min(v.newHints, .9), hintWeight) }

// saysOverloaded reports whether clearly more answers than usual were hints of overload.
func (v reading) saysOverloaded() bool { return v.newHints > .15 }

// isSpread speaks against a first-come queue, in which calls take about equally long.
func (v reading) isSpread() bool { return v.spread > .55 }

// read reports false if the round is too short to tell anything yet.
func (r *round) read(now time.Duration, usual reading, lastTimeout float64) (v reading, ok bool) {
	answers, length := float64(r.successes+r.hints), (now - r.opens).Seconds()
	if (answers < leastAnswers || r.hints > 0 && answers < mostAnswers) && r.misses-r.hung < leastAnswers || length <= 0 {
		return v, false
	}
	v = reading{latency: usual.latency, hints: float64(r.hints) / (answers + 1), goodput: r.good / length}
	v.newHints = max(v.hints-usual.hints-2*math.Sqrt(usual.hints*(1-usual.hints)/(answers+1)), 0)
	switch {
	case r.misses > 4*r.successes && r.misses-r.hung >= leastAnswers:
		v.latency, v.timeout, v.missed = float64(r.missed.took), float64(r.missed.allowed), true
	case r.successes > 0:
		v.measure(r.latest)
	default: // Hints alone say nothing of these.
		v.timeout, v.timeLeft, v.leastTime, v.spread = lastTimeout, usual.timeLeft, usual.leastTime, usual.spread
	}
	if v.timeout == 0 {
		v.timeout = max(conf.AutoTimeout.Seconds(), 10*usual.latency)
	}
	if answers >= mostAnswers {
		v.noise = min(v.noise, precision)
	}
	// Of the calls that began after notBefore, the slow ones must have had time to end.
	biased := r.notBefore != 0 && (now-r.notBefore).Seconds() < min(1.5*v.slowest, 10*v.latency, v.timeout)
	v.early = length < v.latency
	return v, v.latency > 0 && !biased
}

// measure averages logarithms, so that slow calls do not decide, and leaves out
// calls of another order altogether, such as long polls.
func (v *reading) measure(successes []timing) {
	var buffer [mostAnswers]timing
	sorted := buffer[:copy(buffer[:], successes)]
	slices.SortFunc(sorted, func(a, b timing) int { return cmp.Compare(a.took, b.took) })
	quicker := sorted[:len(sorted)/2+1] // Slow kinds of call have timeouts of their own.
	v.leastTime = math.Inf(1)
	for _, t := range quicker {
		v.leastTime = min(v.leastTime, float64(t.allowed))
		v.timeout, v.timeLeft = max(v.timeout, float64(t.allowed)), v.timeLeft+float64(t.allowed)/float64(len(quicker))
	}
	median := float64(quicker[len(quicker)-1].took)
	longest := min(20*median, max(cmp.Or(v.timeout, math.Inf(1)), median))
	var n, sum, logs, squares float64
	for _, t := range sorted {
		if took := float64(t.took); took <= longest {
			log := math.Log(took)
			n, sum, logs, squares = n+1, sum+took, logs+log, squares+log*log
		}
	}
	mean := logs / n
	v.spread = math.Sqrt(max(squares/n-mean*mean, 0))
	v.latency, v.noise, v.slowest = math.Exp(mean), v.spread/math.Sqrt(n), math.Exp(mean+2*v.spread)
	v.busy = v.goodput * sum / float64(len(sorted))
}
