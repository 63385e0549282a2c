package actors

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/retry"
)

// Breaker is the callers' side of an actor. Methods that send a message wait
// for it to take effect; those that return a bool return false if the actor
// had stopped.
type Breaker struct {
	// The first fields share a cache line with the counts of a plain call.
	gate     atomic.Pointer[Gate]
	stride   metrics.Stride
	counters metrics.Counters
	clock    *clock.Clock
	sampler  metrics.Sampler
	lastUsed atomic.Int64
	firstUse atomic.Uint64
	replaced atomic.Pointer[chan struct{}]

	// Fallbacks counts those running under a limit, Queued the waiting calls.
	Fallbacks, Queued atomic.Int32
	// Retries is the retry budget.
	Retries retry.Budget

	id      string
	system  *System
	pid     *actor.PID
	stopped chan struct{}
	final   *Status // written before stopped is closed
}

// Gate returns the gate in force.
func (b *Breaker) Gate() *Gate { return b.gate.Load() }

// Replaced returns a channel that is closed when a new gate is published.
func (b *Breaker) Replaced() <-chan struct{} {
	for {
		if replaced := b.replaced.Load(); replaced != nil {
			return *replaced
		}
		b.replaced.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (b *Breaker) publish(gate *Gate) {
	b.gate.Store(gate)
	if replaced := b.replaced.Swap(nil); replaced != nil {
		close(*replaced)
	}
}

// Awake returns the gate, after waking the actor if it slept.
func (b *Breaker) Awake() *Gate {
	gate := b.gate.Load()
	if gate.Mode == Asleep {
		return b.wake()
	}
	return gate
}

func (b *Breaker) wake() *Gate {
	b.ask(wake{})
	return b.gate.Load()
}

// Count adds one to a counter that has no bearing on the circuit.
func (b *Breaker) Count(c metrics.Counter) {
	stripe := b.counters.Stripe()
	if n := stripe.Count(c); n%512 == 0 {
		b.clock.Now() // which takes long enough for a rival to show
		b.counters.CheckAlone(stripe, c, n)
	}
}

// CountBatch notes a collapser's batch of the given size, which served requests.
func (b *Breaker) CountBatch(size, requests int) {
	b.Awake()
	b.Count(metrics.Batches)
	b.counters.Stripe()[metrics.Collapsed].Add(uint64(requests))
	b.sampler.Batch(size)
}

// LastUsed is the clock reading of its latest call, to within a second.
func (b *Breaker) LastUsed() time.Duration { return time.Duration(b.lastUsed.Load()) }

// FirstUse numbers breakers in order of first use, from 1; 0 is unused.
func (b *Breaker) FirstUse() uint64 { return b.firstUse.Load() }

// Touch makes it count as used just now.
func (b *Breaker) Touch() { b.lastUsed.Store(int64(b.clock.Now())) }

// Busy reports whether any call is queued or running.
func (b *Breaker) Busy() bool {
	counts := b.counters.Read()
	return counts.InFlight() > 0
}

// Trip opens the circuit, unless it is open.
func (b *Breaker) Trip() bool { return b.ask(trip{}) }

// Borrow opens a closed circuit on others' evidence, for its period plus extra.
func (b *Breaker) Borrow(extra time.Duration) bool { return b.ask(borrow{extra}) }

// Reset closes the circuit and forgets its evidence.
func (b *Breaker) Reset() bool { return b.ask(reset{}) }

// Tell counts a success or a failure that no call stands behind.
func (b *Breaker) Tell(healthy bool) bool { return b.ask(tell{healthy}) }

// Force sets or lifts the force that beats the policy's.
func (b *Breaker) Force(f conf.Force) bool { return b.ask(force{f}) }

// Reconfigure replaces the policy.
func (b *Breaker) Reconfigure(p *Policy) bool { return b.ask(reconfigure{p}) }

// Patience is how long 99% of recent successes took, if there were any.
func (b *Breaker) Patience() (d time.Duration, known bool) {
	var m patience
	b.ask(&m)
	return m.p99, m.known
}

// Status describes the breaker, with every call that has returned.
func (b *Breaker) Status(into *Status) {
	if !b.ask(describe{into}) {
		*into = *b.final
		counts := b.counters.Read() // Calls may have ended since.
		into.setCounts(b, &counts)
	}
}

// Retire stops the actor unless it is busy or forced, and reports whether it did.
func (b *Breaker) Retire() bool {
	var m retire
	if b.ask(&m) && !m.retired {
		return false
	}
	<-b.stopped
	return true
}

// Stop stops the actor and waits for that. Running calls can still report.
func (b *Breaker) Stop() {
	b.ask(stop{})
	<-b.stopped
}

// ask uses a channel, not a protoactor future: those race with their own
// timeouts and cost ten times as much.
func (b *Breaker) ask(m message) bool {
	r := &request{message: m, answered: make(chan struct{})}
	b.send(r)
	select {
	case <-r.answered:
	case <-b.stopped: // What was queued behind a stop is dropped in silence.
	}
	return r.applied
}

func (b *Breaker) send(r *request) {
	select {
	case <-b.stopped:
	default:
		b.system.actors.Root.Send(b.pid, r)
	}
}
