package panelredis

import (
	"cmp"
	"context"
	"encoding"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/errtext"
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

// withoutDeadline keeps a blocking command's socket as the bare client would have
// it. To hang up on one could lose the element that it has just taken.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (deadline time.Time, ok bool) { return deadline, false }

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
	if kind == answer.Unknown && isMarshalers(worst, cmds) {
		kind = answer.Irrelevant
	}
	if _ = call.End(adapter.Verdict(kind.Outcome()), worst); err == nil || isReply(err) {
		return err // Callers compare with redis.Nil, even if it came late.
	}
	return call.Err(err)
}

// isReply reports whether an error is the server's own, or redis.Nil.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// kindOf says what an error shows of the server.
func kindOf(err error) answer.Kind {
	if err == nil {
		return answer.Ordinary
	}
	kind := answer.Of(err)
	if kind == answer.Unknown && isClientsOwn(err) {
		return answer.Irrelevant
	}
	return kind
}

// isClientsOwn reports whether go-redis has refused its arguments, could not make
// the type that was asked for of a reply, or had no connection that it may use.
func isClientsOwn(err error) bool {
	_, notANumber := errors.AsType[*strconv.NumError](err)
	return notANumber || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolExhausted) || errtext.HasPrefix(err.Error(),
		"redis: can't marshal ", "redis: can't parse ", "redis: unexpected ", "redis: got ", "redis: Conn is in a bad state",
		"RESP3 responses for this command are disabled")
}

// isMarshalers reports whether err came from an argument's MarshalBinary. go-redis
// passes that on as it is, so only another try can tell.
func isMarshalers(err error, cmds []redis.Cmder) bool {
	if _, ofNetwork := errors.AsType[net.Error](err); ofNetwork || errors.Is(err, context.Canceled) || errors.Is(err, redis.ErrPoolTimeout) {
		return false
	}
	for _, cmd := range cmds {
		for _, arg := range cmd.Args() {
			if m, ok := arg.(encoding.BinaryMarshaler); ok {
				if _, again := m.MarshalBinary(); again != nil {
					return again.Error() == err.Error()
				}
			}
		}
	}
	return false
}

// blocks reports whether the server may rightly keep a command waiting.
func blocks(cmd redis.Cmder) bool {
	switch cmd.Name() {
	case "blpop", "brpop", "brpoplpush", "blmove", "blmovem", "blmpop", "bzpopmin", "bzpopmax", "bzmpop", "bzmove",
		"wait", "waitaof", "migrate", "monitor":
		return true
	case "ts.read":
		const afterStart = 3 // TS.READ key timestamp
		return hasBlockOption(cmd.Args()[min(afterStart, len(cmd.Args())):])
	case "xread":
		return hasBlockOption(cmd.Args()[1:])
	case "xreadgroup":
		const afterNames = 4 // XREADGROUP GROUP group consumer
		return hasBlockOption(cmd.Args()[min(afterNames, len(cmd.Args())):])
	}
	return false
}

func hasBlockOption(args []any) bool {
	for _, arg := range args {
		switch word, _ := arg.(string); {
		case strings.EqualFold(word, "block"):
			return true
		case strings.EqualFold(word, "streams"): // Keys follow.
			return false
		}
	}
	return false
}

// pipelineBlocks is false for a transaction, in which no command waits.
func pipelineBlocks(cmds []redis.Cmder) bool {
	return slices.ContainsFunc(cmds, blocks) && cmds[0].Name() != "multi"
}
