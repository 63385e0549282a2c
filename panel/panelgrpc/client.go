package panelgrpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// UnaryClientInterceptor sends each RPC through the breaker id. A call that is
// kept from running is Unavailable, or ResourceExhausted for the rate limit, and a
// timeout is DeadlineExceeded; all still match the panel's errors.
//
// With max-attempts, a method that has an idempotency_level is retried after a
// failure. Any other is retried only if it is known not to have run: it was never
// sent, or [UnaryServerInterceptor] refused it. With hedge-budget, methods whose
// idempotency_level is NO_SIDE_EFFECTS are hedged.
func UnaryClientInterceptor(p *panel.Panel, id string, opts ...Option) grpc.UnaryClientInterceptor {
	breakers := newBreakers(p.Breaker, id, opts)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if isHealthCheck(method) {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		call, err := adapter.Begin(forBalancer(ctx, p, id, method, unary), breakers.ofCall(method, opts), 0)
		if err != nil {
			return finished(opts, panelError{err})
		}
		each := withoutOnFinish(opts)
		if message, ok := reply.(proto.Message); ok && call.MayHedge() && idempotencyOf(method) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
			err = hedge(call, method, message, each, func(ctx context.Context, reply any, opts []grpc.CallOption) error {
				return invoke(ctx, method, req, reply, cc, opts...)
			})
		} else if call.MayRetry() {
			err = retry(call, method, reply, each, func(ctx context.Context, opts []grpc.CallOption) error {
				return invoke(ctx, method, req, reply, cc, opts...)
			})
		} else {
			err = call.Once(func(ctx context.Context) error { return invoke(ctx, method, req, reply, cc, each...) })
		}
		if err == nil {
			return finished(opts, call.End(adapter.Success, nil))
		}
		return finished(opts, finish(call, classify(err), err))
	}
}

// withoutOnFinish leaves out the callbacks, which gRPC would run for each attempt.
func withoutOnFinish(opts []grpc.CallOption) []grpc.CallOption {
	if !slices.ContainsFunc(opts, is[grpc.OnFinishCallOption]) {
		return opts
	}
	return slices.DeleteFunc(slices.Clone(opts), is[grpc.OnFinishCallOption])
}

// finished runs the callbacks of grpc.OnFinish with err, and returns it.
func finished(opts []grpc.CallOption, err error) error {
	for _, opt := range opts {
		if callback, ok := opt.(grpc.OnFinishCallOption); ok {
			callback.OnFinish(err)
		}
	}
	return err
}
