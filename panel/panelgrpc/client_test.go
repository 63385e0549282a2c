package panelgrpc_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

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

func TestWhatIsRetried(t *testing.T) {
	for code, want := range map[codes.Code]int32{codes.Unavailable: 3, codes.Internal: 1, codes.NotFound: 1} {
		at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
			c := guardedClient(r)
			c.code(c.call(code), code)
			at.Equal(r, c.service.calls.Load(), want)
		})
	}
}

var registerIdempotent = sync.OnceValue(func() error {
	empty := new(".grpc.testing.Empty")
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("store.proto"), Dependency: []string{"grpc/testing/empty.proto"},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Store"), Method: []*descriptorpb.MethodDescriptorProto{{
			Name: new("Get"), InputType: empty, OutputType: empty,
			Options: &descriptorpb.MethodOptions{IdempotencyLevel: descriptorpb.MethodOptions_NO_SIDE_EFFECTS.Enum()},
		}}}},
	}, protoregistry.GlobalFiles)
	if err != nil {
		return err
	}
	return protoregistry.GlobalFiles.RegisterFile(file)
})

func TestAnIdempotentMethodIsRetriedAfterAnyFailure(t *testing.T) {
	at.Run(t, "b { max-attempts = 3, attempt-timeout = 100ms }", func(r *at.Rig) {
		r.Is(registerIdempotent(), nil)
		hang := grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return at.Sleep(stream.Context(), time.Hour) })
		c := connect(r, []grpc.ServerOption{hang}, grpc.WithUnaryInterceptor(panelgrpc.UnaryClientInterceptor(r.Panel, at.ID)))
		for _, method := range []string{"/Store/Get", "/Store/Put"} {
			c.code(c.conn.Invoke(r.Context(), method, &pb.Empty{}, &pb.Empty{}), codes.DeadlineExceeded)
			at.Equal(r, r.Breaker().Status().Activity.Retries, 2)
		}
	})
}

func TestAServersRetryDelayIsObeyed(t *testing.T) {
	for settings, want := range map[string]time.Duration{
		"b.call-timeout = 1m":                             10 * time.Second,
		"b.call-timeout = off":                            10 * time.Second,
		"b.call-timeout = off, server.reset-timeout = 1h": 0,
		"b.call-timeout = 2h, server.reset-timeout = 1h":  time.Hour,
	} {
		at.Run(t, "b.max-attempts = 2, "+settings, func(r *at.Rig) {
			c := connect(r, []grpc.ServerOption{grpc.UnaryInterceptor(panelgrpc.UnaryServerInterceptor(r.Panel, "server"))},
				grpc.WithUnaryInterceptor(panelgrpc.UnaryClientInterceptor(r.Panel, at.ID)))
			r.Panel.Breaker("server").Trip()
			at.Equal(r, at.Took(func() { _ = c.call(codes.OK) }), want)
		})
	}
}

func TestALongStreamIsNotCutOffAndHoldsNoPlace(t *testing.T) {
	at.Run(t, "b { max-concurrent-calls = 1, attempt-timeout = 100ms }", func(r *at.Rig) {
		c := guardedClient(r)
		stream, err := c.stream(r.Context(), 5, codes.Unavailable)
		c.Is(err, nil)
		_, err = stream.Recv()
		c.Is(err, nil)
		c.Is(c.call(codes.OK), nil)
		count, err := drain(stream, nil)
		at.Equal(r, count, 4)
		c.code(err, codes.Unavailable)
		r.Totals(panel.Totals{Successes: 2})
	})
}

func TestStreamsThatFailAtOnceOpenTheCircuit(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		for _, code := range []codes.Code{codes.NotFound, codes.Unavailable, codes.Unavailable, codes.Unavailable} {
			_, err := drain(c.stream(r.Context(), 0, code))
			c.code(err, code)
		}
		r.State(panel.Open)
		r.Pass(10 * time.Second)
		_, _ = drain(c.stream(r.Context(), 0, codes.Unavailable))
		r.State(panel.Open)
		r.Totals(panel.Totals{Successes: 1, Failures: 4})
	})
}

func TestAQuietStreamIsIgnoredButClosesTheCircuitAsAProbe(t *testing.T) {
	at.Run(t, "b.max-concurrent-calls = 1", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Hour)
		for _, want := range []panel.Totals{{Ignored: 1}, {Ignored: 1, Successes: 1}} {
			stream, err := c.stream(r.Context(), 0, codes.OK)
			r.Pass(time.Second)
			r.Totals(want)
			r.State(panel.Closed)
			_, err = drain(stream, err)
			c.Is(err, io.EOF)
			r.Breaker().Trip()
			r.Pass(10 * time.Second)
		}
	})
}

func TestAStreamEndedByItsContextAloneFreesItsPlace(t *testing.T) {
	for _, settings := range []string{"b.call-timeout = off", "b.max-concurrent-calls = 1"} {
		at.Run(t, settings, func(r *at.Rig) {
			_, err := guardedClient(r).stream(r.CancelledAfter(time.Millisecond), 1, codes.OK)
			r.Is(err, nil)
			r.Pass(10 * time.Millisecond)
			r.Totals(panel.Totals{Ignored: 1})
		})
	}
}

func TestAStreamEndedByClosingItsConnectionFreesItsPlace(t *testing.T) {
	at.Run(t, "b { call-timeout = off, max-concurrent-calls = 1 }", func(r *at.Rig) {
		c := guardedClient(r)
		_, err := c.StreamingInputCall(r.Context())
		r.Is(err, nil)
		r.Is(c.conn.Close(), nil)
		r.Pass(0)
		r.Totals(panel.Totals{Ignored: 1})
	})
}

func TestAStreamsDeadlineIsNeverTakenForACancel(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		for range 200 { // The deadline reaches gRPC and the permit in either order.
			_, err := drain(c.stream(r.Within(time.Second), 1, codes.OK))
			c.code(err, codes.DeadlineExceeded)
		}
	})
}

func TestAnUploadEndsWithItsReply(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		stream, err := guardedClient(r).StreamingInputCall(r.Context())
		r.Is(err, nil)
		r.Is(stream.Send(&pb.StreamingInputCallRequest{}), nil)
		reply, err := stream.CloseAndRecv()
		r.Is(err, nil)
		at.Equal(r, reply.GetAggregatedPayloadSize(), 1)
		r.Totals(panel.Totals{Successes: 1})
	})
}

func TestOpeningAStreamTimesOut(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		c.server.Stop()
		_, err := c.StreamingInputCall(context.Background(), grpc.WaitForReady(true))
		c.Is(err, panel.ErrTimeout)
		at.Equal(r, status.Code(err), codes.DeadlineExceeded)
		r.Totals(panel.Totals{Timeouts: 1})
	})
}
