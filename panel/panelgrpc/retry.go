package panelgrpc

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// The metadata by which a server tells a client whether to retry.
const (
	// pushbackKey is gRPC's own trailer: the milliseconds to wait, or -1 for never.
	pushbackKey = "grpc-retry-pushback-ms"
	// notRunKey is a trailer that names the method which a server's interceptor has
	// refused. It is not in the status, which a handler that has run may pass on.
	notRunKey = "breakerpanel-not-run"
	// ranKey is a header of the reply of a handler that has met a refusal.
	ranKey = "breakerpanel-ran"
)

// retry makes the attempts of a call that may have several.
func retry(call *adapter.Call, method string, reply any, opts []grpc.CallOption, invoke func(context.Context, []grpc.CallOption) error) error {
	restore := saveResults(reply, opts)
	var last *attempt
	return call.Try(func(ctx context.Context) adapter.Attempt {
		if last != nil && last.mayHaveBeenSent() {
			restore()
		}
		last = new(attempt)
		return last.judge(method, invoke(ctx, last.listen(opts)))
	})
}

// attempt is what gRPC tells of one try.
type attempt struct {
	peer     peer.Peer // set if the try got as far as a stream
	trailer  metadata.MD
	finished bool // false if an inner interceptor kept our options from gRPC
}

// listen adds the options that fill in a.
func (a *attempt) listen(opts []grpc.CallOption) []grpc.CallOption {
	return append(slices.Clip(opts), grpc.Peer(&a.peer), grpc.Trailer(&a.trailer), grpc.OnFinish(func(error) { a.finished = true }))
}

// judge says whether and when a try that ended with err may be repeated.
func (a *attempt) judge(method string, err error) adapter.Attempt {
	if err == nil {
		return adapter.Attempt{}
	}
	s := status.Convert(err)
	wait, allowed := a.pushback()
	return adapter.Attempt{
		Err:        err,
		Retryable:  allowed && isTransient(s) && (a.didNotRun(method) || isIdempotent(method)),
		Answered:   classify(err) == adapter.Success,
		RetryAfter: max(wait, retryDelay(s)),
	}
}

func (a *attempt) mayHaveBeenSent() bool { return !a.finished || a.peer.Addr != nil }

func (a *attempt) didNotRun(method string) bool {
	return !a.mayHaveBeenSent() || slices.Equal(a.trailer[notRunKey], []string{methodName(method)})
}

// pushback reads the trailer as gRPC does: anything but a single number, 0 or more, forbids a retry.
func (a *attempt) pushback() (wait time.Duration, allowed bool) {
	values := a.trailer[pushbackKey]
	if len(values) == 0 {
		return 0, true
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if len(values) > 1 || err != nil || ms < 0 {
		return 0, false
	}
	return min(time.Duration(ms), math.MaxInt64/time.Millisecond) * time.Millisecond, true
}

// isTransient reports whether s is a failure that another attempt might not meet.
func isTransient(s *status.Status) bool {
	if verdict := classify(s.Err()); verdict != adapter.Failure && verdict != adapter.Overloaded {
		return false
	}
	switch text := s.Message(); s.Code() {
	case codes.DataLoss:
		return false
	case codes.Internal:
		return !errtext.HasPrefix(text, "grpc: failed to unmarshal", "grpc: error unmarshalling", "no codec registered",
			"grpc: Decompressor is not installed", "cardinality violation")
	default:
		return !errtext.IsTLSRefusal(text) && !strings.Contains(text, "missing selected ALPN property") &&
			!strings.Contains(text, "no such host") && !errtext.HasPrefix(text, "failed to validate authority")
	}
}

// saveResults returns a function that takes out what an attempt has put in the
// reply and in the caller's options, so that the caller sees only the last attempt.
func saveResults(reply any, opts []grpc.CallOption) (restore func()) {
	steps := []func(){saveReply(reply)}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			steps = append(steps, save(opt.HeaderAddr))
		case grpc.TrailerCallOption:
			steps = append(steps, save(opt.TrailerAddr))
		case grpc.PeerCallOption:
			steps = append(steps, save(opt.PeerAddr))
		}
	}
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

func save[T any](place *T) (restore func()) {
	before := *place
	return func() { *place = before }
}

func saveReply(reply any) (restore func()) {
	place := reflect.ValueOf(reply)
	if place.Kind() != reflect.Pointer || place.IsNil() {
		return func() {}
	}
	if message, ok := reply.(proto.Message); ok {
		return func() { proto.Reset(message) }
	}
	// Another codec's reply may hold more than its content, such as where to put that.
	before := reflect.New(place.Type().Elem()).Elem()
	before.Set(place.Elem())
	return func() { place.Elem().Set(before) }
}
