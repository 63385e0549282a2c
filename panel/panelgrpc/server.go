package panelgrpc

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/stream"
)

// UnaryServerInterceptor guards a server's methods with the breaker id.
//
// An RPC that is shed or rejected is Unavailable, or ResourceExhausted if it is over
// the rate limit, and is told how long to wait. Methods time out or trip only if
// settings for the id or its group say so. A timeout ends the handler's context,
// and a reply that this may have cut short becomes DeadlineExceeded.
//
// The panel's errors get their codes when a handler returns them, too. The client
// is then told not to retry, unless the method has an idempotency_level.
func UnaryServerInterceptor(p *panel.Panel, id string, opts ...Option) grpc.UnaryServerInterceptor {
	breakers := newBreakers(p.ServerBreaker, id, opts)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if isHealthCheck(info.FullMethod) {
			return handle(ctx, req)
		}
		call, err := adapter.Begin(ctx, breakers.of(info.FullMethod), 0)
		if err != nil {
			return nil, refuse(ctx, info.FullMethod, err)
		}
		var reply any
		err = call.Once(func(ctx context.Context) (err error) {
			reply, err = handle(ctx, req)
			return err
		})
		return reply, finishHandling(ctx, call, info.FullMethod, err)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream has
// no timeout, and keeps its bulkhead slot until its handler returns.
func StreamServerInterceptor(p *panel.Panel, id string, opts ...Option) grpc.StreamServerInterceptor {
	breakers := newBreakers(p.ServerBreaker, id, opts)
	return func(service any, next grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if isHealthCheck(info.FullMethod) {
			return handle(service, next)
		}
		ctx, method := next.Context(), info.FullMethod
		if service == nil { // Under grpc.UnknownServiceHandler, clients choose the names.
			method = anyMethod
		}
		call, err := adapter.Begin(ctx, breakers.of(method), adapter.MayStream)
		if err != nil {
			return refuse(ctx, info.FullMethod, err)
		}
		watch := stream.New(call)
		if call.IsProbe() {
			watch.Opened(func() {})
		}
		err = call.Once(func(ctx context.Context) error {
			defer watch.Stop()
			return handle(service, serverStream{next, ctx})
		})
		return finishHandling(ctx, call, info.FullMethod, err)
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s serverStream) Context() context.Context { return s.ctx }

// notRun is the error of an RPC that a server's interceptor has refused.
type notRun struct{ panelError }

// refuse answers an RPC whose handler will not run. Here and below, metadata can
// only fail to be set if the client has gone.
func refuse(ctx context.Context, method string, err error) error {
	if panel.Refused(err) {
		_ = grpc.SetTrailer(ctx, metadata.MD{pushbackKey: {milliseconds(waitAfter(err))}, notRunKey: {methodName(method)}})
	}
	return notRun{panelError{err}}
}

func milliseconds(wait time.Duration) string {
	return strconv.FormatInt(int64((wait-1)/time.Millisecond)+1, 10)
}

// finishHandling ends a call whose handler has returned err, and returns the RPC's error.
func finishHandling(ctx context.Context, call *adapter.Call, method string, err error) error {
	if err == nil && !call.MayBeCut() {
		return call.End(adapter.Success, nil)
	}
	if err == nil {
		err = context.DeadlineExceeded
	}
	_, hasStatus := status.FromError(err)
	if !hasStatus && (panel.Refused(err) || errors.Is(err, panel.ErrTimeout)) {
		err = panelError{err} // It would be sent as Unknown.
	}
	verdict := classify(err)
	if verdict == adapter.Overloaded { // That hint is for a client's limit, not for the server's own.
		verdict = adapter.Failure
	}
	return passOnRefusal(ctx, method, finish(call, verdict, err))
}

// passOnRefusal keeps a refusal that a handler has met, here or in another
// service, from saying that the handler itself did not run.
func passOnRefusal(ctx context.Context, method string, err error) error {
	switch err.(type) { //nolint:errorlint // If it is wrapped, other code has run since.
	case notRun, restated: // An inner interceptor has seen to it.
		return err
	}
	s := status.Convert(err)
	if s.Code() != codes.Unavailable && s.Code() != codes.ResourceExhausted || refusalReason(s) == "" && !panel.Refused(err) {
		return err
	}
	if isIdempotent(method) {
		_ = grpc.SetTrailer(ctx, metadata.MD{pushbackKey: {milliseconds(max(retryDelay(s), time.Second))}})
		return restated{err, s}
	}
	// Neither gRPC nor a proxy retries an RPC whose headers came ahead of its status.
	_ = grpc.SetHeader(ctx, metadata.MD{ranKey: {methodName(method)}})
	_ = grpc.SetTrailer(ctx, metadata.MD{pushbackKey: {"-1"}})
	sent := s.Proto()
	sent.Details = slices.DeleteFunc(sent.Details, func(d *anypb.Any) bool { return d.MessageIs((*errdetails.RetryInfo)(nil)) })
	return restated{err, status.FromProto(sent)}
}

// restated is an error with another status.
type restated struct {
	error
	status *status.Status
}

func (e restated) Unwrap() error              { return e.error }
func (e restated) GRPCStatus() *status.Status { return e.status }
