package panelsql

import (
	"context"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// lazyBound is adapter.Bound, put off until a driver waits on the context. A session
// is reset ahead of nearly every statement, and drivers seldom wait in that.
type lazyBound struct {
	context.Context
	breaker *panel.Breaker
	made    atomic.Pointer[bound]
}

type bound struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *lazyBound) Done() <-chan struct{} {
	if l.made.Load() == nil {
		if ctx, cancel := adapter.Bound(l.Context, l.breaker); !l.made.CompareAndSwap(nil, &bound{ctx, cancel}) {
			cancel()
		}
	}
	return l.made.Load().ctx.Done()
}

func (l *lazyBound) Err() error {
	if b := l.made.Load(); b != nil {
		return b.ctx.Err()
	}
	return l.Context.Err()
}

func (c *conn) bound(ctx context.Context) *lazyBound {
	if c.spareBound == nil {
		c.spareBound = &lazyBound{breaker: c.breaker}
	}
	c.spareBound.Context = ctx
	return c.spareBound
}

// endBound keeps l for the next reset, unless the driver has waited on it.
func (c *conn) endBound(l *lazyBound) {
	if b := l.made.Load(); b != nil {
		b.cancel()
		c.spareBound = nil
	} else {
		l.Context = context.Background()
	}
}
