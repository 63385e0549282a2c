package panelgrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// UnaryClientInterceptor sends each RPC through the breaker id. A call that is
// kept from running is Unavailable and a timeout is DeadlineExceeded; both still
// match the panel's errors.
//
// With max-attempts, Unavailable is retried, and so is any failure of a method
// that has an idempotency_level.
func UnaryClientInterceptor(p *panel.Panel, id string, opts ...Option) grpc.UnaryClientInterceptor {
	breakers := newBreakers(p.Breaker, id, opts)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if isHealthCheck(method) {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		call, err := adapter.Begin(ctx, breakers.of(method), 0)
		if err != nil {
			return panelError{err}
		}
		err = call.Try(func(ctx context.Context) (a adapter.Attempt) {
			if a.Err = invoke(ctx, method, req, reply, cc, opts...); a.Err != nil && call.MayRetry() {
				a.Retryable, a.RetryAfter = mayRepeat(method, a.Err), retryDelay(a.Err)
			}
			return a
		})
		return finish(call, err)
	}
}

func mayRepeat(method string, err error) bool {
	return status.Code(err) == codes.Unavailable || classify(err) == adapter.Failure && isIdempotent(method)
}

func isIdempotent(method string) bool {
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return false
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}
