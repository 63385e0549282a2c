// Package connect_test puts panelhttp under and around connect-go, in each of its protocols.
package connect_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A request's text is the code to answer with. 0 is OK, and "watch" is a stream with no end.
type text = wrapperspb.StringValue

func answer(request *text) error {
	if code, _ := strconv.Atoi(request.Value); code != 0 {
		return connect.NewError(connect.Code(code), errors.New("as asked: 100%"))
	}
	return nil
}

func unary(_ context.Context, request *text) (*text, error) { return request, answer(request) }

func streaming(ctx context.Context, request *text, replies *connect.ServerStream[text]) error {
	for _, size := range []int{0, 100_000, 1} {
		if err := replies.Send(wrapperspb.String(strings.Repeat("x", size))); err != nil {
			return err
		}
	}
	if request.Value == "watch" {
		<-ctx.Done()
	}
	return answer(request)
}

type rig struct {
	*testing.T
	panel            *panel.Panel
	client, server   *panel.Breaker
	unary, streaming *connect.Client[text, text]
	served           chan struct{}
}

// eachProtocol runs a test with a breaker on each side. The settings are the client's.
func eachProtocol(t *testing.T, settings string, test func(*rig)) {
	for name, protocol := range map[string]connect.ClientOption{
		"grpc": connect.WithGRPC(), "grpc-web": connect.WithGRPCWeb(), "connect": connect.WithClientOptions(),
		"grpc-web, uncompressed": connect.WithClientOptions(connect.WithGRPCWeb(), connect.WithAcceptCompression("gzip", nil, nil)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, err := conf.Parse("circuit-breaker.client {" + settings + "}")
			if err != nil {
				t.Fatal(err)
			}
			p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
			if err != nil {
				t.Fatal(err)
			}
			defer p.Close()
			r := &rig{T: t, panel: p, client: p.Breaker("client"), server: p.ServerBreaker("server"), served: make(chan struct{}, 100)}

			mux := http.NewServeMux()
			mux.Handle("/test/Unary", connect.NewUnaryHandlerSimple("/test/Unary", unary, connect.WithReadMaxBytes(1000)))
			mux.Handle("/test/Streaming", connect.NewServerStreamHandlerSimple("/test/Streaming", streaming))
			guarded := panelhttp.Middleware(p, "server")(mux)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				guarded.ServeHTTP(w, req)
				r.served <- struct{}{}
			}))
			server.EnableHTTP2 = true
			server.StartTLS()
			defer server.Close()

			client := &http.Client{Transport: panelhttp.Transport(p, "client", server.Client().Transport)}
			r.unary = connect.NewClient[text, text](client, server.URL+"/test/Unary", protocol)
			r.streaming = connect.NewClient[text, text](client, server.URL+"/test/Streaming", protocol)
			test(r)
		})
	}
}

func (r *rig) call(request string) error {
	_, err := r.unary.CallUnary(r.Context(), connect.NewRequest(wrapperspb.String(request)))
	return err
}

func (r *rig) stream(ctx context.Context, request string) error {
	replies, err := r.streaming.CallServerStream(ctx, connect.NewRequest(wrapperspb.String(request)))
	if err != nil {
		return err
	}
	defer replies.Close()
	for replies.Receive() {
		_ = replies.Msg()
	}
	return replies.Err()
}

func (r *rig) await(state panel.State) {
	r.Helper()
	for deadline := time.Now().Add(10 * time.Second); r.client.State() != state; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("the circuit is %v, want %v", r.client.State(), state)
		}
	}
}

func code(c connect.Code) string { return strconv.Itoa(int(c)) }

