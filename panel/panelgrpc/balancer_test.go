package panelgrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

const adaptive = "b { max-failures = auto, reset-timeout = auto, preset = adaptive }\n"

var addresses = []string{"one:1", "two:1", "three:1"}

// backend is a server that can be made sick. Its service also answers the methods of Store.
type backend struct {
	service
	failing, dead atomic.Bool
	deaf          atomic.Bool // it does not even report a deadline that has passed
	listener      *at.Listener
	network       *at.Dropper
}

func (b *backend) kill() {
	b.dead.Store(true)
	b.network.Drop()
}

type balancedClient struct {
	client
	backends map[string]*backend
	sick     *backend // the first
	resolver *manual.Resolver
}

func stateOf(addresses ...string) (state resolver.State) {
	for _, address := range addresses {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
	}
	return state
}

func connectThree(r *at.Rig, opts ...grpc.DialOption) balancedClient {
	c := balancedClient{client: client{Rig: r}, backends: map[string]*backend{}, resolver: manual.NewBuilderWithScheme("test")}
	for _, address := range addresses {
		b := &backend{listener: at.Listen()}
		b.wait.Store(int64(10 * time.Millisecond))
		b.network, c.backends[address] = &at.Dropper{Listener: b.listener}, b
		unlessFailing := func(handle func() error) error {
			if b.failing.Load() {
				b.calls.Add(1)
				return status.Error(codes.Unavailable, "sick")
			}
			if b.deaf.Load() {
				time.Sleep(time.Hour)
			}
			return handle()
		}
		server := grpc.NewServer(
			grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
				err = unlessFailing(func() (err error) { reply, err = handle(ctx, req); return err })
				return reply, err
			}),
			grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
				return unlessFailing(func() error { return handle(server, stream) })
			}),
			grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				return errors.Join(b.answer(stream.Context(), nil), stream.SendMsg(&pb.Empty{}))
			}))
		pb.RegisterTestServiceServer(server, &b.service)
		healthpb.RegisterHealthServer(server, health.NewServer())
		go server.Serve(b.network) //nolint:errcheck // It ends with Stop.
		r.Cleanup(server.Stop)
	}
	c.resolver.InitialState(stateOf(addresses...))
	opts = append([]grpc.DialOption{panelgrpc.WithBalancer(r.Panel, at.ID)}, opts...)
	conn, err := grpc.NewClient("test:///orders", append(opts, grpc.WithResolvers(c.resolver),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			if c.backends[address].dead.Load() {
				return nil, errors.New("connection refused")
			}
			return c.backends[address].listener.Dial(ctx, address)
		}))...)
	r.Is(err, nil)
	r.Cleanup(func() { conn.Close() })
	c.conn, c.TestServiceClient, c.sick = conn, pb.NewTestServiceClient(conn), c.backends[addresses[0]]
	conn.Connect()
	r.Pass(time.Millisecond)
	return c
}

// aloneAndWithInterceptors runs a test with the balancer as the only option, and with the interceptors too.
func aloneAndWithInterceptors(t *testing.T, settings string, test func(balancedClient)) {
	t.Run("alone", func(t *testing.T) { at.Run(t, settings, func(r *at.Rig) { test(connectThree(r)) }) })
	t.Run("with interceptors", func(t *testing.T) {
		at.Run(t, settings, func(r *at.Rig) { test(connectThree(r, interceptors(r)...)) })
	})
}

// run makes n calls, 50 a second, and returns how many failed and how many reached the first backend.
func (c balancedClient) run(n int, call func() error) (lost, toSick int) {
	before := c.sick.calls.Load()
	var failures atomic.Int32
	var callers sync.WaitGroup
	for range n {
		time.Sleep(20 * time.Millisecond)
		callers.Go(func() {
			if call() != nil {
				failures.Add(1)
			}
		})
	}
	callers.Wait()
	return int(failures.Load()), int(c.sick.calls.Load() - before)
}

func (c balancedClient) unary() error { return c.callWith(c.Within(time.Second), codes.OK) }

