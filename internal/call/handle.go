package call

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// Env is what all the calls of one panel share.
type Env struct {
	// Looking for a value in a context takes time, so calls look for a timeout of
	// their own, or for an observer, only once the program has made one.
	overridden, Observed atomic.Bool

	Watch   *deadline.Watch
	Workers *workers.Pool
	Logger  *slog.Logger
	// Find returns a handle's actor, and spawns it if need be. A pinned one is
	// never refused or evicted.
	Find func(h *Handle, pin bool) (*gate.Ref, error)
	// Hold returns the actor of a balancer's backend, as registry.Registry.Hold does.
	Hold func(id string) (ref *gate.Ref, release func(gone bool))
	// Life ends when the panel closes.
	Life context.Context
	// Raise repeats a worker's panic in the caller.
	Raise func(*Panic)
	// Observe returns the context that replaces the caller's, and an observer if a
	// hook or a request log follows the call.
	Observe func(context.Context, *Handle) (context.Context, Observer)

	hedgeTimers sync.Pool
	resultTypes sync.Map // reflect.Type to *resultType
}

// Observer follows one call.
type Observer interface {
	Notes() *Notes
	End(Result)
}

// Handle leads to the live actor of one id, even after an eviction.
type Handle struct {
	ref atomic.Pointer[gate.Ref] // nil while there is no room for a breaker
	Env *Env
	// firstType spares most calls a look into Env.resultTypes.
	firstType atomic.Pointer[resultType]
	ID        string
	// Server marks a breaker that guards incoming requests.
	Server atomic.Bool
	lines  atomic.Pointer[limit.ByPriority[line]] // nil until somebody waits
}

// HandleOf returns the handle inside a *panel.Breaker. Package panel sets it, so
// that its own subpackages can reach what its users cannot.
var HandleOf func(breaker any) *Handle

// Bind ties the handle to an actor.
func (h *Handle) Bind(ref *gate.Ref) { h.ref.Store(ref) }

// noActor is the gate of a handle that has never had an actor.
var noActor = &gate.Gate{Mode: gate.Retired}

// Gate returns the gate of the handle's latest actor.
func (h *Handle) Gate() *gate.Gate {
	if ref := h.ref.Load(); ref != nil {
		return ref.Gate()
	}
	return noActor
}

// Live returns the id's actor. With an error it returns the last one, or nil.
func (h *Handle) Live() (*gate.Ref, error) {
	last := h.ref.Load()
	if last != nil && last.Gate().Mode != gate.Retired {
		return last, nil
	}
	ref, err := h.Env.Find(h, false)
	if err != nil {
		return last, err
	}
	h.Bind(ref)
	return ref, nil
}

// Pin keeps the id's breaker for as long as the panel lasts.
func (h *Handle) Pin() {
	if ref, err := h.Env.Find(h, true); err == nil {
		h.Bind(ref)
	}
}

// Command sends a message and waits, again if it raced with an eviction.
func (h *Handle) Command(m gate.Message) {
	for {
		if ref, err := h.Live(); err != nil || ref.Ask(m) {
			return
		}
	}
}

// WithTimeout returns a context under which the handle's calls have the given timeout.
func (h *Handle) WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	if !h.Env.overridden.Load() {
		h.Env.overridden.Store(true)
	}
	return &timeoutOverride{ctx, h, timeout}
}

type timeoutKey struct{ ref *gate.Ref }

type timeoutOverride struct {
	context.Context
	handle  *Handle
	timeout time.Duration
}

func (*timeoutOverride) String() string { return "breakerpanel.WithTimeout" }

func (o *timeoutOverride) Value(key any) any {
	// An evicted breaker has another actor when it comes back, so the ids are compared.
	if k, ok := key.(timeoutKey); ok && k.ref.ID == o.handle.ID && k.ref.Clock == o.handle.Env.Watch.Clock() {
		return o
	}
	return o.Context.Value(key)
}

func overrideOf(ctx context.Context, ref *gate.Ref) *timeoutOverride {
	o, _ := ctx.Value(timeoutKey{ref}).(*timeoutOverride)
	return o
}

