package balancer

import (
	"math"
	"time"
)

// This file turns what calls have shown into weights. It has no clock, lock or randomness.
// Every rule compares a backend with the others, so trouble that all share changes nothing.

const (
	// A backend's suspicion is the logarithm of how much likelier its latest results
	// are if it fails extraFailures of the calls that the others would serve, than
	// if it is like them: a CUSUM test. Among healthy others, a failure adds 4.6.
	extraFailures, fewestFailures = 0.2, 0.002
	// Each unit of suspicion beyond harmlessSuspicion divides the weight by e.
	harmlessSuspicion, sickSuspicion, mostSuspicion = 4, 11, 14

	// A backend may be harmlessSlowness times as slow as the others. Beyond that its
	// weight falls with the square of its slowness, down to slowestWeight.
	harmlessSlowness, slowestWeight = 2, 0.003
	// latencySamples is about how many of a backend's latest calls give its latency.
	latencySamples = 6

	// The weight of a new or recovered backend rises from coldWeight to 1 in warmUp.
	coldWeight, warmUp = 0.1, 10 * time.Second

	// Evidence fades by a factor of e in some hundreds of calls, but within these times.
	// That is what gives a sick backend a call now and then.
	memoryCalls, memoryCallsPerBackend = 340, 20
	shortestMemory, longestMemory      = 3 * time.Second, 2 * time.Minute

	// commonFailures is the least share of failures at which trouble counts as common to all.
	commonFailures = 0.05
)

// health is what is known of one backend.
type health struct {
	calls, failures float64
	suspicion       float64
	// logLatency is the mean logarithm of its calls' nanoseconds, which a few long calls do not sway.
	logLatency, samples float64
	// unanswered is the time of the calls that were given up since its last answer.
	unanswered time.Duration
	coldAt     time.Duration // when it was last new, unreachable, sick or ejected
	fresh      int           // calls since weigh

	// Of the other backends, from weigh. othersLatency is 0 if it is not known.
	othersFailures float64
	othersLatency  time.Duration
}

func (h *health) succeed() {
	h.calls, h.fresh = h.calls+1, h.fresh+1
	h.suspicion = max(h.suspicion+logOfSuccess, 0)
}

var logOfSuccess = math.Log(1 - extraFailures)

func (h *health) fail() {
	h.calls, h.failures, h.fresh = h.calls+1, h.failures+1, h.fresh+1
	usual := max(h.othersFailures, fewestFailures)
	h.suspicion = min(h.suspicion+math.Log(1+extraFailures*(1-usual)/usual), mostSuspicion)
}

// refuse notes a failure to connect. That loses no call, so it raises no suspicion:
// the backend gets enough calls for its circuit to open, and then its probes.
func (h *health) refuse(now time.Duration) {
	h.calls, h.failures, h.fresh, h.coldAt = h.calls+1, h.failures+1, h.fresh+1, now
}

// answered notes the latency of a good answer.
func (h *health) answered(took time.Duration) {
	h.unanswered = 0
	h.addLatency(logOf(took))
}

// wasted notes the time of a call that was given up or could not connect. It can show that the backend
// is slow, but never that it is quick.
func (h *health) wasted(took time.Duration, gaveUp bool) {
	if gaveUp {
		h.unanswered += took
		took = h.unanswered
	}
	if sample := logOf(took); h.samples > 0 && sample > h.logLatency || h.samples == 0 && took > h.othersLatency && h.othersLatency > 0 {
		h.addLatency(sample)
	}
}

func (h *health) addLatency(sample float64) {
	h.samples = min(h.samples+1, latencySamples)
	h.logLatency += (sample - h.logLatency) / h.samples
}

func logOf(d time.Duration) float64 { return math.Log(float64(max(d, time.Microsecond))) }

// candidate is one backend as weigh sees it.
type candidate struct {
	*health
	// open is set unless its circuit is closed.
	open bool
	// silence is how long it has had calls in flight and answered none.
	silence time.Duration

	// weight and ejected are the results. An ejected backend gets only its circuit's probes.
	weight  float64
	ejected bool
}

// totals add up the evidence of several backends. logLatency is a sum, in which each
// backend is weighted by its good answers, and timed is the sum of those weights.
type totals struct{ calls, failures, timed, logLatency float64 }

// plus adds a backend, or with a sign of -1 takes it out.
func (t totals) plus(h *health, sign float64) totals {
	timed := sign * max(h.calls-h.failures, 0) * min(h.samples, 1)
	return totals{t.calls + sign*h.calls, t.failures + sign*h.failures, t.timed + timed, t.logLatency + timed*h.logLatency}
}

// weigh gives each backend a weight from 0 to 1. The best one that is not ejected gets 1.
// elapsed is the time since it last ran.
func weigh(all []candidate, now, elapsed time.Duration) {
	fade(all, elapsed)
	var closed totals
	anyClosed, leastSuspicion := false, float64(mostSuspicion)
	for _, s := range all {
		if !s.open {
			closed, anyClosed, leastSuspicion = closed.plus(s.health, 1), true, min(leastSuspicion, s.suspicion)
		}
	}
	best := 0.0
	for i := range all {
		s, others := &all[i], closed
		if !s.open {
			others = closed.plus(s.health, -1)
		}
		s.ejected = s.open && anyClosed && !s.sharesTrouble(others)
		suspicion := s.suspicion - leastSuspicion
		if s.ejected || suspicion > sickSuspicion {
			s.coldAt = now
		}
		s.compareWith(others)
		warmth := coldWeight + (1-coldWeight)*min(float64(now-s.coldAt)/float64(warmUp), 1)
		if s.weight = min(warmth, s.speed()*math.Exp(-max(suspicion-harmlessSuspicion, 0))); !s.ejected {
			best = max(best, s.weight)
		}
	}
	for i := range all {
		all[i].weight = min(all[i].weight/best, 1)
	}
}

// fade treats all backends alike, so that a failure which they shared is forgotten together.
func fade(all []candidate, elapsed time.Duration) {
	calls := 0
	for _, s := range all {
		calls += s.fresh
	}
	byCalls := float64(calls) / float64(memoryCalls+memoryCallsPerBackend*len(all))
	kept := math.Exp(-min(max(byCalls, float64(elapsed)/float64(longestMemory)), float64(elapsed)/float64(shortestMemory)))
	for _, s := range all {
		s.calls, s.failures, s.suspicion, s.samples, s.fresh = s.calls*kept, s.failures*kept, s.suspicion*kept, s.samples*kept, 0
	}
}

// sharesTrouble reports whether the others fail about as often, so that ejecting it would gain nothing.
func (h *health) sharesTrouble(others totals) bool {
	theirs := others.failures / (others.calls + 1)
	return theirs >= commonFailures && h.failures/(h.calls+1) <= 2*theirs
}

func (h *health) compareWith(others totals) {
	const priorFailures, leastEvidence = 0.1, 1e-3
	h.othersFailures, h.othersLatency = (others.failures+priorFailures)/(others.calls+1), 0
	if others.timed > leastEvidence {
		h.othersLatency = time.Duration(math.Exp(others.logLatency / others.timed))
	}
}

// speed is the part of the weight that comes of latency.
func (s *candidate) speed() float64 {
	if s.othersLatency == 0 {
		return 1
	}
	// One sample at the others' latency is mixed in, so that few or old samples count for less.
	slowness := math.Exp((s.logLatency - logOf(s.othersLatency)) * s.samples / (s.samples + 1))
	excess := max(slowness, float64(s.silence)/float64(s.othersLatency), harmlessSlowness) / harmlessSlowness
	return max(1/(excess*excess), slowestWeight)
}