func (c balancedClient) streamed() error {
	if _, err := drain(c.stream(c.Within(time.Second), 0, codes.OK)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (c balancedClient) first() *panel.Breaker { return c.Panel.Breaker(at.ID + "/" + addresses[0]) }

func TestASickBackendGetsFewCallsUntilItRecovers(t *testing.T) {
	for name, fallSick := range map[string]func(*backend){
		"dead":    (*backend).kill,
		"failing": func(b *backend) { b.failing.Store(true) },
		"hung":    func(b *backend) { b.wait.Store(int64(time.Hour)) },
		"slow":    func(b *backend) { b.wait.Store(int64(200 * time.Millisecond)) },
	} {
		t.Run(name, func(t *testing.T) {
			aloneAndWithInterceptors(t, adaptive, func(c balancedClient) {
				if lost, share := c.run(100, c.unary); lost > 0 || share < 12 || share > 55 {
					c.Fatalf("in good health, %d of 100 were lost and it got %d", lost, share)
				}
				c.Totals(panel.Totals{Successes: 100})
				fallSick(c.sick)
				c.Pass(time.Millisecond)
				if lost, share := c.run(200, c.unary); lost > 7 || share > 22 {
					c.Fatalf("%d of 200 were lost and it got %d", lost, share)
				}
				if name == "dead" {
					at.Equal(c, c.first().State(), panel.Open)
					at.Equal(c, c.first().Status().History[0].Cause, panel.CauseDisconnected)
				}
				c.sick.dead.Store(false)
				c.sick.failing.Store(false)
				c.sick.wait.Store(int64(10 * time.Millisecond))
				c.Pass(10 * time.Minute)
				c.run(1, c.unary) // If it was still cold, it warms up from here.
				c.Pass(10 * time.Second)
				if lost, share := c.run(100, c.unary); lost > 0 || share < 12 {
					c.Fatalf("afterwards, %d of 100 were lost and it got %d", lost, share)
				}
			})
		})
	}
}

// A server with a MaxConnectionAge makes its clients reconnect all the time.
func TestAReconnectionDoesNotMakeABackendNew(t *testing.T) {
	aloneAndWithInterceptors(t, adaptive, func(c balancedClient) {
		runWithReconnections := func() (lost, share int) {
			for range 10 {
				c.sick.network.Drop()
				c.Pass(time.Millisecond)
				moreLost, moreShare := c.run(50, c.unary)
				lost, share = lost+moreLost, share+moreShare
			}
			return lost, share
		}
		c.Pass(10 * time.Second)
		if lost, share := runWithReconnections(); lost > 0 || share < 110 {
			c.Fatalf("in good health, %d of 500 were lost and it got %d", lost, share)
		}
		c.sick.failing.Store(true)
		if lost, _ := runWithReconnections(); lost > 11 {
			c.Fatal(lost, " of 500 were lost")
		}
	})
}

func TestStreamsWithNoDeadlineAvoidAHungBackend(t *testing.T) {
	aloneAndWithInterceptors(t, adaptive, func(c balancedClient) {
		untilCancelled := func() error {
			if _, err := drain(c.stream(c.CancelledAfter(time.Second/2), 0, codes.OK)); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
		c.run(50, untilCancelled)
		c.sick.wait.Store(int64(time.Hour))
		if lost, _ := c.run(500, untilCancelled); lost > 35 {
			c.Fatal(lost, " of 500 were lost")
		}
		at.Equal(c, c.first().Status().Totals.Failed(), 0)
	})
}

func TestAStreamThatEndsUnansweredAtItsDeadline(t *testing.T) {
	aloneAndWithInterceptors(t, "b { call-timeout = auto, max-failures = off }", func(c balancedClient) {
		for _, b := range c.backends {
			b.deaf.Store(true)
		}
		failures := func() (sum uint64) {
			c.Pass(time.Millisecond)
			for _, address := range addresses {
				sum += c.Panel.Breaker(at.ID + "/" + address).Status().Totals.Failed()
			}
			return sum
		}
		// A long wait is a subscription that had no news.
		_, err := drain(c.stream(c.Within(time.Minute), 0, codes.OK))
		c.code(err, codes.DeadlineExceeded)
		at.Equal(c, failures(), 0)
		// A short one is a timeout of its backend.
		c.code(c.streamed(), codes.DeadlineExceeded)
		at.Equal(c, failures(), 1)
		// It is one of the dependency too, also if it outlasts the time that makes a stream a success.
		before := c.Breaker().Status().Totals
		at.Equal(c, before.Timeouts, 1)
		_, err = drain(c.stream(c.Within(8*time.Second), 0, codes.OK))
		c.code(err, codes.DeadlineExceeded)
		at.Equal(c, failures(), 2)
		// One that is cancelled is neither a timeout nor a success.
		_, err = drain(c.stream(c.CancelledAfter(time.Second), 0, codes.OK))
		c.code(err, codes.Canceled)
		at.Equal(c, failures(), 2)
		after := c.Breaker().Status().Totals
		at.Equal(c, [2]uint64{after.Timeouts, after.Successes}, [2]uint64{2, before.Successes})
	})
}

func TestGRPCsOwnRetriesGoToAnotherBackend(t *testing.T) {
	at.Run(t, "b.max-failures = off", func(r *at.Rig) {
		c := connectThree(r, grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [`+panelgrpc.BalancerPolicy(r.Panel, at.ID)+`],
			"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3, "retryableStatusCodes": ["UNAVAILABLE"],
				"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1}}]}`))
		for _, b := range c.backends {
			b.failing.Store(true)
		}
		for calls := range int32(10) {
			c.code([]func() error{c.unary, c.streamed}[calls%2](), codes.Unavailable)
			for _, b := range c.backends {
				at.Equal(c, b.calls.Load(), calls+1)
			}
		}
	})
}

func TestStreamsAreBalanced(t *testing.T) {
	aloneAndWithInterceptors(t, "", func(c balancedClient) {
		// A long stream that its caller ends is a success, and does not keep calls from its backend.
		_, err := drain(c.stream(c.Within(90*time.Second), 5, codes.OK))
		c.code(err, codes.DeadlineExceeded)
		c.Pass(time.Second)
		c.Totals(panel.Totals{Successes: 1})
		for _, status := range c.Panel.Statuses() {
			at.Equal(c, status.Totals.Failed()+uint64(status.InFlight), 0)
			at.Equal(c, status.Latency.Max < time.Second, true)
		}
		c.Panel.Breaker(at.ID).Force(panel.ForceClosed)
		c.sick.failing.Store(true)
		if lost, _ := c.run(300, c.streamed); lost == 0 || lost > 10 {
			c.Fatal(lost, " of 300 were lost")
		}
	})
}

func TestTheDependencysBreakerGuardsABalancedClient(t *testing.T) {
	aloneAndWithInterceptors(t, "b { rate-limit = 5/h, rate-burst = 5 }", func(c balancedClient) {
		c.run(2, c.unary)
		for _, b := range c.backends {
			b.failing.Store(true)
		}
		c.run(3, c.unary)
		c.Totals(panel.Totals{Successes: 2, Failures: 3})
		c.Is(c.unary(), panel.ErrOpen)
		c.code(c.streamed(), codes.Unavailable)
		c.Breaker().Reset()
		c.Is(c.unary(), panel.ErrRateLimited)
		for _, b := range c.backends {
			b.failing.Store(false)
		}
		c.isHealthy()
	})
}

func TestWhenAllBackendsAreDown(t *testing.T) {
	aloneAndWithInterceptors(t, "b.call-timeout = 1m", func(c balancedClient) {
		setDead := func(dead bool) {
			for _, b := range c.backends {
				b.dead.Store(dead)
				b.network.Drop()
			}
			c.Pass(time.Millisecond)
		}
		setDead(true)
		time.AfterFunc(5*time.Second, func() {
			for _, b := range c.backends {
				b.dead.Store(false)
			}
		})
		lost, _ := c.run(10, func() error {
			_, err := c.UnaryCall(c.Context(), &pb.SimpleRequest{}, grpc.WaitForReady(true))
			return err
		})
		c.Pass(time.Second)
		at.Equal(c, lost, 0)
		c.Totals(panel.Totals{Successes: 10})

		setDead(true)
		c.run(3, c.unary)
		c.Pass(time.Millisecond)
		c.Totals(panel.Totals{Successes: 10, Failures: 3})
		c.Is(c.unary(), panel.ErrOpen)
	})
}

func TestBackendsFollowTheResolverAndTheOperator(t *testing.T) {
	aloneAndWithInterceptors(t, "", func(c balancedClient) {
		c.first().Force(panel.ForceOpen)
		lost, share := c.run(30, c.unary)
		at.Equal(c, lost+share, 0)
		c.Pass(time.Hour) // The client goes idle, and builds its balancer anew.
		c.IDs("b", "b/one:1")
		lost, share = c.run(30, c.unary)
		at.Equal(c, lost+share, 0)

		c.resolver.UpdateState(stateOf())
		c.resolver.CC().ReportError(errors.New("no such host"))
		c.Pass(time.Second)
		c.Is(c.unary(), nil)
		c.IDs("b", "b/one:1", "b/three:1", "b/two:1")
		c.resolver.UpdateState(stateOf(addresses[0]))
		c.Is(c.unary(), panel.ErrOpen)
		c.resolver.UpdateState(stateOf(addresses[1]))
		c.Is(c.unary(), nil)
		c.IDs("b", "b/two:1")
	})
}

func TestRetriesAndHedgesGoToAnotherBackend(t *testing.T) {
	read := func(c balancedClient) error { return c.conn.Invoke(c.Context(), get, &pb.Empty{}, &pb.Empty{}) }
	at.Run(t, "b { max-attempts = 3, retry-budget = off, max-failures = off }", func(r *at.Rig) {
		c := connectThree(r, interceptors(r, panelgrpc.PerMethod())...)
		for _, b := range c.backends {
			b.failing.Store(true)
		}
		for calls := range int32(10) {
			c.code(read(c), codes.Unavailable)
			for _, b := range c.backends {
				at.Equal(c, b.calls.Load(), calls+1)
			}
		}
		c.Totals(panel.Totals{})
	})
	at.Run(t, "b { hedge-budget = 100%, hedge-delay = 50ms }", func(r *at.Rig) {
		c := connectThree(r, interceptors(r)...)
		c.sick.wait.Store(int64(time.Hour))
		for range 100 {
			c.Is(read(c), nil)
		}
		reached := uint64(c.sick.calls.Load())
		at.Equal(c, c.first().Status().Totals, panel.Totals{Ignored: reached})
		at.Equal(c, 0 < reached && reached < 20, true)
	})
}
