package panelgrpc

import (
	"context"
	"sync"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
)

// failedRoutes sends the retries of gRPC's own retryPolicy to other backends when no interceptor
// follows the RPC. Each attempt has a context of its own, but all share the RPC's Done channel.
type failedRoutes struct {
	byDone sync.Map // of <-chan struct{} to *balancer.Route
}

// routeOf returns a new route unless an attempt of the same RPC has failed.
func (f *failedRoutes) routeOf(ctx context.Context) *balancer.Route {
	if route, ok := f.byDone.Load(ctx.Done()); ok {
		return route.(*balancer.Route)
	}
	return &balancer.Route{Caller: ctx}
}

// keep remembers the route of a failed attempt until its RPC ends.
func (f *failedRoutes) keep(ctx context.Context, route *balancer.Route) {
	done := ctx.Done()
	if _, kept := f.byDone.LoadOrStore(done, route); !kept {
		context.AfterFunc(ctx, func() { f.byDone.Delete(done) })
	}
}
