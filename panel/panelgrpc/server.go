package panelgrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// UnaryServerInterceptor guards a server's methods with the breaker id.
//
// An RPC that is shed or rejected is Unavailable, with a RetryInfo. Methods time
// out or trip only if settings for the id or its group say so. A timeout ends
// the handler's context. The panel's errors get their codes when a handler
// returns them, too.
func UnaryServerInterceptor(p *panel.Panel, id string, opts ...Option) grpc.UnaryServerInterceptor {
	breakers := newBreakers(p.ServerBreaker, id, opts)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if isHealthCheck(info.FullMethod) {
			return handle(ctx, req)
		}
		call, err := adapter.Begin(ctx, breakers.of(info.FullMethod), 0)
		if err != nil {
			return nil, panelError{err}
		}
		var reply any
		err = call.Try(func(ctx context.Context) (a adapter.Attempt) {
			reply, a.Err = handle(ctx, req)
			return a
		})
		return reply, finish(call, withStatus(err))
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream has
// no timeout, and keeps its bulkhead slot until its handler returns.
func StreamServerInterceptor(p *panel.Panel, id string, opts ...Option) grpc.StreamServerInterceptor {
	breakers := newBreakers(p.ServerBreaker, id, opts)
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		var b *panel.Breaker
		switch {
		case isHealthCheck(info.FullMethod):
			return handle(service, stream)
		case service == nil: // Under grpc.UnknownServiceHandler, clients choose the names.
			b = p.ServerBreaker(id)
		default:
			b = breakers.of(info.FullMethod)
		}
		call, err := adapter.Begin(stream.Context(), b, adapter.MayStream)
		if err != nil {
			return panelError{err}
		}
		if call.IsProbe() {
			defer stop(liftTimeout(call, func() {}))
		} else {
			call.Lift()
		}
		err = call.Try(func(ctx context.Context) adapter.Attempt {
			return adapter.Attempt{Err: handle(service, serverStream{stream, ctx})}
		})
		return finish(call, withStatus(err))
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s serverStream) Context() context.Context { return s.ctx }

// withStatus keeps a handler's error from being sent as Unknown if it is one of the panel's.
func withStatus(err error) error {
	if _, hasStatus := status.FromError(err); !hasStatus && (panel.Refused(err) || errors.Is(err, panel.ErrTimeout)) {
		return panelError{err}
	}
	return err
}
