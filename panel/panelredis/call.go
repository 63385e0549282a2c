package panelredis

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// run makes one call, of a command or a pipeline. If that blocks and is
// a probe, ping goes first and is counted in its place.
func (h *hook) run(ctx context.Context, o adapter.Options, cmds []redis.Cmder, send, ping func(context.Context) error) error {
	call, err := adapter.Begin(ctx, h.breaker, o|adapter.ShowsDeadline)
	if err != nil {
		return h.refusalFor(cmds, err)
	}
	if o&adapter.Blocks == 0 {
		return end(call, cmds, try(call, send))
	}
	if call.IsProbe() {
		if err := end(call, nil, try(call, ping)); err != nil && !isReply(err) {
			return err
		}
	}
	if _, has := ctx.Deadline(); has && !h.heedsDeadlines {
		ctx = withoutDeadline{ctx}
	}
	return end(call, cmds, send(ctx))
}

func try(call *adapter.Call, send func(context.Context) error) error {
	return call.Try(func(ctx context.Context) adapter.Attempt {
		err := send(ctx)
		if err == nil || isReply(err) {
			return adapter.Attempt{Err: err}
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
			// The socket's error comes just ahead of the context's, and a cluster client
			// would take it as a reason to send the command again.
			awaitEnd(ctx)
			err = cmp.Or(ctx.Err(), context.DeadlineExceeded)
		}
		return adapter.Attempt{Err: err}
	})
}

// awaitEnd gives up on a context that shows a deadline and yet never ends, as one
// does that was detached from its parent by hand.
func awaitEnd(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(250 * time.Millisecond):
	}
}

// end counts a call by the worst of its errors, and returns err as the caller should see it.
func end(call *adapter.Call, cmds []redis.Cmder, err error) error {
	kind, worst := kindOf(err), err
	for _, cmd := range cmds {
		if other := kindOf(cmd.Err()); other > kind {
			kind, worst = other, cmd.Err()
		}
	}
	if kind == answer.Unknown && isMarshalError(worst, cmds) {
		kind = answer.Irrelevant
	}
	if _ = call.End(adapter.Verdict(kind.Outcome()), worst); err == nil || isReply(err) {
		return err // Callers compare with redis.Nil, even if it came late.
	}
	return call.Err(err)
}
