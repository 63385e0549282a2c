package panelgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

const (
	retries  = "b { max-attempts = 3, call-timeout = 1m, max-failures = off, retry-budget = off }\n"
	pushback = "grpc-retry-pushback-ms"
)

// retryPolicy makes a stock client retry Unavailable.
var retryPolicy = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 5,
	"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)

func fails(code codes.Code) func(grpc.ServerStream) error {
	return func(grpc.ServerStream) error { return status.Error(code, "as asked") }
}

func answers(stream grpc.ServerStream) error { return stream.SendMsg(&pb.Empty{}) }

func (s store) retried(want int) {
	s.Helper()
	at.Equal(s, int(s.Breaker().Status().Activity.Retries), want)
}

func TestOnlyAnIdempotentMethodIsRetriedAfterItHasRun(t *testing.T) {
	for code, want := range map[codes.Code]int32{
		codes.Unavailable: 3, codes.Internal: 3, codes.ResourceExhausted: 3, codes.NotFound: 1, codes.Unimplemented: 1, codes.DataLoss: 1,
	} {
		at.Run(t, retries, func(r *at.Rig) {
			s := connectStore(r, false, fails(code), interceptors(r)...)
			s.code(s.invoke(get), code)
			at.Equal(r, s.runs.Swap(0), want)
			s.code(s.invoke(charge), code)
			at.Equal(r, s.runs.Load(), 1)
		})
	}
	at.Run(t, retries+"b.attempt-timeout = 100ms", func(r *at.Rig) {
		s := connectStore(r, false, func(stream grpc.ServerStream) error { return at.Sleep(stream.Context(), time.Hour) }, interceptors(r)...)
		for _, method := range []string{get, charge} {
			s.code(s.invoke(method), codes.DeadlineExceeded)
			s.retried(2)
		}
	})
}

func TestAChargeIsNotRepeatedWhenItsConnectionDrops(t *testing.T) {
	// An inner interceptor that loses the options must not make the call look unsent.
	forgetful := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		return invoke(ctx, method, req, reply, cc)
	}
	for _, inner := range [][]grpc.UnaryClientInterceptor{nil, {forgetful}} {
		at.Run(t, retries, func(r *at.Rig) {
			s := connectStore(r, false, func(stream grpc.ServerStream) error { return at.Sleep(stream.Context(), time.Hour) },
				append(interceptors(r), grpc.WithChainUnaryInterceptor(inner...))...)
			time.AfterFunc(time.Second, s.network.Drop)
			s.code(s.invoke(charge), codes.Unavailable)
			at.Equal(r, s.runs.Load(), 1)
		})
	}
}

func TestAChargeThatDidNotRunIsRetried(t *testing.T) {
	at.Run(t, retries, func(r *at.Rig) {
		s := connectStore(r, false, answers, interceptors(r)...)
		s.server.Stop()
		s.code(s.invoke(charge), codes.Unavailable)
		s.retried(2)
	})
	for settings, want := range map[string]time.Duration{
		"":                     10 * time.Second,
		"b.call-timeout = off": 10 * time.Second,
		"b.call-timeout = off, server.reset-timeout = 1h": 0,
		"b.call-timeout = 2h, server.reset-timeout = 1h":  time.Hour,
	} {
		at.Run(t, retries+"b.max-attempts = 2\n"+settings, func(r *at.Rig) {
			c := connect(r, serverInterceptors(r, "server"), interceptors(r)...)
			r.Panel.Breaker("server").Trip()
			at.Equal(r, at.Took(func() { _ = c.call(codes.OK) }), want)
		})
	}
}

func TestARefusalThatAHandlerMeetsRepeatsNoCharge(t *testing.T) {
	// downstream returns the refusal of another service's interceptor, and its trailer.
	downstream := func(r *at.Rig) (metadata.MD, error) {
		r.Panel.Breaker("bank").Force(panel.ForceOpen)
		bank := connect(r, serverInterceptors(r, "bank"))
		var trailer metadata.MD
		_, err := bank.EmptyCall(r.Context(), &pb.Empty{}, grpc.Trailer(&trailer))
		return trailer, err
	}
	for name, refusal := range map[string]func(*at.Rig) (metadata.MD, error){
		"open":                  func(*at.Rig) (metadata.MD, error) { return nil, fmt.Errorf("receipt: %w", panel.ErrOpen) },
		"shed":                  func(*at.Rig) (metadata.MD, error) { return nil, panel.ErrBulkheadFull },
		"of a guarded client":   func(r *at.Rig) (metadata.MD, error) { return nil, guardedBy(r, "mail").call(codes.OK) },
		"of another service":    func(r *at.Rig) (metadata.MD, error) { _, err := downstream(r); return nil, err },
		"with its trailers too": downstream,
	} {
		t.Run(name, func(t *testing.T) {
			at.Run(t, retries, func(r *at.Rig) {
				trailer, err := refusal(r)
				handle := func(stream grpc.ServerStream) error {
					stream.SetTrailer(trailer)
					return err
				}
				for _, s := range []store{
					connectStore(r, true, handle, interceptors(r)...), connectStore(r, false, handle, interceptors(r)...), connectStore(r, true, handle, retryPolicy),
				} {
					at.Equal(r, s.invoke(charge) != nil, true)
					at.Equal(r, s.runs.Load(), 1)
				}
				// A proxy retries only a status that comes with no headers before it.
				var header metadata.MD
				s := connectStore(r, true, handle)
				s.code(s.invoke(charge, grpc.Header(&header)), codes.Unavailable)
				at.Equal(r, header != nil, true)
			})
		})
	}
}

