package panelredis

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/callers"
)

// hook sends what a client has for one server through a breaker.
type hook struct {
	breaker        *panel.Breaker
	heedsDeadlines bool
	inCluster      bool
	// pendingPipelineHooks counts the calls of ProcessPipelineHook that are still to come
	// for the chains of handshakes, Watch and Conn. A cluster client also calls it for
	// each pipeline, and while this is 0 that need not pay for a look at the stack.
	pendingPipelineHooks atomic.Int32
}

// go-redis builds its chain of hooks anew for each dedicated connection. Only the
// name of the function that does so, on the stack, tells what the chain is for.
const (
	forHandshake = ".(*baseClient).initConn" // whose commands are part of the call that needs the connection
	forWatch     = ".(*Client).Watch"
	forConn      = ".(*Client).Conn"
)

// purposeOfChain returns "" for the chain that a client's callers share.
func purposeOfChain() string {
	const depth = 7
	return callers.Find(depth, forHandshake, forWatch, forConn)
}

func (*hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	purpose := purposeOfChain()
	if purpose != "" {
		h.pendingPipelineHooks.Add(2) // for plain pipelines and for transactions
	}
	switch purpose {
	case forHandshake:
		return next
	case forWatch, forConn:
		return (&heldConn{hook: h, next: next}).process
	}
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !h.inCluster {
			return h.process(ctx, 0, next, cmd)
		}
		return h.processOnNode(ctx, next, cmd)
	}
}

func (h *hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	var options adapter.Options
	if h.pendingPipelineHooks.Load() != 0 {
		switch purposeOfChain() {
		case forHandshake:
			h.pendingPipelineHooks.Add(-1)
			return next
		case forWatch, forConn:
			h.pendingPipelineHooks.Add(-1)
			options = adapter.Continues
		}
	}
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !h.inCluster {
			return h.processPipeline(ctx, options, next, cmds)
		}
		return h.processPipelineOnNode(ctx, options, next, cmds)
	}
}

// heldConn is the connection of a Watch or a Conn. Only its first command can be
// refused or queued: others may be waiting for the connection while they hold the
// slots, and keys that stayed watched would fail its next user's transaction.
type heldConn struct {
	*hook
	next    redis.ProcessHook
	letIn   bool
	refusal error // of the latest command, while none has been let in
}

func (c *heldConn) process(ctx context.Context, cmd redis.Cmder) error {
	if cmd.Name() == "unwatch" {
		if c.refusal != nil { // Nothing is watched, so the caller need not wait again.
			return c.refusal
		}
		return c.hook.process(context.WithoutCancel(ctx), adapter.Continues, c.next, cmd)
	}
	if c.letIn {
		return c.hook.process(ctx, adapter.Continues, c.next, cmd)
	}
	err := c.hook.process(ctx, 0, c.next, cmd)
	if c.refusal = err; err == nil || isReply(err) {
		c.letIn, c.refusal = true, nil
	}
	return err
}

func (h *hook) process(ctx context.Context, o adapter.Options, next redis.ProcessHook, cmd redis.Cmder) error {
	if blocks(cmd) {
		o |= adapter.Blocks
	}
	return h.run(ctx, o, []redis.Cmder{cmd}, func(ctx context.Context) error {
		err := next(ctx, cmd)
		cmd.SetErr(err) // It may still have the error of an earlier try.
		return err
	}, func(ctx context.Context) error { return next(ctx, newPing(ctx)) })
}

func (h *hook) processPipeline(ctx context.Context, o adapter.Options, next redis.ProcessPipelineHook, cmds []redis.Cmder) error {
	if pipelineBlocks(cmds) {
		o |= adapter.Blocks
	}
	sent := false
	err := h.run(ctx, o, cmds, func(ctx context.Context) error {
		sent = true
		return next(ctx, cmds)
	}, func(ctx context.Context) error { return next(ctx, []redis.Cmder{newPing(ctx)}) })
	if !sent || errors.Is(err, panel.ErrTimeout) {
		for _, cmd := range cmds {
			if !sent || cmd.Err() != nil && !isReply(cmd.Err()) {
				cmd.SetErr(err)
			}
		}
	}
	return err
}

func newPing(ctx context.Context) redis.Cmder { return redis.NewStatusCmd(ctx, "ping") }
