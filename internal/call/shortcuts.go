package call

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// The shortcuts in this file change no result. Each is here because it was
// measured to save over a fifth of the time of the calls that take it.

// admitDirect is admit and prepare for a call that needs no context of its own and
// no slot. It reports whether it has let the call in.
func (c *Call) admitDirect(ctx context.Context, h *Handle, g *gate.Gate) bool {
	c.caller, c.gate = ctx, g
	_, bounded := ctx.Deadline()
	return !bounded && g.Mode == gate.Pass && g.Limiters == nil && !h.Env.overridden.Load() && ctx.Err() == nil && c.enter()
}

// RunDirect is Run through a gate that is Direct. Such a call does so little that
// Run's own steps would be nearly half of its cost.
func RunDirect[T any](ctx context.Context, h *Handle, g *gate.Gate, w Work[T]) (value T, err error) {
	if err := ctx.Err(); err != nil {
		return value, err
	}
	if g.Mode == gate.Reject {
		g.Ref.Count(metrics.Counter(outcome.Rejected))
		return value, g.Rejection
	}
	c := Call{caller: ctx, gate: g}
	if _, bounded := ctx.Deadline(); bounded || h.Env.overridden.Load() || Nested(ctx, g) || !c.enter() {
		value, r := Run(ctx, h, w)
		return value, r.Err
	}
	if len(g.Limiters) == 1 {
		ok, crowded := g.Limiters[0].Admit()
		if !ok {
			if _, err := c.whenFull(h, 0, 0, 0, 0, nil); err != nil {
				return value, err
			}
		}
		if c.flags |= holdsSlots; crowded || c.start != 0 || prioritised.Load() {
			c.mark(crowded)
		}
	} else if g.Limiters != nil {
		if _, err := c.takeSlots(h, 0, 0, nil); err != nil {
			return value, err
		}
	}
	returned := false
	defer func() {
		if !returned {
			c.panicked()
		}
	}()
	if w.WithValue != nil {
		value, err = w.WithValue(c.caller)
	} else {
		err = w.ErrorOnly(c.caller)
	}
	if err != nil || !c.countSuccess() {
		err = c.finishWork(err).Err
	}
	returned = true
	return value, err
}

// succeed is finish for the success of a call that was not timed, under a gate
// that has not changed. It reports whether it has counted the call. With last,
// only an alarm could still race with it, and the work has no more use for its context.
func (c *Call) succeed(last bool) bool {
	if c.ctx == nil {
		return c.isRunning() && c.countSuccess()
	}
	w := c.watched()
	if !last || !c.ctx.EndUnused() {
		w.mu.Lock()
		defer w.mu.Unlock()
	}
	return w.call.isRunning() && !c.ctx.Timed() && c.ctx.Reason() == deadline.None && w.call.countSuccess()
}

// isRunning reports whether a call of a closed circuit is still to be counted.
func (c *Call) isRunning() bool {
	return c.stripe != nil && c.gate.Mode == gate.Pass && c.outcome == outcome.None && c.flags&left == 0
}

func (c *Call) countSuccess() bool {
	g := c.gate
	if c.start != 0 || g.Ref.Gate() != g || c.caller.Err() != nil {
		return false
	}
	c.outcome, c.flags = outcome.Success, c.flags|left
	c.stripe.Count(metrics.Counter(outcome.Success))
	if g.Generation.Succeed() {
		g.Ref.Ask(gate.Check{Generation: g.Generation})
	}
	if c.flags&(holdsSlots|marked) == holdsSlots && len(g.Limiters) == 1 {
		g.Limiters[0].Release()
	} else if c.flags&holdsSlots != 0 {
		c.releaseSlots()
	}
	return true
}
