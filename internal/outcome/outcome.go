// Package outcome is the one table of the ways in which a call can end.
// Counters, the circuit, fallbacks, the request log and the metrics all read it.
package outcome

// Outcome is a row of the table.
type Outcome uint8

// Users see only the outcomes from Success to Shed. Each later one is counted as
// one of those, and differs from it in its effect.
const (
	// None is the outcome of a call that was not counted, or has not ended.
	None Outcome = iota
	Success
	Failure
	Timeout
	Ignored
	Rejected
	Shed
	// Cancelled is a call that its caller gave up on.
	Cancelled
	// Unanswered is a cancelled call of a dependency that has stopped answering anyone.
	Unanswered
	// Excused is a call that went wrong because of this process: it lost its
	// time in our own queue, or the process was paused.
	Excused
	// PartialFailure is a failure of a dependency that still serves other kinds
	// of call, as a read-only database does.
	PartialFailure
	// Overloaded is a failure in which the dependency said that it has too much to do.
	Overloaded
	// RateLimited is a shed call that shed-is-failure leaves alone, since it says
	// nothing of the dependency.
	RateLimited
)

// Evidence is what a call says about its dependency.
type Evidence uint8

// The kinds of evidence.
const (
	NoEvidence Evidence = iota
	Healthy
	Unhealthy
)

var table = [...]struct {
	name      string
	countedAs Outcome
	evidence  Evidence
	fallback  bool
	// hystrixEvent is the outcome's name in the request log.
	hystrixEvent string
}{
	None:           {"uncounted", None, NoEvidence, false, ""},
	Success:        {"success", Success, Healthy, false, "SUCCESS"},
	Failure:        {"failure", Failure, Unhealthy, true, "FAILURE"},
	Timeout:        {"timeout", Timeout, Unhealthy, true, "TIMEOUT"},
	Ignored:        {"ignored", Ignored, NoEvidence, false, "BAD_REQUEST"},
	Rejected:       {"rejected", Rejected, NoEvidence, true, "SHORT_CIRCUITED"},
	Shed:           {"shed", Shed, NoEvidence, true, "THREAD_POOL_REJECTED"},
	Cancelled:      {"cancelled", Ignored, NoEvidence, false, "CANCELLED"},
	Unanswered:     {"unanswered", Ignored, Unhealthy, false, "CANCELLED"},
	Excused:        {"excused", Ignored, NoEvidence, true, "TIMEOUT"},
	PartialFailure: {"partial failure", Failure, Healthy, true, "FAILURE"},
	Overloaded:     {"overloaded", Failure, Unhealthy, true, "FAILURE"},
	RateLimited:    {"rate limited", Shed, NoEvidence, true, "RATE_LIMITED"},
}

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if int(o) >= len(table) {
		o = None
	}
	return table[o].name
}

// CountedAs is the outcome that users see.
func (o Outcome) CountedAs() Outcome { return table[o].countedAs }

// Evidence is the outcome's effect on the circuit.
func (o Outcome) Evidence() Evidence { return table[o].evidence }

// WantsFallback reports whether a fallback answers for such a call.
func (o Outcome) WantsFallback() bool { return table[o].fallback }

// HystrixEvent is the outcome's name in the request log.
func (o Outcome) HystrixEvent() string { return table[o].hystrixEvent }
