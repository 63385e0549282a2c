package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// The first backend is sick for a minute. Its recovery is judged over the last 30 s.
const sickFrom, sickUntil, recoveredFrom, balancingLength = 20 * second, 80 * second, 110 * second, 140 * second

// Sicknesses returns the scenarios in which one backend of several has the trouble.
func Sicknesses() []Scenario {
	all := []Scenario{
		{Name: "healthy", Description: "Nothing", Harmless: true},
		{Name: "dead", Description: "It refuses connections", trouble: conditions{dead: true}},
		{Name: "hung", Description: "It answers nothing", trouble: conditions{hung: true}},
		{Name: "failing", Description: "It fails every call at once", trouble: conditions{failing: 1}},
		{Name: "flaky", Description: "It fails 30% of its calls", trouble: conditions{failing: .3}},
		{Name: "slow", Description: "It is 20 times as slow", trouble: conditions{slowdown: 20}},
	}
	for i := range all {
		all[i].during, all[i].length = between(sickFrom, sickUntil), balancingLength
	}
	return all
}

// Balancer makes a client of the backends at the addresses, which it reaches through next.
type Balancer func(t *testing.T, addresses []string, next http.RoundTripper) http.RoundTripper

// Balanced is panelhttp.BalancedTransport, for the breaker id of a real panel.
func Balanced(cfg *conf.Config, id string, opts ...panel.Option) Balancer {
	return func(t *testing.T, addresses []string, next http.RoundTripper) http.RoundTripper {
		return panelhttp.BalancedTransport(newPanel(t, cfg, opts), id, balance.Static(addresses...), next)
	}
}

// RoundRobin takes the backends in turn, and has no breaker.
func RoundRobin(_ *testing.T, addresses []string, next http.RoundTripper) http.RoundTripper {
	var turn atomic.Uint64
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Host = addresses[turn.Add(1)%uint64(len(addresses))]
		return next.RoundTrip(req)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Spread is how one balancer did. Each figure is a percentage of the requests.
type Spread struct {
	// Lost failed while the first backend was sick, and Shares reached each backend then.
	Lost   float64   `json:"lost"`
	Shares []float64 `json:"shares"`
	// Recovered reached the first backend from 30 s to a minute after it got well.
	Recovered float64 `json:"recovered"`
}

// RunBalancing plays one of the [Sicknesses] for a dependency with at least two backends.
func RunBalancing(t *testing.T, s *Scenario, backends int, shape Shape, seed uint64, balancer Balancer) Spread {
	// The others have the workers to serve all the traffic.
	each := shape
	each.Rate /= float64(backends - 1)
	c := &cluster{simulation: simulation{dependency: dependency{scenario: s, shape: each}}, reached: make([]int, backends)}
	synctest.Test(t, func(t *testing.T) {
		c.began, c.backends = time.Now(), []*dependency{&c.dependency}
		for range backends - 1 {
			c.backends = append(c.backends, &dependency{scenario: &Scenario{during: always}, shape: each, began: c.began})
		}
		for i := range backends {
			c.addresses = append(c.addresses, fmt.Sprintf("backend-%d:80", i+1))
		}
		client := balancer(t, c.addresses, c)
		var callers sync.WaitGroup
		c.arrivals(&callers, rand.NewPCG(seed, 1), shape.Rate, false, func(r request, _ int) { c.get(client, r) })
		callers.Wait()
		time.Sleep(24 * time.Hour) // for work that its caller has left
	})
	percent := func(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
	spread := Spread{Lost: percent(c.lost, c.offered), Recovered: percent(c.reachedAfter, c.offeredAfter)}
	for _, n := range c.reached {
		spread.Shares = append(spread.Shares, percent(n, c.offered))
	}
	return spread
}

// cluster is a simulation whose own dependency is the first of several backends. resultMu protects the counts.
type cluster struct {
	simulation
	backends  []*dependency
	addresses []string

	offered, lost, offeredAfter, reachedAfter int
	reached                                   []int
}

type requestKey struct{}

// count adds one to the counter for the period that at falls in, if there is one.
func (c *cluster) count(at time.Time, whileSick, afterwards *int) {
	c.resultMu.Lock()
	defer c.resultMu.Unlock()
	if since := at.Sub(c.began); c.scenario.during(since) {
		*whileSick++
	} else if since >= recoveredFrom && afterwards != nil {
		*afterwards++
	}
}

func (c *cluster) get(client http.RoundTripper, r request) {
	began := time.Now()
	c.count(began, &c.offered, &c.offeredAfter)
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), requestKey{}, r), c.shape.Timeout)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://dependency/", nil) // The URL is good.
	if resp, err := client.RoundTrip(req); err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		c.count(began, &c.lost, nil)
	}
}

// RoundTrip stands for the network.
func (c *cluster) RoundTrip(req *http.Request) (*http.Response, error) {
	i := slices.Index(c.addresses, req.URL.Host)
	var afterwards *int
	if i == 0 {
		afterwards = &c.reachedAfter
	}
	c.count(time.Now(), &c.reached[i], afterwards)
	dead := c.backends[i].scenario.at(time.Since(c.began)).dead
	switch err := c.backends[i].call(req.Context(), req.Context().Value(requestKey{}).(request)); {
	case err == nil:
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	case errors.Is(err, errFailed):
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
	case dead:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	default:
		return nil, err
	}
}
