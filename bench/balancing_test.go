package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/balancer/leastrequest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

var realBalancing = flag.Bool("balancing", false, "run TestRealBalancing, which takes about six minutes")

const (
	healthyFor, sickFor = 5 * time.Second, time.Minute
	balancedRate        = 100 // requests a second, from each client
	backendLatency      = 10 * time.Millisecond
)

// balancedCall reports whether a request went to the first backend.
type balancedCall func(context.Context) (toFirst bool, err error)

// TestRealBalancing makes one of three server processes sick, while every client calls them all.
func TestRealBalancing(t *testing.T) {
	if !*realBalancing {
		t.Skip("needs -balancing")
	}
	for _, trouble := range []struct {
		name   string
		signal syscall.Signal
	}{{"healthy", 0}, {"killed", syscall.SIGKILL}, {"frozen", syscall.SIGSTOP}, {"fails 30%", syscall.SIGUSR1}, {"20 times as slow", syscall.SIGUSR2}} {
		t.Run(trouble.name, func(t *testing.T) {
			var forHTTP, forGRPC []string
			var processes []*os.Process
			for range 3 {
				process, addresses := startBackend(t)
				processes, forHTTP, forGRPC = append(processes, process), append(forHTTP, addresses[0]), append(forGRPC, addresses[1])
			}
			policy := func(name string) grpc.DialOption {
				return grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + name + `": {}}]}`)
			}
			var clients sync.WaitGroup
			for name, call := range map[string]balancedCall{
				"breakerpanel, HTTP":    httpCaller(t, forHTTP),
				"breakerpanel, gRPC":    grpcCaller(t, forGRPC, panelgrpc.WithBalancer(defaultPanel(t), "b")),
				"grpc-go round_robin":   grpcCaller(t, forGRPC, policy("round_robin")),
				"grpc-go least_request": grpcCaller(t, forGRPC, policy("least_request_experimental")),
			} {
				clients.Go(func() {
					lost, toFirst := offer(call)
					fmt.Printf("| %s | %s | %.2f%% lost | %.1f%% sent to it |\n", trouble.name, name, lost, toFirst)
				})
			}
			time.Sleep(healthyFor)
			if err := processes[0].Signal(trouble.signal); err != nil {
				t.Error(err)
			}
			clients.Wait()
		})
	}
}

// offer makes POST requests or unary calls at random times, and returns percentages
// of those that had not ended when the trouble began.
func offer(call balancedCall) (lost, toFirst float64) {
	var (
		all, failed, first atomic.Int64
		callers            sync.WaitGroup
		began, random      = time.Now(), rand.New(rand.NewPCG(*seed, 0))
	)
	for due := time.Duration(0); due < healthyFor+sickFor; due += time.Duration(random.ExpFloat64() / balancedRate * float64(time.Second)) {
		time.Sleep(due - time.Since(began))
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), *patience)
			defer cancel()
			wentToFirst, err := call(ctx)
			if time.Since(began) < healthyFor {
				return
			}
			if all.Add(1); err != nil {
				failed.Add(1)
			}
			if wentToFirst {
				first.Add(1)
			}
		})
	}
	callers.Wait()
	return 100 * float64(failed.Load()) / float64(all.Load()), 100 * float64(first.Load()) / float64(all.Load())
}

func grpcCaller(t *testing.T, addresses []string, balancer grpc.DialOption) balancedCall {
	var state resolver.State
	for _, address := range addresses {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
	}
	list := manual.NewBuilderWithScheme("list")
	list.InitialState(state)
	conn, err := grpc.NewClient("list:///localhost", balancer, grpc.WithResolvers(list), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return func(ctx context.Context) (bool, error) {
		var reached grpcpeer.Peer
		_, err := pb.NewTestServiceClient(conn).EmptyCall(ctx, &pb.Empty{}, grpc.Peer(&reached))
		return reached.Addr != nil && reached.Addr.String() == addresses[0], err
	}
}

type sendFunc func(*http.Request) (*http.Response, error)

func (f sendFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func httpCaller(t *testing.T, addresses []string) balancedCall {
	type toFirstKey struct{}
	base := &http.Transport{MaxIdleConnsPerHost: 100}
	t.Cleanup(base.CloseIdleConnections)
	client := &http.Client{Transport: panelhttp.BalancedTransport(defaultPanel(t), "b", balance.Static(addresses...),
		sendFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == addresses[0] {
				*req.Context().Value(toFirstKey{}).(*bool) = true
			}
			return base.RoundTrip(req)
		}))}
	return func(ctx context.Context) (toFirst bool, err error) {
		req, _ := http.NewRequestWithContext(context.WithValue(ctx, toFirstKey{}, &toFirst), http.MethodPost, "http://localhost/", nil)
		resp, err := client.Do(req)
		if err == nil {
			if resp.Body.Close(); resp.StatusCode != http.StatusOK {
				err = panel.HTTPStatus(resp.StatusCode)
			}
		}
		return toFirst, err
	}
}

// startBackend starts TestBackend in a process of its own, and returns its addresses for HTTP and gRPC.
func startBackend(t *testing.T) (*os.Process, []string) {
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBackend$", "-test.timeout=2m")
	server.Env = append(os.Environ(), "BACKEND=1")
	return startServer(t, server, 2)
}

type backend struct {
	pb.UnimplementedTestServiceServer
	trouble atomic.Int32 // a signal
}

func (b *backend) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	took := time.Duration((.5 + rand.Float64()) * float64(backendLatency))
	switch trouble := syscall.Signal(b.trouble.Load()); {
	case trouble == syscall.SIGUSR1 && rand.Float64() < .3:
		return nil, status.Error(codes.Internal, "sick")
	case trouble == syscall.SIGUSR2:
		took *= 20
	}
	time.Sleep(took)
	return &pb.Empty{}, nil
}

// TestBackend is no test, but a server that a signal makes sick.
func TestBackend(t *testing.T) {
	if os.Getenv("BACKEND") == "" {
		t.Skip("only startBackend starts it")
	}
	b, signals, server := new(backend), make(chan os.Signal, 1), grpc.NewServer()
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() { b.trouble.Store(int32((<-signals).(syscall.Signal))) }()
	pb.RegisterTestServiceServer(server, b)
	go server.Serve(inheritedListener(t, 1)) //nolint:errcheck // It ends with the process.
	t.Fatal(http.Serve(inheritedListener(t, 0), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := b.EmptyCall(r.Context(), nil); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})))
}

// BenchmarkBalancing is all that BalancedTransport adds to Transport, for a server that answers at once.
func BenchmarkBalancing(b *testing.B) {
	next := sendFunc(func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
	})
	req, _ := http.NewRequest(http.MethodGet, "http://localhost/", nil)
	for _, backends := range []int{3, 1000} {
		for _, impl := range []string{bare, ours} {
			b.Run(fmt.Sprintf("%d_backends/impl=%s", backends, impl), func(b *testing.B) {
				p, addresses := defaultPanel(b), make([]string, backends)
				for i := range addresses {
					addresses[i] = fmt.Sprint("localhost:", i+1)
				}
				client := panelhttp.Transport(p, "b", next)
				if impl == ours {
					client = panelhttp.BalancedTransport(p, "b", balance.Static(addresses...), next)
				}
				for b.Loop() {
					if _, err := client.RoundTrip(req); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
