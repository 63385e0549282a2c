package deadline

import (
	"context"
	"sync"
	"time"
	"weak"
)

const (
	// briefRequest is how long a kept context is left alone, in case its parent ends.
	briefRequest = 10 * time.Millisecond
	// leastLife is how long a context stays usable even if nothing refers to it.
	leastLife = 10 * time.Second
)

// keptContexts cancels the standard contexts of finished calls once nothing uses them.
// A parent that lives for ever would otherwise collect them all. That takes a weak
// pointer and a timer each, which contexts that soon end with their parents are spared.
type keptContexts struct {
	mu     sync.Mutex // protects recent
	recent []*Context
}

func (k *keptContexts) add(c *Context) {
	if _, bounded := c.alarms.standard.Deadline(); bounded || !c.followsParent() {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.recent = append(k.recent, c); len(k.recent) == 1 {
		time.AfterFunc(briefRequest, k.sweep)
	}
}

func (k *keptContexts) sweep() {
	k.mu.Lock()
	recent := k.recent
	k.recent = nil
	k.mu.Unlock()
	for _, c := range recent {
		if a := c.alarms; a.standard.Err() == nil {
			cancelOnceUnused(a.standard, a.cancelStandard, weak.Make(c), leastLife)
		}
	}
}

// cancelOnceUnused polls, since a runtime cleanup would run outside a synctest
// bubble, where it must not close the channel.
func cancelOnceUnused(standard context.Context, cancel context.CancelCauseFunc, user weak.Pointer[Context], wait time.Duration) {
	timer := time.AfterFunc(wait, func() {
		if user.Value() == nil {
			cancel(context.Canceled)
		} else {
			cancelOnceUnused(standard, cancel, user, 2*wait)
		}
	})
	context.AfterFunc(standard, func() { timer.Stop() })
}
