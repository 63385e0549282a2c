// Package limit decides how many calls may run, and how many may start in a time.
// Each kind of limiter is a file that implements [Limiter] and registers itself.
package limit

import (
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// Limiter lets calls in, each with a slot or a token. It is safe for concurrent use.
type Limiter interface {
	// Admit lets a call in if that is quick to decide and nobody is waiting. The
	// limiter is crowded if half of its slots or more are then taken.
	Admit() (ok, crowded bool)
	// Enqueue decides on a call that Admit did not let in. It queues it, refuses it
	// or, if it returns neither, lets it in.
	Enqueue(Request) (*Waiter, *Refusal)
	// Abandon is for a call that will not run. It leaves the queue, or gives back
	// what the call was let in with. The waiter is nil if the call did not wait.
	Abandon(*Waiter)
	// Overdraw lets a call in even if there is no room.
	Overdraw()
	// Release is for a call that has ended.
	Release()
	// Room is for a caller who would wait outside until a call may be let in.
	Room(Priority) Room
	// Load reports how many calls hold slots, and how many are queued.
	Load() (running, queued int)
	// Configure applies new settings. With nil the limiter is no longer in use,
	// and lets its queue go.
	Configure(*conf.Settings)
}

// Slots is a Limiter of how many calls run at a time.
type Slots interface {
	// Hold notes that calls of a priority other than Normal have taken slots or, with
	// a negative number, given them back.
	Hold(p Priority, slots int)
}

// HasSlots reports whether l is [Slots].
func HasSlots(l Limiter) bool {
	_, ok := l.(Slots)
	return ok
}

// Request describes a call that Admit did not let in.
type Request struct {
	// Now is a reading of the panel's clock.
	Now time.Duration
	// TimeLeft is clock.Never if the call has no deadline.
	TimeLeft time.Duration
	// MaxWait is what is left of max-wait, or conf.Auto.
	MaxWait  time.Duration
	Priority Priority
	// Connects marks a call that opens a connection, which later calls hold while they wait.
	Connects bool
	// Patient marks a call with no deadline and no written timeout, for which a moving queue is progress.
	Patient bool
	// progress is for [Waiter.Renew].
	progress *atomic.Int64
}

// Tuner is a Limiter that learns from calls. A breaker's actor tunes it at each message.
type Tuner interface{ Tune(Observation) Tuning }

// Observation is what an actor has seen since it last tuned a limiter.
type Observation struct {
	Now     time.Duration
	Samples []metrics.Sample
	// InFlight includes all queued calls. Queued is those in the queues of other limiters.
	InFlight, Queued int
	// Recovered means that a probe has just closed the circuit, and Asleep that
	// the breaker has had no calls for a while.
	Recovered, Asleep, Shadow bool
	// WaitedForCPU counts the calls that have waited long for their turn in the Go scheduler.
	WaitedForCPU int
}

// Tuning is a Tuner's decision.
type Tuning struct {
	// InUse is false while calls need not pass through the limiter at all.
	InUse bool
	// Notable is set once the limit has been seen to help, or has shed a call.
	Notable bool
	// Limit is 0 if there is none. Reason gives it and its cause in words.
	Limit  int
	Reason string
	// Usual is how long calls take with no backlog. Those that take over WatchAbove
	// should soon reach Tune, which should in any case run at Again, if that is not 0.
	Usual, WatchAbove, Again time.Duration
	// Slowest is a latency that few calls under the limit exceed.
	Slowest time.Duration
}
