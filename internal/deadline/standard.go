package deadline

import (
	"context"
)

// A parent's cancel reaches a Context of our own up to a millisecond late. That
// is too late for a transaction, which could commit in between. So in Standard
// mode, whoever waits on a Context gets one of the standard library's.

// delegate returns the context that stands in for c, or nil. With create it
// makes the standard one if need be.
func (c *Context) delegate(create bool) context.Context {
	switch {
	case c.is(Mirrors), c.state.Load()&handedOver != 0:
		return c.parent
	case !c.is(Standard):
		return nil
	}
	return c.standard(create)
}

func (c *Context) standard(create bool) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if create && c.state.Or(inUse)&ended == 0 && c.needAlarms().standard == nil {
		c.makeStandard()
	}
	if c.alarms == nil {
		return nil
	}
	return c.alarms.standard
}

func (c *Context) followsParent() bool { return c.is(EndsWithCaller) && c.parent.Done() != nil }

func (c *Context) makeStandard() {
	a, parent := c.alarms, context.Background() // whose timer keeps none of the caller's values alive
	if c.followsParent() {
		parent = c.parent
	}
	if deadline, ok := c.ownDeadline(); ok {
		ctx, cancel := context.WithDeadline(parent, deadline)
		a.standard, a.cancelStandard = ctx, func(cause error) {
			if cause == context.Canceled { //nolint:errorlint // At the deadline its own timer ends it, with the right error.
				cancel()
			}
		}
		return
	}
	a.standard, a.cancelStandard = context.WithCancelCause(parent)
	if c.state.Load()&unwatched != 0 {
		c.watch.kept.add(c)
	}
}

// Outlive is End for a call whose result may still depend on the context. That
// goes on following its parent and any timeout that is not provisional, but no
// alarm keeps it in memory.
func (c *Context) Outlive() {
	if !c.is(Mirrors | Standard) {
		return // Only the alarms can end it.
	}
	c.watch.young.Remove(c.index, c)
	c.Due() // which fixes the start
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarms.stop()
	if c.state.Or(unwatched)&unwatched == 0 && c.alarms != nil && c.alarms.standard != nil {
		c.watch.kept.add(c)
	}
}
