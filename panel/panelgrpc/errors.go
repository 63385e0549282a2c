package panelgrpc

import (
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/errtext"
)

// classify says what an RPC's error shows of the server.
func classify(err error) adapter.Verdict {
	if err == nil {
		return adapter.Success
	}
	switch s := status.Convert(err); s.Code() {
	case codes.Canceled:
		return adapter.Ignored
	case codes.ResourceExhausted, codes.Internal:
		// gRPC itself uses these codes for a message or a header that it will not carry.
		if errtext.HasPrefix(s.Message(), "trying to send message larger than max", "grpc: received message larger than max",
			"grpc: received message after decompression larger than max", "grpc: message after decompression larger than max",
			"grpc: error while marshaling", "grpc: Compressor is not installed", "SendMsg called after CloseSend",
			"header key ", "there is an empty key in the header", "header list size to send violates") {
			return adapter.Ignored
		}
		return adapter.Failure
	case codes.Unavailable, codes.DeadlineExceeded, codes.DataLoss, codes.Unknown:
		return adapter.Failure
	}
	return adapter.Success
}

// finish ends a call, and returns err as the caller should see it.
func finish(call *adapter.Call, err error) error {
	seen := call.End(classify(err), err)
	if errors.Is(seen, panel.ErrTimeout) && !errors.Is(err, panel.ErrTimeout) {
		return panelError{seen}
	}
	return err
}

// panelError is one of the panel's errors, or a context's, that has a status too.
type panelError struct{ error }

func (e panelError) Unwrap() error { return e.error }

// GRPCStatus is worked out only when asked for, to keep a rejection cheap.
func (e panelError) GRPCStatus() *status.Status {
	if !panel.Refused(e.error) {
		return status.FromContextError(e.error)
	}
	wait := time.Second
	if open, ok := errors.AsType[*panel.OpenError](e.error); ok {
		wait = max(wait, open.RetryAfter())
	}
	s := status.New(codes.Unavailable, e.Error())
	if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}); err == nil {
		return detailed
	}
	return s
}

// retryDelay is how long the server asked to be left alone.
func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}
