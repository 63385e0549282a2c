package panel

import (
	"context"

	"github.com/breakerpanel/breakerpanel/actors"
)

// bareGate returns the gate if calls through it can take runBare.
func (b *Breaker) bareGate() *actors.Gate {
	if actor := b.actor.Load(); actor != nil {
		if gate := actor.Gate(); gate.Bare {
			return gate
		}
	}
	return nil
}

// runBare is run for a call with no timeout and no fallback. Such a call does so
// little that run's own steps would be nearly half of its cost.
func runBare[T any](ctx context.Context, b *Breaker, gate *actors.Gate, w work[T]) (value T, err error) {
	t := ticket{handle: b, route: direct}
	_, bounded := ctx.Deadline()
	if bounded || b.panel.overridden.Load() || b.panel.observed.Load() || ctx.Err() != nil || !t.Admit(gate, 0) {
		return run(ctx, b, w, nil)
	}
	returned := false
	defer func() {
		if !returned {
			t.panicked(ctx, nil)
		}
	}()
	if w.call != nil { // This is w.run, which is too large to be inlined.
		value, err = w.call(ctx)
	} else {
		err = w.do(ctx)
	}
	if err == nil && t.Start == 0 && ctx.Err() == nil && t.Succeed() {
		returned = true
		return value, nil
	}
	r, err := t.verdict(err, presume(err))
	returned = true
	return value, asSeen(err, t.finish(ctx, nil, r, false))
}
