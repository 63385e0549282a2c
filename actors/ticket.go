package actors

import (
	"cmp"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// Outcome is how a call ended. It is 0 for a call that was not counted.
type Outcome uint8

// The outcomes.
const (
	Success Outcome = iota + 1
	Failure
	Timeout
	Ignored
	Rejected
	Shed
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if o < Success || o > Shed {
		return "uncounted"
	}
	return [...]string{"success", "failure", "timeout", "ignored", "rejected", "shed"}[o-Success]
}

func (o Outcome) counter() metrics.Counter {
	return [...]metrics.Counter{
		Success: metrics.LateSuccesses, Failure: metrics.Failures, Timeout: metrics.Timeouts,
		Ignored: metrics.Ignored, Rejected: metrics.Rejected, Shed: metrics.Shed,
	}[o]
}

func (o Outcome) kind() metrics.Kind {
	switch o {
	case Success:
		return metrics.Good
	case Failure, Timeout:
		return metrics.Bad
	}
	return metrics.Neither
}

// Ticket is a call's admission. It runs on callers' goroutines, never in the actor.
type Ticket struct {
	// Gate is the gate that let the call in.
	Gate *Gate
	// Start is a clock reading, or 0 if the call is not timed.
	Start  time.Duration
	stripe *metrics.Stripe
	probe  circuit.ProbeID
	weight uint16
	// Watched says that, sampled or not, the call is timed if it lasts.
	Watched bool
}

// Admit lets a call with the given timeout through a gate whose mode is Pass,
// Probe or Shadow. It fails if that gate has been replaced: look again.
func (t *Ticket) Admit(gate *Gate, timeout time.Duration) bool {
	b := gate.Breaker
	stripe := b.counters.Stripe()
	n := stripe.Count(metrics.Started)
	t.Gate, t.stripe, t.weight = gate, stripe, b.stride.Weight(n)
	// Read after counting: an actor that retires either sees this call or is seen.
	if b.gate.Load() == gate && gate.Plain && t.weight == 0 {
		return true
	}
	return t.admitWithCare(n, timeout)
}

func (t *Ticket) admitWithCare(n uint64, timeout time.Duration) bool {
	gate, b := t.Gate, t.Gate.Breaker
	if b.gate.Load() != gate || gate.Mode != Pass && !t.admitUnclosed(timeout) {
		t.Leave()
		return false
	}
	if t.weight != 0 || gate.Policy.SlowCallDuration > 0 {
		t.Start = b.clock.Now()
		if t.weight != 0 {
			b.counters.CheckAlone(t.stripe, metrics.Started, n)
		}
	}
	return true
}

func (t *Ticket) admitUnclosed(timeout time.Duration) bool {
	if t.Gate.Mode == Shadow {
		t.stripe.Count(metrics.WouldReject)
		return true
	}
	m := &startProbe{callTimeout: timeout}
	t.Gate.Breaker.ask(m)
	t.probe = m.id
	return m.id != 0
}

// IsProbe reports whether the call is a probe.
func (t *Ticket) IsProbe() bool { return t.probe != 0 }

// MayRepeat reports whether the circuit has no objection to another attempt: it
// is closed and has not moved since the call began, or it is in shadow mode.
func (t *Ticket) MayRepeat() bool {
	now := t.Gate.Breaker.gate.Load()
	return t.Gate.Mode == Pass && now.epoch == t.Gate.epoch || now.Force == conf.ForceClosed
}

// Linger is called before Report if the call runs on after that, until Leave.
func (t *Ticket) Linger() { t.stripe.Count(metrics.Started) }

// Leave ends a call that lingered.
func (t *Ticket) Leave() { t.stripe.Count(metrics.Withdrawn) }

// Result is how a call ended.
type Result struct {
	Outcome Outcome
	// Cancelled marks an Ignored call that its caller gave up on.
	Cancelled bool
	Err       error
	// End is a clock reading, needed if the ticket has a Start. If it has none
	// but was Watched, Began may be a reading from just after the start.
	Began, End time.Duration
}

// Succeed is Report for the commonest case: the success of a call that was not
// timed, through a plain gate. It fails, and counts nothing, if that is gone.
func (t *Ticket) Succeed() bool {
	gate := t.Gate
	if gate.Breaker.gate.Load() != gate {
		return false
	}
	t.stripe.Count(metrics.Successes)
	if gate.epoch.succeed() {
		gate.Breaker.ask(&judge{epoch: gate.epoch})
	}
	return true
}

// Report counts the call, once. If that moves the circuit, it has moved by the
// time Report returns.
func (t *Ticket) Report(r Result) {
	b := t.Gate.Breaker
	gate := b.Awake()
	slow := r.End != 0 && t.measure(r)
	if gate.epoch != t.Gate.epoch || t.Gate.Mode != Pass {
		t.count(r.Outcome)
		if t.probe != 0 {
			b.ask(&endProbe{id: t.probe, kind: r.Outcome.kind(), err: r.Err})
		}
		return
	}

	var (
		ask    bool
		streak uint64
	)
	e := gate.epoch
	switch {
	case r.Outcome == Success:
		t.stripe.Count(metrics.Successes)
		ask = e.succeed()
	case r.Outcome.kind() == metrics.Bad, r.Outcome == Shed && gate.Policy.ShedIsFailure:
		t.count(r.Outcome)
		ask, streak = e.fail(gate.Policy.MaxFailures)
	case r.Cancelled && slow:
		t.count(r.Outcome)
		e.slowCancelled.Add(1)
	default:
		t.count(r.Outcome)
		return
	}
	if slow && (e.slow.use() || e.askAlways.Load()) || ask {
		b.ask(&judge{epoch: e, streak: streak, err: r.Err})
	}
}

func (t *Ticket) count(o Outcome) {
	t.stripe.Count(o.counter())
	if o == Rejected { // It waited in a queue, and so had started.
		t.Leave()
	}
}

// lasting is long enough for every Watched call to have been timed.
const lasting = 2 * time.Millisecond

// measure records the call's duration and reports whether it was slow.
func (t *Ticket) measure(r Result) (slow bool) {
	b, took := t.Gate.Breaker, r.End-cmp.Or(t.Start, r.Began)
	if sure := t.Watched && took >= lasting; sure || t.weight != 0 {
		b.lastUsed.Store(int64(r.End))
		b.sampler.Call(took, t.weight, sure, r.Outcome.kind())
	}
	limit := t.Gate.Policy.SlowCallDuration
	return limit > 0 && took > limit
}
