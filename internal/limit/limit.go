// Package limit decides how many calls may run. Each kind of limiter is a file
// that implements [Limiter] and registers itself.
package limit

import (
	"container/list"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// Limiter hands out slots. It is safe for concurrent use.
type Limiter interface {
	// Admit takes a slot if one is free and nobody is waiting. The limiter is
	// crowded if half of its slots or more are then taken.
	Admit() (ok, crowded bool)
	// Enqueue queues a call that Admit turned down, or says why it may not wait.
	Enqueue(Request) (*Waiter, *Refusal)
	// Abandon leaves the queue, and releases the slot if one came meanwhile.
	Abandon(*Waiter)
	// Overdraw takes a slot even if none is free.
	Overdraw()
	// Release gives back a slot.
	Release()
	// Load reports how many calls are running and queued.
	Load() (running, queued int)
	// Configure applies new settings. With nil the limiter is no longer in use,
	// and lets its queue go.
	Configure(*conf.Settings)
}

// Request describes a call that wants to wait for a slot.
type Request struct {
	// TimeLeft is clock.Never if the call has no deadline.
	TimeLeft time.Duration
	// Connects marks a call that opens a connection, which later calls hold while they wait.
	Connects bool
}

// Tuner is a Limiter that learns from calls. A breaker's actor tunes it at each message.
type Tuner interface{ Tune(Observation) Tuning }

// Observation is what an actor has seen since it last tuned a limiter.
type Observation struct {
	Now      time.Duration
	Samples  []metrics.Sample
	InFlight int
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

// Waiter is a call in a queue.
type Waiter struct {
	// Ready is closed when the waiter has been given a slot.
	Ready chan struct{}
	// After MaxWait the call is shed with Expired.
	MaxWait time.Duration
	Expired *Refusal

	element *list.Element // nil once it has a slot
	joined  time.Time
}

// Refusal is why a call was shed.
type Refusal struct {
	// Reason is the name under which the call is counted.
	Reason string
	Err    error
}

// kind describes a kind of limiter.
type kind struct {
	wanted func(*conf.Settings) bool
	build  func() Limiter
}

// kinds is filled in by the init function of each limiter's file.
var kinds []kind

// Group is the limiters of one breaker, or of all the members of a pool. It
// outlasts a reload, so that running calls count against the new limits.
type Group struct{ byKind []Limiter }

// Configure returns the limiters that the settings ask for. With nil it retires all.
func (g *Group) Configure(s *conf.Settings) (inUse []Limiter) {
	if g.byKind == nil {
		g.byKind = make([]Limiter, len(kinds))
	}
	for i, k := range kinds {
		switch l := &g.byKind[i]; {
		case s != nil && k.wanted(s):
			if *l == nil {
				*l = k.build()
			}
			(*l).Configure(s)
			inUse = append(inUse, *l)
		case *l != nil:
			(*l).Configure(nil)
			*l = nil
		}
	}
	return inUse
}
