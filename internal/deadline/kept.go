package deadline

import (
	"context"
	"slices"
	"sync"
	"time"
	"weak"
)

const (
	// firstSweep is how long a batch collects contexts. The wait for each later sweep doubles.
	firstSweep = 10 * time.Millisecond
	// briefRequest is how long a context is spared a weak pointer, in case its parent ends.
	briefRequest = 300 * time.Millisecond
	// leastLife is how long a context stays usable even if nothing refers to it.
	leastLife = 10 * time.Second
	// longestSweep bounds how long a context is remembered after it has ended.
	longestSweep = time.Minute
)

// keptContexts cancels the standard contexts of finished calls once nothing uses them.
// A parent that lives for ever would otherwise collect them all. It polls, since a runtime
// cleanup would run outside a synctest bubble, where it must not close the channel.
type keptContexts struct {
	mu     sync.Mutex // protects recent
	recent []keptContext
}

type keptContext struct {
	standard context.Context
	cancel   context.CancelCauseFunc
	// The work's context is held by strong at first, and then by weak.
	strong *Context
	weak   weak.Pointer[Context]
}

func (k *keptContexts) add(c *Context) {
	if _, bounded := c.alarms.standard.Deadline(); bounded || !c.followsParent() {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.recent = append(k.recent, keptContext{standard: c.alarms.standard, cancel: c.alarms.cancelStandard, strong: c}); len(k.recent) == 1 {
		time.AfterFunc(firstSweep, func() { sweep(k.takeRecent(), 0) })
	}
}

func (k *keptContexts) takeRecent() (batch []keptContext) {
	k.mu.Lock()
	defer k.mu.Unlock()
	batch, k.recent = k.recent, nil
	return batch
}

// sweep drops the contexts that have ended or are unused, and comes back for the
// others. All of them are at least as old as age.
func sweep(batch []keptContext, age time.Duration) {
	left := batch[:0]
	for _, c := range batch {
		switch {
		case c.standard.Err() != nil:
			continue
		case c.strong != nil && age >= briefRequest:
			c.strong, c.weak = nil, weak.Make(c.strong)
		case age >= leastLife && c.weak.Value() == nil:
			c.cancel(context.Canceled)
			continue
		}
		left = append(left, c)
	}
	if len(left) < len(batch) {
		left = slices.Clone(left) // This lets the memory of the others go.
	}
	if wait := min(age+firstSweep, longestSweep); len(left) > 0 {
		time.AfterFunc(wait, func() { sweep(left, age+wait) })
	}
}
