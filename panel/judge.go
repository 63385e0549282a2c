package panel

import (
	"context"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
)

type result = actors.Result

// defaultPatience stands in for the time that successes take, until there are some.
const defaultPatience = 100 * time.Millisecond

// classify says what an error means, if it came in time. The lists decide,
// then the classifier, and else it is as presumed.
func (t *ticket) classify(err error, presumed Outcome) Outcome {
	policy := t.Gate.Policy
	switch {
	case policy.Whitelisted != nil && policy.Whitelisted(err):
		return Success
	case policy.Ignored != nil && policy.Ignored(err):
		return Ignored
	}
	if classifier := t.handle.panel.options.classifier; classifier != nil {
		if o := classifier(t.handle.id, err); o == Success || o == Failure || o == Ignored {
			return o
		}
	}
	return presumed
}

// verdict is the result of work that returned err. It is classify, plus what
// [CountAsFailure] asks for: that the caller hears nothing.
func (t *ticket) verdict(err error, presumed Outcome) (r result, callerErr error) {
	switch {
	case err == nil:
		return result{Outcome: presumed}, nil
	case errors.Is(err, CountAsFailure):
		return result{Outcome: Failure, Err: err}, nil
	}
	return result{Outcome: t.classify(err, presumed), Err: err}, err
}

func presume(err error) Outcome {
	if err != nil {
		return Failure
	}
	return Success
}

// callerRanOut reports whether a failure came at the caller's deadline, just
// ahead of the context's own timer, as one from a socket's deadline can.
func callerRanOut(caller context.Context, r *result) bool {
	if r.Outcome != Failure {
		return false
	}
	deadline, ok := caller.Deadline()
	return ok && time.Until(deadline) <= 0
}

// callerLeft judges a call, begun at start, whose caller's context has ended.
// A deadline is held against the dependency only if that had longer than
// nearly all of its recent successes took: an impatient caller cannot trip it.
func (t *ticket) callerLeft(caller context.Context, start time.Duration, r *result) {
	r.Outcome, r.Cancelled = Ignored, true
	if errors.Is(caller.Err(), context.Canceled) || t.Gate.Policy.CallerDeadline == conf.CallerDeadlineIgnore || start == 0 {
		return
	}
	clock := t.handle.panel.clock
	end := clock.Now()
	if deadline, ok := caller.Deadline(); ok {
		end = min(end, clock.Reading(deadline))
	}
	patience, known := t.Gate.Breaker.Patience()
	if !known {
		patience = defaultPatience
	}
	if end-start > patience {
		timedOut(r)
	}
}

func timedOut(r *result) {
	r.Outcome, r.Cancelled, r.Err = Timeout, false, ErrTimeout
}

// judgeDirect completes the result of a call that ran under its caller's context.
func (t *ticket) judgeDirect(caller context.Context, r *result) {
	r.End = t.now()
	if caller.Err() != nil || callerRanOut(caller, r) {
		t.callerLeft(caller, t.Start, r)
	}
}