// guardedBy returns a client whose breaker is open.
func guardedBy(r *at.Rig, id string) client {
	r.Panel.Breaker(id).Force(panel.ForceOpen)
	return connect(r, nil, grpc.WithUnaryInterceptor(panelgrpc.UnaryClientInterceptor(r.Panel, id)))
}

func TestAServersPushbackIsObeyed(t *testing.T) {
	for _, test := range []struct {
		values []string
		runs   int32
		took   time.Duration
	}{
		{[]string{"5000"}, 3, 10 * time.Second},
		{[]string{"-1"}, 1, 0},
		{[]string{"soon"}, 1, 0},
		{[]string{"1", "2"}, 1, 0},
		{[]string{"9223372036854775807"}, 1, 0},
	} {
		at.Run(t, retries, func(r *at.Rig) {
			s := connectStore(r, false, func(stream grpc.ServerStream) error {
				stream.SetTrailer(metadata.MD{pushback: test.values})
				return status.Error(codes.Unavailable, "")
			}, interceptors(r)...)
			at.Equal(r, at.Took(func() { s.code(s.invoke(get), codes.Unavailable) }), test.took)
			at.Equal(r, s.runs.Load(), test.runs)
		})
	}
}

func TestAStockClientIsToldHowLongToWait(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := connect(r, serverInterceptors(r, at.ID), retryPolicy)
		r.Breaker().Trip()
		at.Equal(r, at.Took(func() { _ = c.call(codes.OK) }) >= 10*time.Second, true)
		r.Breaker().Trip()
		at.Equal(r, at.Took(func() { _, _ = drain(c.stream(r.Context(), 0, codes.OK)) }) >= 10*time.Second, true)

		s := connectStore(r, true, func(grpc.ServerStream) error { return panel.ErrOpen }, retryPolicy)
		at.Equal(r, at.Took(func() { s.code(s.invoke(get), codes.Unavailable) }), 4*time.Second)
	})
}

func TestOnFinishRunsOnceWithTheCallersError(t *testing.T) {
	at.Run(t, retries, func(r *at.Rig) {
		var seen []error
		onFinish := grpc.OnFinish(func(err error) { seen = append(seen, err) })
		once := func(err error) {
			r.Helper()
			if r.Pass(0); len(seen) != 1 || status.Code(seen[0]) != status.Code(err) || errors.Is(seen[0], panel.ErrOpen) != errors.Is(err, panel.ErrOpen) {
				r.Fatalf("OnFinish saw %v for %v", seen, err)
			}
			seen = nil
		}
		once(connectStore(r, false, answers, interceptors(r)...).invoke(get, onFinish))
		s := connectStore(r, false, fails(codes.Unavailable), interceptors(r)...)
		for _, change := range []func(){func() {}, s.server.Stop, func() { r.Breaker().Force(panel.ForceOpen) }} {
			change()
			once(s.invoke(get, onFinish))
			once(s.listen(r.Context(), onFinish))
			once(s.listen(r.Within(0), onFinish))
		}
	})
}

func TestTheCallerSeesOnlyTheLastAttempt(t *testing.T) {
	at.Run(t, retries, func(r *at.Rig) {
		s := connectStore(r, false, func(stream grpc.ServerStream) error {
			_ = stream.SetHeader(metadata.Pairs("attempt", "first"))
			stream.SetTrailer(metadata.Pairs("attempt", "first", pushback, "1000"))
			_ = stream.SendMsg(&pb.SimpleResponse{Username: "first"})
			return status.Error(codes.Unavailable, "")
		}, interceptors(r)...)
		time.AfterFunc(time.Millisecond, s.server.Stop)
		var (
			header, trailer metadata.MD
			server          peer.Peer
			reply           pb.SimpleResponse
		)
		s.code(s.conn.Invoke(r.Context(), get, &pb.Empty{}, &reply, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&server)), codes.Unavailable)
		s.retried(2)
		at.Equal(r, fmt.Sprint(header, trailer, server.Addr, reply.GetUsername()), "map[] map[] <nil>")
	})
}

// appending is a codec that adds to a reply, as one for JSON may.
type appending struct{}

func (appending) Name() string                { return "proto" }
func (appending) Marshal(any) ([]byte, error) { return nil, nil }

func (appending) Unmarshal(_ []byte, reply any) error {
	*reply.(*string) += " message"
	return nil
}

func TestAnotherCodecsReplyHoldsOneAttempt(t *testing.T) {
	at.Run(t, retries, func(r *at.Rig) {
		var s store
		s = connectStore(r, false, func(stream grpc.ServerStream) error {
			if _ = answers(stream); s.runs.Load() < 3 {
				return status.Error(codes.Unavailable, "")
			}
			return nil
		}, interceptors(r)...)
		reply := "one"
		r.Is(s.conn.Invoke(r.Context(), get, nil, &reply, grpc.ForceCodec(appending{})), nil)
		at.Equal(r, reply, "one message")
	})
}

func TestAnUntrustedCertificateIsNotRetried(t *testing.T) {
	r := at.New(t, retries)
	conn, err := grpc.NewClient("passthrough:"+at.ServeTLS(t, nil, true).Listener.Addr().String(),
		append(interceptors(r), grpc.WithTransportCredentials(credentials.NewTLS(nil)))...)
	r.Is(err, nil)
	defer conn.Close()
	s := store{client: client{Rig: r, conn: conn}}
	s.code(s.invoke(get), codes.Unavailable)
	s.retried(0)
	r.Totals(panel.Totals{Failures: 1})
}
