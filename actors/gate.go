package actors

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/bulkhead"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
)

// Policy is a breaker's settings, made ready for use. It never changes.
type Policy struct {
	// Bulkhead is nil if there is no limit.
	Bulkhead *bulkhead.Bulkhead
	// Whitelisted and Ignored are nil if their lists are empty.
	Whitelisted, Ignored func(error) bool
	conf.Settings
}

// Retries reports whether a call is made in attempts.
func (p *Policy) Retries() bool { return p.MaxAttempts > 1 || p.AttemptTimeout > 0 }

// Mode is what a gate does with a call.
type Mode uint8

// The modes.
const (
	Pass     Mode = iota // let it in
	Reject               // turn it away
	Probe                // ask the actor for a probe's place
	Shadow               // let it in, where Reject would have applied
	Asleep               // wake the actor, then look again
	Disabled             // call the function directly
	Retired              // the actor is gone, or going: look the id up again
)

// Gate is the actor's standing answer to callers. It never changes: the actor
// publishes a new one.
type Gate struct {
	Mode  Mode
	State circuit.State
	// Plain is true if Mode is Pass and calls need nothing but a timeout and a
	// count. Such calls then read only this cache line, hence the copies below.
	Plain           bool
	Bare            bool // plain, and with no timeout either
	Inline          bool
	CancelOnTimeout bool
	CallTimeout     time.Duration

	Breaker *Breaker
	Policy  *Policy
	// Rejection is shared by all rejected calls, so that they allocate nothing.
	Rejection *OpenError
	epoch     *epoch
	// Force is the one in effect, from a file or from code.
	Force conf.Force
}

func (g *Gate) setPolicy(p *Policy) {
	g.Policy, g.CallTimeout, g.CancelOnTimeout = p, p.CallTimeout, p.CancelOnTimeout
	g.Inline = p.Isolation == conf.IsolationInline
	g.Plain = g.Mode == Pass && p.Bulkhead == nil && p.SlowCallDuration == 0 && p.CancelWithCaller && !p.Retries()
	g.Bare = g.Plain && p.CallTimeout == 0
}

// An epoch lasts from one transition to the next. A result moves the circuit
// only if the epoch in which its call began is still the gate's.
type epoch struct {
	streak atomic.Uint64
	// askAlways is set while even a success could trip the circuit.
	askAlways      atomic.Bool
	failures, slow allowance
	slowCancelled  atomic.Uint64
}

// An allowance is used up when its count reaches the limit that the actor set.
type allowance struct{ count, limit atomic.Uint64 }

func (a *allowance) use() (usedUp bool) { return a.count.Add(1) >= a.limit.Load() }

// succeed and fail note a result, and report whether the actor must judge it.
func (e *epoch) succeed() bool {
	if e.streak.Load() != 0 { // Reading keeps the cache line shared.
		e.streak.Store(0)
	}
	return e.askAlways.Load()
}

func (e *epoch) fail(maxFailures int) (ask bool, streak uint64) {
	streak = e.streak.Add(1)
	usedUp := e.failures.use()
	return usedUp || reached(streak, maxFailures) || e.askAlways.Load(), streak
}

func reached(streak uint64, maxFailures int) bool {
	return maxFailures > 0 && streak >= uint64(maxFailures)
}

// ErrOpen matches every *OpenError.
var ErrOpen error = &OpenError{}

// OpenError is returned for a call that the circuit rejected.
type OpenError struct {
	// ID is the breaker's id.
	ID    string
	until time.Time
}

func (e *OpenError) Error() string {
	if e.ID == "" {
		return "circuit breaker is open"
	}
	return fmt.Sprintf("circuit breaker %q is open", e.ID)
}

// Is makes errors.Is(err, ErrOpen) true.
func (e *OpenError) Is(target error) bool { return target == ErrOpen }

// RetryAfter is the time left until the circuit lets a probe in. It is 0 when
// that has passed or is unknown: while half-open, and while forced open.
func (e *OpenError) RetryAfter() time.Duration { return max(time.Until(e.until), 0) }
