package panelredis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// A cluster client routes and retries above its nodes' hooks, so each try at a node
// is a call. clusterHook sits above the client, and links the tries of one command
// or pipeline through their context.
type clusterHook struct {
	client        *redis.ClusterClient
	readsReplicas bool
	lastReload    atomic.Pointer[time.Time]
}

// tries is the context of one command or pipeline, and what has become of it so far.
type tries struct {
	context.Context
	command redis.Cmder // nil for a pipeline

	mu        sync.Mutex // protects the fields below, since a pipeline goes to its nodes at once
	timedOut  map[redis.Cmder]error
	refusedBy *hook
	refusal   error
}

type triesKey struct{}

func (t *tries) Value(key any) any {
	if key == (triesKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// triesOf returns nil unless ctx is that of the command, or with nil that of a pipeline.
func triesOf(ctx context.Context, command redis.Cmder) *tries {
	if t, ok := ctx.Value(triesKey{}).(*tries); ok && t.command == command {
		return t
	}
	return nil
}

func (*clusterHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (c *clusterHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if c.readsReplicas {
			ctx = &tries{Context: ctx, command: cmd}
		}
		err := next(ctx, cmd)
		if err == nil {
			return nil
		}
		if elsewhere, ok := errors.AsType[tryElsewhere](err); ok {
			err = elsewhere.refusal
		}
		c.reloadAfter(ctx, err)
		return err
	}
}

func (c *clusterHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		t := &tries{Context: ctx}
		err := next(t, cmds)
		if err == nil {
			return nil
		}
		for _, cmd := range cmds {
			// For a transaction, newer clients report what they saw below our hook.
			if timeout := t.timeoutAmong(cmd); timeout != nil && cmd.Err() != nil && !isReply(cmd.Err()) {
				if cmd.SetErr(timeout); !isReply(err) && !panel.Refused(err) {
					err = timeout
				}
			}
			c.reloadAfter(ctx, cmd.Err())
		}
		return err
	}
}

// reloadAfter has the client ask which node now serves each slot. It would do so by
// itself after some errors of the network, which our errors hide from it.
func (c *clusterHook) reloadAfter(ctx context.Context, err error) {
	const atMostEvery = time.Second
	if !isRejection(err) && !errors.Is(err, panel.ErrTimeout) {
		return
	}
	last := c.lastReload.Load()
	if (last == nil || time.Since(*last) >= atMostEvery) && c.lastReload.CompareAndSwap(last, new(time.Now())) {
		c.client.ReloadState(ctx) // It does not wait.
	}
}

// retryRefused is the error of commands that may have run before the client's next
// try was refused. It wraps neither error: the refusal would tell the caller that
// nothing ran, and the earlier one would have the client try again.
type retryRefused struct{ earlier, refusal error }

func (e retryRefused) Error() string {
	return fmt.Sprintf("panelredis: %v; the command may have run, and was not sent again: %v", e.earlier, e.refusal)
}

// refusalFor returns the error for commands that were not let in. They still have
// the errors of any earlier try. One reply can have a whole pipeline sent again.
func (h *hook) refusalFor(cmds []redis.Cmder, refusal error) error {
	if !h.inCluster || !panel.Refused(refusal) {
		return refusal
	}
	for _, cmd := range cmds {
		if earlier := cmd.Err(); earlier != nil && !panel.Refused(earlier) && (!isReply(earlier) || len(cmds) > 1) {
			return retryRefused{earlier, refusal}
		}
	}
	return refusal
}

// isRejection reports whether an open circuit has stopped the latest try.
func isRejection(err error) bool {
	if retry, ok := errors.AsType[retryRefused](err); ok {
		err = retry.refusal
	}
	return errors.Is(err, panel.ErrOpen)
}

// tryElsewhere is a rejection in the form in which a client that reads from replicas
// takes it as a reason to avoid the node, and to send a read to another.
type tryElsewhere struct{ refusal error }

func (e tryElsewhere) Error() string { return "LOADING " + e.refusal.Error() }
func (e tryElsewhere) Unwrap() error { return e.refusal }

// processOnNode keeps an open circuit from failing reads that another node could serve.
func (h *hook) processOnNode(ctx context.Context, next redis.ProcessHook, cmd redis.Cmder) error {
	t := triesOf(ctx, cmd)
	if t == nil {
		return h.process(ctx, 0, next, cmd)
	}
	if refusal := t.refusalOf(h); refusal != nil { // The client has found no other node.
		return h.refusalFor([]redis.Cmder{cmd}, refusal)
	}
	err := h.process(ctx, 0, next, cmd)
	if isRejection(err) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refusedBy, t.refusal = h, err
		return tryElsewhere{err}
	}
	return err
}

func (t *tries) refusalOf(h *hook) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refusedBy == h {
		return t.refusal
	}
	return nil
}

// processPipelineOnNode keeps our timeout from making writes run twice. The client
// has put the commands down for another try before it sees our error.
func (h *hook) processPipelineOnNode(ctx context.Context, o adapter.Options, next redis.ProcessPipelineHook, cmds []redis.Cmder) error {
	t := triesOf(ctx, nil)
	if t == nil {
		return h.processPipeline(ctx, o, next, cmds)
	}
	if err := t.timeoutAmong(cmds...); err != nil {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
	err := h.processPipeline(ctx, o, next, cmds)
	if errors.Is(err, panel.ErrTimeout) {
		t.noteTimeout(cmds, err)
	}
	return err
}

func (t *tries) noteTimeout(cmds []redis.Cmder, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timedOut == nil {
		t.timedOut = map[redis.Cmder]error{}
	}
	for _, cmd := range cmds {
		t.timedOut[cmd] = err
	}
}

func (t *tries) timeoutAmong(cmds ...redis.Cmder) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < len(cmds) && t.timedOut != nil; i++ {
		if err := t.timedOut[cmds[i]]; err != nil {
			return err
		}
	}
	return nil
}
