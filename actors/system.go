// Package actors runs each breaker as a protoactor actor, which alone changes
// its state and owns its statistics. Users' code never runs in an actor.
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
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// Host is what actors need of their panel. Its functions must not block.
type Host struct {
	Clock  *clock.Clock
	Logger *slog.Logger
	// Notify is told of each transition.
	Notify func(id string, t gate.Transition)
	// Rejection makes the error of a circuit that is open until the given time.
	Rejection func(id string, until time.Time) error
	// Refs lists the actors. It is not called from one, so it may block.
	Refs func() []*gate.Ref
}

// System hosts the actors of one panel.
type System struct {
	host       Host
	actors     *actor.ActorSystem
	dispatcher *dispatcher
	sweeper    sweeper
	// One Props serves all actors, which saves 240 bytes each. Its producer runs only
	// inside Spawn, since an actor that never panics is never restarted.
	props    *actor.Props
	spawning *breakerActor
	// firstUses numbers the breakers in order of first use.
	firstUses  atomic.Uint64
	recoveries atomic.Uint64
}

// NewSystem returns a system with no actors.
func NewSystem(host Host) *System {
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
	s := &System{host: host, actors: actors, dispatcher: newDispatcher(), sweeper: sweeper{refs: host.Refs}}
	s.props = actor.PropsFromProducer(func() actor.Actor { return s.spawning },
		actor.WithDispatcher(s.dispatcher), actor.WithMailbox(actor.UnboundedLockfree()))
	return s
}

// Close is called once, after its breakers have been stopped.
func (s *System) Close() {
	s.sweeper.close()
	close(s.dispatcher.closed)
	s.actors.Shutdown()
}

// Recoveries counts the times that any of its circuits has ceased to be open,
// or has gone to sleep waiting for a probe.
func (s *System) Recoveries() uint64 { return s.recoveries.Load() }

// Spawn starts the actor of a closed breaker. It is not safe for concurrent use.
func (s *System) Spawn(id string, policy *gate.Policy) *gate.Ref {
	ref := &gate.Ref{ID: id, Clock: s.host.Clock, Stopped: make(chan struct{})}
	s.spawning = newBreakerActor(s, ref, policy)
	pid := s.actors.Root.Spawn(s.props)
	s.spawning = nil
	ref.Deliver = func(r *gate.Request) {
		select {
		case <-ref.Stopped:
		default:
			s.actors.Root.Send(pid, r)
		}
	}
	return ref
}
