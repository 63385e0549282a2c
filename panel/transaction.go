package panel

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/clock"
)

// forTransaction returns the context for a function that begins a transaction.
// A cancel reaches what is derived from a call's own context only a moment
// later, and in that moment a Commit would go through. So this one is the
// standard library's, whose cancel has done its work when it returns.
func (c *trackedCall) forTransaction() (ctx context.Context, end func(outlive bool)) {
	deadline, ok := c.Deadline()
	if !ok || c.Due() == clock.Never || !c.Gate.Policy.CancelWithCaller || !c.Gate.CancelOnTimeout {
		return c.forWork(), func(bool) {}
	}
	ctx, cancel := context.WithDeadline(c.Parent(), deadline)
	return transactionContext{ctx, c.forWork()}, func(outlive bool) {
		if !outlive {
			cancel()
		}
	}
}

type transactionContext struct {
	context.Context
	call context.Context
}

func (t transactionContext) Value(key any) any {
	if _, ok := key.(placeKey); ok {
		return t.call.Value(key)
	}
	return t.Context.Value(key)
}
