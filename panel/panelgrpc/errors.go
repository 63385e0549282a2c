package panelgrpc

import (
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// classify says what an RPC's error shows of the server.
func classify(err error) adapter.Verdict {
	if err == nil {
		return adapter.Success
	}
	s := status.Convert(err)
	if s.Code() == codes.Unavailable && !panel.Refused(err) && refusalReason(s) == reasonShed {
		return adapter.Overloaded
	}
	return adapter.Verdict(answer.OfGRPC(uint32(s.Code()), s.Message()).Outcome())
}

// finish ends a call, and returns err as the caller should see it.
func finish(call *adapter.Call, verdict adapter.Verdict, err error) error {
	seen := call.End(verdict, err)
	if err != nil && errors.Is(seen, panel.ErrTimeout) && !errors.Is(err, panel.ErrTimeout) {
		return panelError{seen}
	}
	return err
}

// The status of a refusal has an ErrorInfo, by which it is known when a handler passes it on.
const (
	errorDomain       = "breakerpanel"
	reasonShed        = "SHED"
	reasonRateLimited = "RATE_LIMITED"
	reasonRefused     = "REFUSED"
)

// panelError is one of the panel's errors, or a context's, that has a status too.
type panelError struct{ error }

func (e panelError) Unwrap() error { return e.error }

// GRPCStatus is worked out only when asked for, to keep a rejection cheap.
func (e panelError) GRPCStatus() *status.Status {
	if !panel.Refused(e.error) {
		return status.FromContextError(e.error)
	}
	info := &errdetails.ErrorInfo{Domain: errorDomain, Reason: reasonRefused}
	if errors.Is(e.error, panel.ErrBulkheadFull) {
		info.Reason = reasonShed
	}
	s := status.New(codes.Unavailable, e.Error())
	if errors.Is(e.error, panel.ErrRateLimited) {
		s, info.Reason = status.New(codes.ResourceExhausted, e.Error()), reasonRateLimited
	}
	if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(waitAfter(e.error))}, info); err == nil {
		return detailed
	}
	return s
}

// waitAfter is how long to ask the caller of a refused call to stay away.
func waitAfter(refusal error) time.Duration {
	if errors.Is(refusal, panel.ErrRateLimited) {
		return max(time.Millisecond, panel.RetryAfter(refusal))
	}
	return max(time.Second, panel.RetryAfter(refusal))
}

// refusalReason is empty unless s is the status of a refusal.
func refusalReason(s *status.Status) string {
	if info := detail[*errdetails.ErrorInfo](s); info.GetDomain() == errorDomain {
		return info.GetReason()
	}
	return ""
}

// retryDelay is how long the status asks its client to stay away.
func retryDelay(s *status.Status) time.Duration {
	return detail[*errdetails.RetryInfo](s).GetRetryDelay().AsDuration()
}

// detail returns the first of a status's details that is a T, or nil.
func detail[T any](s *status.Status) (none T) {
	for _, d := range s.Details() {
		if found, ok := d.(T); ok {
			return found
		}
	}
	return none
}
