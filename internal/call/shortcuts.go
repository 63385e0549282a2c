package call

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// The two shortcuts in this file change no result. Each is here because it was
// measured to save over a fifth of the time of the calls that take it.

// DirectGate returns the gate if its calls need no context of their own.
func (h *Handle) DirectGate() *gate.Gate {
	if ref := h.ref.Load(); ref != nil {
		if g := ref.Gate(); g.Direct && g.Mode == gate.Pass {
			return g
		}
	}
	return nil
}

// RunDirect is Run through a DirectGate. Such a call does so little that Run's
// own steps would be nearly half of its cost.
func RunDirect[T any](ctx context.Context, h *Handle, g *gate.Gate, w Work[T]) (value T, err error) {
	c := Call{caller: ctx, gate: g}
	_, bounded := ctx.Deadline()
	if bounded || h.Env.overridden.Load() || ctx.Err() != nil || Nested(ctx, g) || !c.enter() {
		value, r := Run(ctx, h, w)
		return value, r.Err
	}
	if g.Limiters != nil {
		if _, err := c.takeSlots(0, 0); err != nil {
			return value, err
		}
	}
	returned := false
	defer func() {
		if !returned {
			c.failUnless(&returned)
		}
	}()
	if w.WithValue != nil { // This is w.run, which is too large to be inlined.
		value, err = w.WithValue(c.caller)
	} else {
		err = w.ErrorOnly(c.caller)
	}
	if err != nil || !c.succeed() {
		err = c.finishWork(err).Err
	}
	returned = true
	return value, err
}

// succeed is finish for the success of a call that was not timed, under a gate
// that has not changed. It reports whether it has counted the call.
func (c *Call) succeed() bool {
	g := c.gate
	if c.start != 0 || c.stripe == nil || g.Mode != gate.Pass || g.Ref.Gate() != g || c.caller.Err() != nil {
		return false
	}
	if w := c.watched; w != nil {
		w.mu.Lock()
		c = &w.call
	}
	ok := c.outcome == outcome.None &&
		(c.watched == nil || !c.watched.ctx.Timed() && c.watched.ctx.Reason() == deadline.None)
	if ok {
		holds := c.flags&(holdsSlots|left) == holdsSlots
		c.outcome, c.flags = outcome.Success, c.flags|left
		c.stripe.Count(metrics.Counter(outcome.Success))
		if g.Generation.Succeed() {
			g.Ref.Ask(gate.Check{Generation: g.Generation})
		}
		if holds {
			c.releaseSlots()
		}
	}
	c.unlock()
	return ok
}