// Traits say what a call's work needs of its context.
type Traits uint16

const (
	// Adapted work must see no deadline that its caller or the settings did not ask for.
	Adapted Traits = 1 << iota
	// MayStream work may have its timeout lifted.
	MayStream
	// InParts work is paused and resumed, from any goroutine.
	InParts
	// Continues marks a step of work that was let in earlier. It is never refused.
	Continues
	// Kept work may use its context after the call has ended.
	Kept
	// Connects marks work that opens a connection for a pool.
	Connects
	// ShowsDeadline work heeds only the Deadline of its context.
	ShowsDeadline
	// Blocks marks work that waits for something to happen, for any time.
	Blocks
	// Unmetered work takes no token of a rate limit.
	Unmetered
	// ByHand work is ended by its caller, who may begin a transaction in it.
	ByHand
	// outlives marks a function whose result may go on using the context.
	outlives
	// commits marks such a result that is known to hold a transaction.
	commits
)

// contextOptions works out a call's timeouts.
func (h *Handle) contextOptions(ctx context.Context, g *gate.Gate, t Traits) deadline.Options {
	o := deadline.Options{Timeout: h.timeoutSetting(ctx, g), Mode: g.Cancels}
	if t != 0 {
		// A standard context cannot stop following its parent, as work that is to
		// run on after its timeout needs.
		if t&commits != 0 || t&(outlives|ByHand) != 0 && o.Mode&deadline.EndsOnTimeout != 0 {
			o.Mode |= deadline.Standard
		}
		if t&(MayStream|InParts) != 0 {
			o.Mode, o.Idle = o.Mode|deadline.Provisional, max(g.Policy.IdleTimeout, 0)
		}
		if t&Kept != 0 {
			o.Mode |= deadline.Provisional | deadline.Kept
		}
	}
	if o.Timeout != conf.Auto {
		if o.Timeout == 0 && o.Idle == 0 && o.Mode&deadline.EndsWithCaller != 0 {
			o.Mode |= deadline.Mirrors
		}
		return o
	}
	switch callers, ok := ctx.Deadline(); {
	case ok && o.Mode&deadline.EndsWithCaller != 0:
		o.Timeout, o.Mode = 0, o.Mode|deadline.CallersDeadline
	case ok: // The work runs on without its caller, but not for ever.
		o.Timeout = max(conf.AutoTimeout, time.Until(callers))
	case t&(InParts|MayStream) != 0:
		o.Timeout, o.Mode = max(conf.AutoTimeout, o.Idle), o.Mode|deadline.Renewable
	case t&(Adapted|outlives) != 0 && t&ShowsDeadline == 0:
		o.Timeout, o.Mode = conf.AutoTimeout, o.Mode|deadline.Provisional
	default:
		o.Timeout = conf.AutoTimeout
	}
	return o
}

// HasAdaptiveLimit reports whether a call may have to wait under max-concurrent-calls = auto.
func (h *Handle) HasAdaptiveLimit() bool {
	g := h.Gate()
	return g.Limiters != nil && g.Policy.MaxConcurrentCalls == conf.Auto
}

// timeoutSetting is the call-timeout of one call, which may be conf.Auto.
func (h *Handle) timeoutSetting(ctx context.Context, g *gate.Gate) time.Duration {
	if h.Env.overridden.Load() {
		return overriddenTimeout(ctx, g)
	}
	return g.Timeout
}

func overriddenTimeout(ctx context.Context, g *gate.Gate) time.Duration {
	if override := overrideOf(ctx, g.Ref); override != nil {
		return override.timeout
	}
	return g.Timeout
}

// Bound returns a context that ends at the handle's call-timeout, for work that is no call.
func (h *Handle) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if ref, _ := h.Live(); ref != nil && ref.Gate().Policy.Enabled {
		if o := h.contextOptions(ctx, ref.Gate(), Adapted); o.Timeout > 0 {
			c := new(deadline.Context)
			o.Mode |= deadline.EndsWithCaller
			c.Begin(ctx, h.Env.Watch, nil, o)
			return c, c.End
		}
	}
	return ctx, func() {}
}
