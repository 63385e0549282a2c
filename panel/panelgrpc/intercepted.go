package panelgrpc

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/panel"
)

// intercepted is the context by which an interceptor tells the picker of its call.
type intercepted struct {
	context.Context
	panel      *panel.Panel
	id, method string
	kind       rpcKind
	route      balancer.Route
}

// forBalancer marks the context of a call through the breaker id, unless the program has no balancer.
func forBalancer(ctx context.Context, p *panel.Panel, id, method string, kind rpcKind) context.Context {
	if dependencies.last.Load() == 0 {
		return ctx
	}
	return &intercepted{Context: ctx, panel: p, id: id, method: method, kind: kind, route: balancer.Route{Caller: ctx}}
}

type interceptedKey struct{}

func (c *intercepted) Value(key any) any {
	if key == (interceptedKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// AfterFunc keeps the mark from hiding its parent's method of that name.
func (c *intercepted) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.Context, f) }

// interceptedOf ignores the mark of another RPC, from whose context this one's was made.
func interceptedOf(ctx context.Context, method string) *intercepted {
	if c, ok := ctx.Value(interceptedKey{}).(*intercepted); ok && c.method == method {
		return c
	}
	return nil
}

// passed reports whether this interceptor, or one around it, is that of d. c may be nil.
func (c *intercepted) passed(d dependency) bool {
	return c != nil && (c.panel == d.panel && c.id == d.breaker.ID() || interceptedOf(c.Context, c.method).passed(d))
}
