package panelgrpc_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

func TestOnlyTheServersFaultsOpenTheCircuit(t *testing.T) {
	at.Run(t, "b.max-failures = 6", func(r *at.Rig) {
		c := guardedClient(r)
		for _, code := range []codes.Code{
			codes.OK, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied, codes.FailedPrecondition,
			codes.Aborted, codes.OutOfRange, codes.Unimplemented, codes.Unauthenticated, codes.Canceled,
			codes.Unknown, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Internal, codes.DataLoss, codes.Unavailable,
		} {
			c.code(c.call(code), code)
		}
		_, streamErr := c.stream(r.Context(), 1, codes.OK)
		for _, err := range []error{c.call(codes.OK), streamErr} {
			c.Is(err, panel.ErrOpen)
			c.code(err, codes.Unavailable)
		}
		c.isHealthy()
		r.Totals(panel.Totals{Successes: 10, Ignored: 1, Failures: 6, Rejected: 2})
	})
}

func TestAServerThatIsGoneOpensTheCircuit(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		c.server.Stop()
		c.code(c.call(codes.OK), codes.Unavailable)
		for range 2 {
			_, err := c.stream(r.Context(), 1, codes.OK)
			c.code(err, codes.Unavailable)
		}
		r.State(panel.Open)
	})
}

func TestMessagesThatGRPCRefusesAreIgnored(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		huge := &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 5<<20)}}
		_, err := c.UnaryCall(r.Context(), huge)
		c.code(err, codes.ResourceExhausted)
		_, err = c.UnaryCall(r.Context(), huge, grpc.MaxCallSendMsgSize(10))
		c.code(err, codes.ResourceExhausted)
		_, err = c.UnaryCall(r.Context(), &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Message: "\xff"}})
		c.code(err, codes.Internal)
		r.Totals(panel.Totals{Ignored: 3})
	})
}

func TestCallsThatGRPCWillNotSendAreIgnored(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := connect(r, []grpc.ServerOption{grpc.MaxHeaderListSize(1000)},
			grpc.WithUnaryInterceptor(panelgrpc.UnaryClientInterceptor(r.Panel, at.ID)))
		c.Is(c.call(codes.OK), nil) // which brings the server's limit on headers
		for key, value := range map[string]string{"": "empty", "name": "\n", "large": strings.Repeat("x", 2000)} {
			c.code(c.callWith(metadata.AppendToOutgoingContext(r.Context(), key, value), codes.OK), codes.Internal)
		}
		_, err := c.UnaryCall(r.Context(), &pb.SimpleRequest{}, grpc.UseCompressor("unknown"))
		c.code(err, codes.Internal)
		r.Totals(panel.Totals{Successes: 1, Ignored: 4})
	})
}

func TestTimeoutsAndCallersWhoLeave(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Hour)
		var err error
		at.Equal(r, at.Took(func() { err = c.call(codes.OK) }), time.Second)
		c.Is(err, panel.ErrTimeout)
		c.code(err, codes.DeadlineExceeded)
		c.code(c.callWith(r.CancelledAfter(time.Millisecond), codes.OK), codes.Canceled)
		c.code(c.callWith(r.Within(time.Millisecond), codes.OK), codes.DeadlineExceeded)
		c.code(c.callWith(r.Within(0), codes.OK), codes.DeadlineExceeded)
		r.Totals(panel.Totals{Timeouts: 1, Ignored: 2})
	})
}

func TestEachMethodHasItsBreaker(t *testing.T) {
	at.Run(t, `"b/grpc.testing.TestService".max-failures = 1`, func(r *at.Rig) {
		c := guardedClient(r, panelgrpc.PerMethod())
		c.code(c.call(codes.Internal), codes.Internal)
		c.Is(c.call(codes.OK), panel.ErrOpen)
		_, err := drain(c.stream(r.Context(), 0, codes.OK))
		c.Is(err, io.EOF)
		r.IDs("b/grpc.testing.TestService/StreamingOutputCall", "b/grpc.testing.TestService/UnaryCall")
	})
}

func TestByDefaultACallHasItsCallersDeadlineOrTenSeconds(t *testing.T) {
	at.Run(t, "b.call-timeout = auto", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Minute)
		c.Is(c.callWith(r.Within(time.Hour), codes.OK), nil)
		var err error
		at.Equal(r, at.Took(func() { err = c.call(codes.OK) }), 10*time.Second)
		c.code(err, codes.DeadlineExceeded)
		at.Equal(r, strings.Contains(err.Error(), `"b" timed out (call-timeout = auto`), true)
	})
}
