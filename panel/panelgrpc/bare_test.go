package panelgrpc_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

// serveTCP runs a service on the loopback interface. drop closes its connections.
func serveTCP(r *at.Rig, service pb.TestServiceServer, serverOpts []grpc.ServerOption, opts ...grpc.DialOption) (conn *grpc.ClientConn, drop func()) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	r.Is(err, nil)
	listener, server := &at.Dropper{Listener: socket}, grpc.NewServer(serverOpts...)
	pb.RegisterTestServiceServer(server, service)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	r.Cleanup(server.Stop)
	conn, err = grpc.NewClient("passthrough:"+socket.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	r.Is(err, nil)
	r.Cleanup(func() { conn.Close() })
	return conn, listener.Drop
}

// scripted answers at random, from the seed in an RPC's metadata.
type scripted struct {
	pb.UnimplementedTestServiceServer
}

func (scripted) begin(ctx context.Context) (random *rand.Rand, ending error) {
	var seed uint64
	_, _ = fmt.Sscan(metadata.ValueFromIncomingContext(ctx, "seed")[0], &seed)
	random = rand.New(rand.NewPCG(seed, 1))
	_ = at.Pick(random, grpc.SetHeader, grpc.SendHeader, grpc.SetTrailer)(ctx, metadata.Pairs("first", fmt.Sprint(seed)))
	_ = grpc.SetTrailer(ctx, metadata.Pairs("last-bin", "\x00\xff"))
	detailed, _ := status.New(codes.Code(1+random.IntN(16)), "as scripted").WithDetails(&errdetails.ErrorInfo{Reason: "SCRIPT"})
	return random, at.Pick(random, nil, nil, nil, detailed.Err(), detailed.Err(), errors.New("plain"), context.DeadlineExceeded)
}

func (s scripted) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	_, ending := s.begin(ctx)
	return &pb.SimpleResponse{Payload: req.GetPayload()}, ending
}

func (s scripted) StreamingOutputCall(req *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	random, ending := s.begin(stream.Context())
	for range random.IntN(4) {
		_ = stream.Send(&pb.StreamingOutputCallResponse{Payload: req.GetPayload()})
	}
	return ending
}

func (s scripted) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	_, ending := s.begin(stream.Context())
	size := 0
	for req, err := stream.Recv(); err == nil; req, err = stream.Recv() {
		size += len(req.GetPayload().GetBody())
	}
	_ = stream.SendAndClose(&pb.StreamingInputCallResponse{AggregatedPayloadSize: int32(size)})
	return ending
}

func (s scripted) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	_, ending := s.begin(stream.Context())
	for req, err := stream.Recv(); err == nil; req, err = stream.Recv() {
		_ = stream.Send(&pb.StreamingOutputCallResponse{Payload: req.GetPayload()})
	}
	return ending
}

// transcripts returns a function that makes a random RPC, and describes all that a caller can see of it.
func transcripts(conn *grpc.ClientConn, _ func()) func(seed uint64) string {
	client := pb.NewTestServiceClient(conn)
	return func(seed uint64) string {
		var (
			random          = rand.New(rand.NewPCG(seed, 2))
			ctx             = metadata.AppendToOutgoingContext(context.Background(), "seed", fmt.Sprint(seed))
			payload         = &pb.Payload{Body: at.Bytes(random)}
			seen            strings.Builder
			header, trailer metadata.MD
			server          peer.Peer
			finished        = make(chan error, 10)
		)
		opts := []grpc.CallOption{
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&server), grpc.OnFinish(func(err error) { finished <- err }),
			grpc.MaxCallRecvMsgSize(at.Pick(random, 1<<20, 1<<20, 1<<20, 50_000)),
		}
		see := func(message fmt.Stringer, err error) bool {
			fmt.Fprintf(&seen, "%x %v %v; ", sha256.Sum256([]byte(message.String())), err, status.Convert(err).Details())
			return err == nil
		}
		switch random.IntN(4) {
		case 0:
			see(client.UnaryCall(ctx, &pb.SimpleRequest{Payload: payload}, opts...))
		case 1:
			stream, _ := client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{Payload: payload}, opts...)
			first, err := stream.Header()
			fmt.Fprint(&seen, first.Get("first"), err)
			for more := true; more; {
				more = see(stream.Recv())
			}
		case 2:
			stream, _ := client.StreamingInputCall(ctx, opts...)
			for range random.IntN(4) {
				fmt.Fprint(&seen, stream.Send(&pb.StreamingInputCallRequest{Payload: payload}))
			}
			see(stream.CloseAndRecv())
		default:
			stream, _ := client.FullDuplexCall(ctx, opts...)
			go func() {
				_ = stream.Send(&pb.StreamingOutputCallRequest{Payload: payload})
				_ = stream.CloseSend()
			}()
			for more := true; more; {
				more = see(stream.Recv())
			}
		}
		err := <-finished
		if status.Code(err) == codes.ResourceExhausted {
			trailer = nil // A client that refuses a message may not wait for it.
		}
		type unredacted = map[string][]string
		return fmt.Sprint(seen.String(), err, len(finished), unredacted(header), unredacted(trailer), server.Addr != nil)
	}
}

func TestAWrappedClientAndServerAreLikeBareOnes(t *testing.T) {
	for _, settings := range at.Transparent {
		r := at.New(t, settings)
		bare := transcripts(serveTCP(r, scripted{}, nil))
		at.Compare(t, bare, transcripts(serveTCP(r, scripted{}, nil, interceptors(r)...)))
		at.Compare(t, bare, transcripts(serveTCP(r, scripted{}, serverInterceptors(at.New(t, settings), at.ID))))
	}
}

// charges runs the write whose id is a request's response size.
type charges struct {
	pb.UnimplementedTestServiceServer
	ledger at.Ledger
}

func (c *charges) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	reply := new(pb.SimpleResponse)
	return reply, c.ledger.Run(ctx, int(req.GetResponseSize()), func() { reply.Username += "x" })
}

func (c *charges) StreamingOutputCall(req *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	return c.ledger.Run(stream.Context(), int(req.GetResponseParameters()[0].GetSize()), func() { _ = stream.Send(&pb.StreamingOutputCallResponse{}) })
}

func TestInTroubleNoWriteRunsTwiceAndNoCutReplyLooksWhole(t *testing.T) {
	r, service := at.New(t, at.Troubled), new(charges)
	conn, drop := serveTCP(r, service, serverInterceptors(r, "server"), interceptors(r)...)
	client := pb.NewTestServiceClient(conn)
	r.Trouble(&service.ledger, drop, func(id int) (int, error) {
		if id%4 != 0 {
			reply, err := client.UnaryCall(r.Context(), &pb.SimpleRequest{ResponseSize: int32(id)})
			return len(reply.GetUsername()), err
		}
		rows, err := drain(client.StreamingOutputCall(r.Context(), &pb.StreamingOutputCallRequest{ResponseParameters: []*pb.ResponseParameters{{Size: int32(id)}}}))
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return rows, err
	})
}
