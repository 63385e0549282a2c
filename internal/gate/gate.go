// Package gate is all that a breaker's actor and its callers share.
//
// Asking an actor takes a microsecond or more, so callers seldom do. The actor
// publishes a [Gate], which callers read, and drains the counters that they add
// to. The gate says how many more failures could trip the circuit. Only the call
// that uses those up, a probe, or the first call after a pause sends a message
// and waits.
package gate

import (
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Mode is what a gate does with a call.
type Mode uint8

// The modes.
const (
	Pass     Mode = iota // let it in
	Reject               // turn it away
	Probe                // ask the actor whether it may be a probe
	Shadow               // let it in, where Reject would have applied
	Asleep               // wake the actor, then look again
	Disabled             // call the function directly
	Retired              // the actor is gone, or going: look the id up again
)

// Gate is the actor's latest decision. It never changes: the actor publishes a new one.
type Gate struct {
	Mode  Mode
	State circuit.State
	// Probing is set while a probe may be running.
	Probing bool
	// Yields makes an admitted call let other goroutines run first. A server that is
	// short of CPU has its backlog in the Go scheduler, where no limit can see it.
	// Yielding lets the waiting requests come to the gate and be counted.
	Yields bool
	// Direct is set if calls are simply rejected, or run once under their callers' own contexts.
	Direct bool
	// HasSlots is set if one of the Limiters counts running calls.
	HasSlots bool
	// Rules are a copy of the policy's, so that a call reads one cache line less.
	Rules

	Ref        *Ref
	Generation *Generation
	Limiters   []limit.Limiter
	Policy     *Policy
	// Rejection is shared by all rejected calls, so that they allocate nothing.
	Rejection error
	// Window is nil unless the window is a number of calls.
	Window *CallWindow
	// Force is the one in effect, from a file or from code.
	Force conf.Force
}

// Policy is a breaker's settings, made ready for use. It never changes.
type Policy struct {
	Limiters []limit.Limiter
	// Classify applies the lists of errors and the user's classifier. It returns
	// outcome.None if they have no opinion, and is nil if there are none.
	Classify func(error) outcome.Outcome
	// Retries applies retried-errors and unretried-errors to an error that is, or is not,
	// a failure. It is nil if both are empty.
	Retries func(err error, failure bool) bool
	// Server is set for a breaker that guards incoming requests.
	Server bool
	// Settings may be shared with other breakers.
	*conf.Settings
}

// Rules are the settings that every call reads.
type Rules struct {
	Inline bool
	// Cancels says which interruptions end the context of the work.
	Cancels deadline.Mode
	// Attempts is set if a call is made in attempts, and TimeAll by a slow-call rule.
	Attempts, TimeAll bool
	// Adaptive is set by max-concurrent-calls = auto.
	Adaptive bool
	Timeout  time.Duration
}

// Rules returns the settings that every call reads.
func (p *Policy) Rules() Rules {
	r := Rules{
		Inline:   p.Isolation == conf.IsolationInline,
		Attempts: p.MaxAttempts > 1 || p.AttemptTimeout > 0 || p.HedgeBudget > 0, TimeAll: p.SlowCallDuration > 0, Timeout: p.CallTimeout,
		Adaptive: p.MaxConcurrentCalls == conf.Auto,
	}
	if p.CancelOnTimeout {
		r.Cancels |= deadline.EndsOnTimeout
	}
	if p.CancelWithCaller {
		r.Cancels |= deadline.EndsWithCaller
	}
	return r
}

// Generation lasts from one transition to the next. A result moves the circuit
// only if its call began in the generation that is still the gate's.
type Generation struct {
	// Streak counts the failures in a row.
	Streak, Failures, Slow Allowance
	SlowCancelled          atomic.Uint64
	// timeouts counts those of the streak.
	timeouts atomic.Uint64
	// AlwaysAsk is set while even a success could trip the circuit.
	AlwaysAsk atomic.Bool
}

// Allowance is a count that callers add to, and the limit that the actor has set
// for it. The call that reaches the limit asks the actor to check the circuit.
type Allowance struct{ Count, Limit atomic.Uint64 }

// Use adds one to the count.
func (a *Allowance) Use() (count uint64, usedUp bool) {
	count = a.Count.Add(1)
	return count, count >= a.Limit.Load()
}

// Succeed notes a success, and reports whether the actor must check the circuit.
func (g *Generation) Succeed() (ask bool) {
	if g.Streak.Count.Load() != 0 { // Reading alone keeps the cache line shared.
		g.Streak.Count.Store(0)
	}
	return g.AlwaysAsk.Load()
}

// Fail is Succeed for a failure.
func (g *Generation) Fail(timeout bool) (ask bool, streak uint64) {
	streak, tooLong := g.Streak.Use()
	if streak == 1 && g.timeouts.Load() != 0 {
		g.timeouts.Store(0)
	}
	if timeout {
		g.timeouts.Add(1)
	}
	_, tooMany := g.Failures.Use()
	return tooLong || tooMany || g.AlwaysAsk.Load(), streak
}

// TimeoutsInStreak can be a few short when failures race with each other.
func (g *Generation) TimeoutsInStreak() uint64 { return min(g.timeouts.Load(), g.Streak.Count.Load()) }
