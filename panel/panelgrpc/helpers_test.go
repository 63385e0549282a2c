package panelgrpc_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // for the examples
	if err := registerStore(); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// service waits, and then answers with the code that it is asked for.
type service struct {
	pb.UnimplementedTestServiceServer
	calls atomic.Int32
	wait  atomic.Int64
	err   error // if set, the answer of EmptyCall
}

func (s *service) answer(ctx context.Context, want *pb.EchoStatus) error {
	s.calls.Add(1)
	if err := at.Sleep(ctx, time.Duration(s.wait.Load())); err != nil {
		return err
	}
	return status.Error(codes.Code(want.GetCode()), "as asked")
}

func (s *service) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return nil, s.err }

func (s *service) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{}, s.answer(ctx, req.GetResponseStatus())
}

// StreamingOutputCall sends its messages a minute apart before it answers.
func (s *service) StreamingOutputCall(req *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	for range req.GetResponseParameters() {
		if err := stream.Send(&pb.StreamingOutputCallResponse{}); err != nil {
			return err
		}
		if err := at.Sleep(stream.Context(), time.Minute); err != nil {
			return err
		}
	}
	return s.answer(stream.Context(), req.GetResponseStatus())
}

func (*service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	var count int32
	for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
		count++
	}
	return stream.SendAndClose(&pb.StreamingInputCallResponse{AggregatedPayloadSize: count})
}

type client struct {
	*at.Rig
	pb.TestServiceClient
	conn    *grpc.ClientConn
	server  *grpc.Server
	service *service
	network *at.Dropper
}

func connect(r *at.Rig, serverOpts []grpc.ServerOption, opts ...grpc.DialOption) client {
	c := client{Rig: r, server: grpc.NewServer(serverOpts...), service: new(service)}
	pb.RegisterTestServiceServer(c.server, c.service)
	healthpb.RegisterHealthServer(c.server, health.NewServer())
	listener := at.Listen()
	c.network = &at.Dropper{Listener: listener}
	go c.server.Serve(c.network) //nolint:errcheck // It ends with Stop.
	r.Cleanup(c.server.Stop)
	conn, err := grpc.NewClient("passthrough:server", append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(listener.Dial))...)
	r.Is(err, nil)
	r.Cleanup(func() { conn.Close() })
	c.conn, c.TestServiceClient = conn, pb.NewTestServiceClient(conn)
	return c
}

func guardedClient(r *at.Rig, opts ...panelgrpc.Option) client {
	return connect(r, nil, interceptors(r, opts...)...)
}

func guardedServer(r *at.Rig, opts ...panelgrpc.Option) client {
	unknown := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Unimplemented, "") })
	return connect(r, append(serverInterceptors(r, at.ID, opts...), unknown))
}

func serverInterceptors(r *at.Rig, id string, opts ...panelgrpc.Option) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(panelgrpc.UnaryServerInterceptor(r.Panel, id, opts...)),
		grpc.StreamInterceptor(panelgrpc.StreamServerInterceptor(r.Panel, id, opts...)),
	}
}

func (c client) takes(d time.Duration) { c.service.wait.Store(int64(d)) }

func (c client) call(code codes.Code) error { return c.callWith(c.Context(), code) }

func (c client) callWith(ctx context.Context, code codes.Code) error {
	_, err := c.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code)}})
	return err
}

func (c client) stream(ctx context.Context, messages int, code codes.Code) (pb.TestService_StreamingOutputCallClient, error) {
	return c.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{
		ResponseParameters: make([]*pb.ResponseParameters, messages), ResponseStatus: &pb.EchoStatus{Code: int32(code)},
	})
}

// drain returns how many messages came, and the error that ended them.
func drain(stream pb.TestService_StreamingOutputCallClient, err error) (int, error) {
	count := 0
	for err == nil {
		if _, err = stream.Recv(); err == nil {
			count++
		}
	}
	return count, err
}

func (c client) code(err error, want codes.Code) {
	c.Helper()
	if status.Code(err) != want {
		c.Fatalf("the error is %v, want %v", err, want)
	}
}

func (c client) isHealthy() {
	c.Helper()
	checker := healthpb.NewHealthClient(c.conn)
	_, err := checker.Check(c.Context(), &healthpb.HealthCheckRequest{})
	c.Is(err, nil)
	watch, err := checker.Watch(c.Context(), &healthpb.HealthCheckRequest{})
	c.Is(err, nil)
	_, err = watch.Recv()
	c.Is(err, nil)
}

// The methods of a service that has no generated code. Only the first has an idempotency_level.
const (
	get    = "/Store/Get"
	charge = "/Store/Charge"
)

func registerStore() error {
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
}

// store is a client of a server that has one handler for all such methods.
type store struct {
	client
	runs *atomic.Int32
}

// connectStore puts the server behind the breaker "server", if it is to be guarded.
func connectStore(r *at.Rig, guarded bool, handle func(grpc.ServerStream) error, opts ...grpc.DialOption) store {
	runs := new(atomic.Int32)
	serverOpts := []grpc.ServerOption{grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		runs.Add(1)
		return handle(stream)
	})}
	if guarded {
		serverOpts = append(serverOpts, grpc.StreamInterceptor(panelgrpc.StreamServerInterceptor(r.Panel, "server")))
	}
	return store{connect(r, serverOpts, opts...), runs}
}

func (s store) invoke(method string, opts ...grpc.CallOption) error {
	return s.conn.Invoke(s.Context(), method, &pb.Empty{}, &pb.Empty{}, opts...)
}

func (s store) open(ctx context.Context, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return s.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, charge, opts...)
}

// listen opens a stream and reads it to its end.
func (s store) listen(ctx context.Context, opts ...grpc.CallOption) error {
	stream, err := s.open(ctx, opts...)
	for err == nil {
		err = stream.RecvMsg(&pb.Empty{})
	}
	return err
}

func interceptors(r *at.Rig, opts ...panelgrpc.Option) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithUnaryInterceptor(panelgrpc.UnaryClientInterceptor(r.Panel, at.ID, opts...)),
		grpc.WithStreamInterceptor(panelgrpc.StreamClientInterceptor(r.Panel, at.ID, opts...)),
	}
}
