package panelgrpc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	lb "google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/endpointsharding"
	"google.golang.org/grpc/balancer/pickfirst"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/serviceconfig"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// WithBalancer spreads a client's RPCs over the addresses from its resolver, and sends
// few to one that fails, hangs or is slow. Each has a breaker, named id/host:port.
//
// RPCs also pass the circuit and the limits of the breaker id. A balancer cannot cut
// an RPC short or repeat it, so for timeouts, retries and hedging add
// [UnaryClientInterceptor] and [StreamClientInterceptor] with the same id. An RPC is
// still counted once, and its retries and hedges go to another backend.
//
// It sets the client's default service config. If you have one, use [BalancerPolicy].
func WithBalancer(p *panel.Panel, id string) grpc.DialOption {
	return grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [` + BalancerPolicy(p, id) + `]}`)
}

// BalancerPolicy is [WithBalancer] as JSON, for the list loadBalancingConfig in a
// service config of your own. It is valid only in this process.
func BalancerPolicy(p *panel.Panel, id string) string {
	return fmt.Sprintf(`{%q: {"dependency": %d}}`, policyName, dependencies.number(dependency{panel: p, breaker: adapter.Pin(p.Breaker(id))}))
}

const policyName = "breakerpanel"

func init() { lb.Register(builder{}) }

// dependency is the parsed form of the policy.
type dependency struct {
	serviceconfig.LoadBalancingConfig
	panel   *panel.Panel
	breaker *panel.Breaker
}

type builder struct{}

func (builder) Name() string { return policyName }

func (builder) ParseConfig(text json.RawMessage) (serviceconfig.LoadBalancingConfig, error) {
	var config struct{ Dependency int64 }
	if err := json.Unmarshal(text, &config); err != nil {
		return nil, err
	}
	return dependencies.find(config.Dependency)
}

func (builder) Build(cc lb.ClientConn, opts lb.BuildOptions) lb.Balancer {
	conn := &balancedConn{ClientConn: cc}
	return &policy{endpointsharding.NewBalancer(conn, opts, lb.Get(pickfirst.Name).Build, endpointsharding.Options{}), conn}
}

// policy leaves it to gRPC's own balancers to keep a connection to each backend.
type policy struct {
	lb.Balancer
	conn *balancedConn
}

func (p *policy) UpdateClientConnState(state lb.ClientConnState) error {
	d, ok := state.BalancerConfig.(dependency)
	before := p.conn.target.Load()
	switch {
	case !ok:
		return fmt.Errorf("the balancer %s is set by panelgrpc.WithBalancer, not by its name", policyName)
	case before != nil && before.dependency == d && len(state.ResolverState.Endpoints) == 0:
		return lb.ErrBadResolverState // The last good answer stands.
	case before == nil || before.dependency != d:
		p.conn.target.Store(&target{dependency: d, pool: balancer.NewPool(call.HandleOf(d.breaker))})
		defer before.close()
	}
	return p.Balancer.UpdateClientConnState(lb.ClientConnState{ResolverState: pickfirst.EnableHealthListener(state.ResolverState)})
}

func (p *policy) Close() {
	p.Balancer.Close()
	p.conn.target.Load().close()
}

// target is a dependency with the backends of one client.
type target struct {
	dependency
	pool *balancer.Pool
	// turnedAway has the RPCs that found all backends down: see picker.turnAway.
	turnedAway sync.Map // of context.Context
	failed     failedRoutes
}

func (t *target) close() {
	if t != nil {
		t.pool.Close()
	}
}

// balancedConn puts our picker in place of the one that would take connections in turn.
type balancedConn struct {
	lb.ClientConn
	target atomic.Pointer[target] // nil until the resolver has answered
}

func (c *balancedConn) UpdateState(state lb.State) {
	if t := c.target.Load(); t != nil {
		p := &picker{target: t, plain: state, ready: map[string]lb.Picker{}}
		var members []balancer.Member
		for _, child := range endpointsharding.ChildStatesFromPicker(state.Picker) {
			if len(child.Endpoint.Addresses) == 0 {
				continue
			}
			m := balancer.Member{Address: child.Endpoint.Addresses[0].Addr, State: balancer.Connecting}
			switch child.State.ConnectivityState {
			case connectivity.Ready:
				m.State, p.ready[m.Address] = balancer.Ready, child.State.Picker
			case connectivity.TransientFailure:
				m.State = balancer.Down
			}
			members = append(members, m)
		}
		// Endpoints may share their first address, and then the one in the best state counts.
		slices.SortFunc(members, func(a, b balancer.Member) int { return cmp.Compare(a.State, b.State) })
		t.pool.Set(members)
		state.Picker = p
	}
	c.ClientConn.UpdateState(state)
}
