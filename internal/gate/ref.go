package gate

import (
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/broadcast"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

// Ref is a reference to one breaker's actor.
type Ref struct {
	// The fields that every call uses come first, to share cache lines.
	gate     atomic.Pointer[Gate]
	lastUsed atomic.Int64
	Clock    *clock.Clock
	Sampler  metrics.Sampler
	Counters metrics.Counters

	// Fallbacks counts those that run under a limit, Queued the waiting calls, and
	// Abandoned those that run on after their callers have walked away, with the hedges.
	Fallbacks, Queued, Abandoned atomic.Int32
	// WaitedForCPU counts the calls that yielded and had to wait long. See Gate.Yields.
	WaitedForCPU atomic.Int32
	// HasFallback is set by the first call that brings one.
	HasFallback atomic.Bool
	// FirstUse numbers breakers in order of first use, from 1; 0 is unused.
	FirstUse atomic.Uint64
	replaced broadcast.Signal
	Sheds    limit.Sheds
	Errors   timeline.ErrorSampler
	// HedgeDelay is when a call's second attempt starts, or 0 while none should.
	HedgeDelay atomic.Int64

	ID string
	// Deliver puts a request in the actor's mailbox.
	Deliver func(*Request)
	// Stopped is closed when the actor has stopped. Final is written before that.
	Stopped chan struct{}
	Final   *Snapshot
}

// Gate returns the gate in force.
func (r *Ref) Gate() *Gate { return r.gate.Load() }

// Publish is for the actor.
func (r *Ref) Publish(g *Gate) {
	r.gate.Store(g)
	r.replaced.Send()
}

// MarkStopped is the actor's last act.
func (r *Ref) MarkStopped() {
	close(r.Stopped)
	r.replaced.Send()
}

// Replaced returns a channel that is closed when a new gate is published or the actor stops.
func (r *Ref) Replaced() <-chan struct{} { return r.replaced.Next() }

// Awake returns the gate, after waking the actor if it slept.
func (r *Ref) Awake() *Gate {
	if r.Gate().Mode == Asleep {
		r.Ask(Wake{})
	}
	return r.Gate()
}

// Ask sends a message and waits for it to take effect. It returns false if the
// actor had stopped. It uses a channel because protoactor's futures race with
// their own timeouts and cost ten times as much.
func (r *Ref) Ask(m Message) bool {
	request := &Request{Message: m, Answered: make(chan struct{})}
	r.Deliver(request)
	select {
	case <-request.Answered:
	case <-r.Stopped: // What was queued behind a stop is dropped.
	}
	return request.Applied
}

// Tell sends a message and does not wait.
func (r *Ref) Tell(m Message) { r.Deliver(&Request{Message: m}) }

// Count adds one to a counter that has no bearing on the circuit.
func (r *Ref) Count(c metrics.Counter) {
	stripe := r.Counters.Stripe()
	if n := stripe.Count(c); n%512 == 0 {
		r.Clock.Now() // which takes long enough for another user of the stripe to show
		r.Counters.CheckAlone(stripe, c, n)
	}
}

// InFlight is how many calls are queued or running.
func (r *Ref) InFlight() int {
	counts := r.Counters.Read()
	return counts.InFlight()
}

// LastUsed is the clock reading of the latest call, to within a second.
func (r *Ref) LastUsed() time.Duration { return time.Duration(r.lastUsed.Load()) }

// MarkUsed sets LastUsed.
func (r *Ref) MarkUsed(at time.Duration) { r.lastUsed.Store(int64(at)) }