func TestBothSidesCountACallByItsStatus(t *testing.T) {
	eachProtocol(t, "max-failures = off", func(r *rig) {
		var want panel.Totals
		for c, count := range map[connect.Code]*uint64{
			0: &want.Successes, connect.CodeNotFound: &want.Successes, connect.CodeInvalidArgument: &want.Successes,
			connect.CodeUnavailable: &want.Failures, connect.CodeInternal: &want.Failures, connect.CodeUnknown: &want.Failures,
			connect.CodeDeadlineExceeded: &want.Failures, connect.CodeDataLoss: &want.Failures,
		} {
			for _, err := range []error{r.call(code(c)), r.stream(r.Context(), code(c))} {
				<-r.served
				if *count++; c == 0 && err != nil || c != 0 && connect.CodeOf(err) != c {
					r.Errorf("asked for %v, got %v", c, err)
				}
			}
			if client, server := r.client.Status().Totals, r.server.Status().Totals; client != want || server != want {
				r.Fatalf("after %v the client has %+v and the server %+v, want %+v", c, client, server, want)
			}
		}
	})
}

func TestUnavailableOpensTheCircuitAndFailsAProbe(t *testing.T) {
	eachProtocol(t, "max-failures = 3, probe-timeout = 10s", func(r *rig) {
		unavailable := code(connect.CodeUnavailable)
		for range 3 {
			_ = r.stream(r.Context(), unavailable)
		}
		if err := r.call("0"); !errors.Is(err, panel.ErrOpen) || connect.CodeOf(err) != connect.CodeUnavailable {
			r.Fatal("an open circuit gave ", err)
		}
		if got := r.client.Status().History[0].Err.Error(); got != "gRPC status unavailable: as asked: 100%" {
			r.Error("the cause is ", got)
		}
		if err := r.panel.Configure("client", func(s *conf.Settings) { s.ResetTimeout = time.Millisecond }); err != nil {
			r.Fatal(err)
		}
		r.await(panel.HalfOpen)
		_ = r.call(unavailable)
		if closings := r.client.Status().Transitions[panel.Closed]; closings != 0 {
			r.Fatal("a probe that failed has closed the circuit")
		}
		r.await(panel.HalfOpen)
		if err := r.call("0"); err != nil || r.client.State() != panel.Closed {
			r.Fatal("a good probe left the circuit ", r.client.State(), err)
		}
	})
}

func TestAStreamWithNoEndClosesTheCircuit(t *testing.T) {
	eachProtocol(t, "reset-timeout = 10ms, probe-timeout = 1s", func(r *rig) {
		r.client.Trip()
		r.await(panel.HalfOpen)
		ctx, cancel := context.WithCancel(r.Context())
		ended := make(chan error)
		go func() { ended <- r.stream(ctx, "watch") }()
		r.await(panel.Closed)
		cancel()
		if err := <-ended; connect.CodeOf(err) != connect.CodeCanceled {
			r.Error("the stream ended with ", err)
		}
	})
}

func TestNamesOfHTTPStatusesMatchInEveryProtocol(t *testing.T) {
	eachProtocol(t, "ignored-errors = [http.429]", func(r *rig) {
		_ = r.call(code(connect.CodeResourceExhausted))
		if got := r.client.Status().Totals; got != (panel.Totals{Ignored: 1}) {
			r.Errorf("got %+v", got)
		}
	})
}

func TestARequestThatIsTooLargeIsNotTheServersFailure(t *testing.T) {
	eachProtocol(t, "", func(r *rig) {
		err := r.call(strings.Repeat("x", 2000))
		<-r.served
		if got := r.server.Status().Totals; connect.CodeOf(err) != connect.CodeResourceExhausted || got.Failures != 0 {
			r.Errorf("got %v and %+v", err, got)
		}
	})
}

func TestAClientsDeadlineIsNotTheServersFailure(t *testing.T) {
	eachProtocol(t, "", func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		_ = r.stream(ctx, code(connect.CodeDeadlineExceeded))
		<-r.served
		if got := r.server.Status().Totals; got != (panel.Totals{Ignored: 1}) {
			r.Errorf("got %+v", got)
		}
	})
}
