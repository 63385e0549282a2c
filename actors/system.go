// Package actors runs each breaker as a protoactor actor, which alone changes
// its state and owns its metrics.
//
// Asking an actor takes a microsecond or more, so callers seldom do. The actor
// publishes a [Gate], which callers read, and drains the counters that they
// add to. The gate says how many more failures could trip the circuit; only the
// call that uses those up, a probe, or the first call after a pause sends a
// message and waits. Users' code never runs in an actor.
//
// Programs import package panel, not this one.
package actors

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/breakerpanel/breakerpanel/internal/clock"
)

// System hosts the actors of one panel.
type System struct {
	actors     *actor.ActorSystem
	dispatcher *dispatcher
	clock      *clock.Clock
	logger     *slog.Logger
	notify     func(Event)
	// firstUses numbers the breakers in order of first use.
	firstUses  atomic.Uint64
	recoveries atomic.Uint64
}

// NewSystem returns a system whose actors pass each transition to notify,
// which must not block.
func NewSystem(c *clock.Clock, logger *slog.Logger, notify func(Event)) *System {
	quiet := slog.New(slog.DiscardHandler)
	actors := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return quiet }),
		// A dead letter starts a goroutine that lives for this long.
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	// protoactor's table of actors has 32,768 shards: 3 MB of pointers for every
	// garbage collection to trace. Its first 32 do, since a PID is looked up once.
	table := actors.ProcessRegistry.LocalPIDs
	table.LocalPIDs = slices.Clone(table.LocalPIDs[:1])
	return &System{actors: actors, dispatcher: newDispatcher(), clock: c, logger: logger, notify: notify}
}

// Close is called once, after its breakers have been stopped.
func (s *System) Close() {
	close(s.dispatcher.closed)
	s.actors.Shutdown()
}

// Recoveries counts the times that any of its circuits has ceased to be open.
func (s *System) Recoveries() uint64 { return s.recoveries.Load() }

// Spawn starts the actor of a closed breaker.
func (s *System) Spawn(id string, policy *Policy) *Breaker {
	b := &Breaker{id: id, system: s, clock: s.clock, stopped: make(chan struct{})}
	b.sampler.Stride, b.sampler.Counters = &b.stride, &b.counters
	k := newKeeper(b, policy)
	// The producer returns the same keeper each time, so no restart loses state.
	b.pid = s.actors.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return k }, actor.WithDispatcher(s.dispatcher)))
	return b
}
