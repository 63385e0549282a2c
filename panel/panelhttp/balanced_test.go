package panelhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

const (
	first, second, third = "one:80", "two:80", "three:80"
	// adaptive undoes the rig's own settings.
	adaptive = "b { max-failures = auto, reset-timeout = auto, preset = adaptive }\n"
)

// cluster stands for the network and the backends. One with no behaviour answers 200 after 10 ms.
type cluster struct {
	*at.Rig
	client     http.RoundTripper
	behaviours sync.Map // address to behaviour

	mu      sync.Mutex // protects reached
	reached []string
}

type behaviour func(*http.Request) (*http.Response, error)

func answers(status int, after time.Duration) behaviour {
	return func(req *http.Request) (*http.Response, error) {
		if err := at.Sleep(req.Context(), after); err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: status, ContentLength: 2, Body: io.NopCloser(strings.NewReader("ok")), Request: req}, nil
	}
}

func refuses(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
}

func failsShare(share float64) behaviour {
	return func(req *http.Request) (*http.Response, error) {
		if rand.Float64() < share {
			return answers(500, time.Millisecond)(req)
		}
		return healthy(req)
	}
}

var healthy, hangs = answers(200, 10*time.Millisecond), answers(200, time.Hour)

func newCluster(r *at.Rig, source balance.Source) *cluster {
	c := &cluster{Rig: r}
	c.client = panelhttp.BalancedTransport(r.Panel, at.ID, source, c)
	return c
}

func withThree(t *testing.T, settings string, test func(*cluster), opts ...panel.Option) {
	t.Helper()
	at.Run(t, settings, func(r *at.Rig) { test(newCluster(r, balance.Static(first, second, third))) }, opts...)
}

func (c *cluster) RoundTrip(req *http.Request) (*http.Response, error) {
	c.mu.Lock()
	c.reached = append(c.reached, req.URL.Host)
	c.mu.Unlock()
	b, _ := c.behaviours.LoadOrStore(req.URL.Host, healthy)
	return b.(behaviour)(req)
}

func (c *cluster) set(b behaviour, addresses ...string) {
	for _, address := range addresses {
		c.behaviours.Store(address, b)
	}
}

func (c *cluster) get() at.Reply { return at.Get(c.Context(), c.client, "http://search/") }

// visits returns the backends that have been reached since it was last called.
func (c *cluster) visits() (reached []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached, c.reached = c.reached, nil
	return reached
}

// run makes 40 requests a second, and returns the percentages that failed and that reached each backend.
func (c *cluster) run(length time.Duration) (lost float64, shares map[string]float64) {
	c.visits()
	const gap = 25 * time.Millisecond
	each := 100 / float64(length/gap)
	var callers sync.WaitGroup
	for range length / gap {
		time.Sleep(gap)
		callers.Go(func() {
			if reply := c.get(); reply.Err != nil || reply.Status != 200 {
				c.mu.Lock()
				defer c.mu.Unlock()
				lost += each
			}
		})
	}
	callers.Wait()
	shares = map[string]float64{}
	for _, address := range c.visits() {
		shares[address] += each
	}
	return lost, shares
}

func (c *cluster) between(what string, got, low, high float64) {
	c.Helper()
	if got < low || got > high {
		c.Errorf("%s is %.2f, want %v to %v", what, got, low, high)
	}
}

func (c *cluster) backend(address string) *panel.Breaker {
	return c.Panel.Breaker(at.ID + "/" + address)
}

func TestBackendsThatAreAlikeShareTheTraffic(t *testing.T) {
	mixed := func(req *http.Request) (*http.Response, error) {
		return answers(200, []time.Duration{2, 2, 2, 300}[rand.IntN(4)]*time.Millisecond)(req)
	}
	for name, test := range map[string]struct {
		settings  string
		behaviour behaviour
		mostLost  float64
	}{
		"quick and slow calls":            {adaptive, mixed, 0},
		"a tenth fails":                   {adaptive, failsShare(.1), 15},
		"half fails":                      {adaptive, failsShare(.5), 58},
		"half fails, and circuits open":   {"b.max-failures = off\n" + `"b/one:80".max-failures = 2, "b/two:80".max-failures = 3`, failsShare(.5), 58},
		"all fails, and nothing can open": {"b.max-failures = off", failsShare(1), 101},
	} {
		t.Run(name, func(t *testing.T) {
			withThree(t, test.settings, func(c *cluster) {
				c.set(test.behaviour, first, second, third)
				lost, shares := c.run(30 * time.Second)
				c.between("the loss", lost, 0, test.mostLost)
				for _, address := range []string{first, second, third} {
					c.between("the share of "+address, shares[address], 15, 52)
				}
			})
		})
	}
}

func TestTheOneHealthyBackendTakesTheTraffic(t *testing.T) {
	withThree(t, adaptive, func(c *cluster) {
		c.run(time.Second)
		c.set(failsShare(1), first)
		c.set(hangs, second)
		lost, _ := c.run(30 * time.Second)
		c.between("the loss", lost, 0, 3)
		c.State(panel.Closed)
	})
}

func TestWhenAllBackendsFailTheDependencysBreakerDecides(t *testing.T) {
	for _, trouble := range []behaviour{failsShare(1), refuses, hangs} {
		withThree(t, adaptive, func(c *cluster) {
			c.run(time.Second)
			c.set(trouble, first, second, third)
			c.run(5 * time.Second)
			c.State(panel.Open)
			c.set(healthy, first, second, third)
			c.run(2 * time.Second)
			lost, shares := c.run(10 * time.Second)
			c.between("the loss", lost, 0, 0)
			for _, address := range []string{first, second, third} {
				c.between("the share of "+address, shares[address], 5, 75)
			}
		})
	}
}

func TestADeadBackendIsEjectedAndComesBackGently(t *testing.T) {
	withThree(t, adaptive, func(c *cluster) {
		c.get()
		c.Pass(10 * time.Second)
		c.set(refuses, first)
		lost, _ := c.run(15 * time.Second)
		c.between("the loss", lost, 0, 0)
		if status := c.backend(first).Status(); status.State != panel.Open || status.Totals.Rejected > 0 {
			c.Fatalf("the status is %+v", status)
		}
		c.set(healthy, first)
		_, shares := c.run(3 * time.Second)
		c.between("the share at first", shares[first], 0, 24)
		c.run(15 * time.Second)
		_, shares = c.run(10 * time.Second)
		c.between("the share later", shares[first], 22, 45)
	})
}

func TestAnOperatorCanDrainABackend(t *testing.T) {
	withThree(t, `"b/two:80".force = open`, func(c *cluster) {
		c.backend(first).Force(panel.ForceOpen) // before the balancer knows of it
		lost, shares := c.run(time.Second)
		if lost > 0 || len(shares) != 1 || shares[third] == 0 {
			c.Fatal(lost, shares)
		}
		c.set(refuses, third)
		c.get()
		at.Equal(c, fmt.Sprint(c.visits()), "[three:80]")
		c.backend(third).Force(panel.ForceOpen)
		c.Is(c.get().Err, panel.ErrOpen)
		c.backend(first).Force(panel.ForceNone)
		c.Is(c.get().Err, nil)
		at.Equal(c, fmt.Sprint(c.visits()), "[one:80]")
	})
}

func TestTheDependencysSettingsApplyOnce(t *testing.T) {
	var seen []string
	hook := panel.WithCallHook(func(_ context.Context, info panel.CallInfo) { seen = append(seen, info.ID) })
	classifier := panel.WithClassifier(func(id string, _ error) panel.Outcome {
		return map[string]panel.Outcome{at.ID: panel.Ignored}[id]
	})
	at.Run(t, "b { rate-limit = 2/m, rate-burst = 2, max-concurrent-calls = 1, max-attempts = 3 }", func(r *at.Rig) {
		c := newCluster(r, balance.Static(first))
		c.Is(c.get().Err, nil)
		c.set(failsShare(1), first)
		c.Is(c.get().Err, nil)
		c.Is(c.get().Err, panel.ErrRateLimited)
		status := c.backend(first).Status()
		at.Equal(c, status.Totals, panel.Totals{Successes: 1, Ignored: 1})
		at.Equal(c, status.Limit, 0)
		at.Equal(c, fmt.Sprint(seen), "[b b b]")
		c.Is(c.Panel.Configure(at.ID, func(s *conf.Settings) { s.MinimumCalls = 7 }), nil)
		settings := c.backend(first).Status().Settings
		at.Equal(c, [2]int{settings.MinimumCalls, settings.MaxAttempts}, [2]int{7, 1})
	}, hook, classifier)
}

func TestRetriesGoToOtherBackends(t *testing.T) {
	withThree(t, "b { max-attempts = 4, max-failures = off, retry-budget = off }", func(c *cluster) {
		c.set(failsShare(1), first, second, third)
		for range 20 {
			c.get()
			if v := c.visits(); len(v) != 4 || v[0] == v[1] || v[1] == v[2] || v[0] == v[2] {
				c.Fatal(v)
			}
		}
	})
}

func TestAHedgeGoesToAnotherBackendAndTheLoserCountsAsNothing(t *testing.T) {
	withThree(t, "b { hedge-budget = 100%, hedge-delay = 50ms }", func(c *cluster) {
		c.run(time.Second)
		before := c.backend(first).Status().Totals
		c.set(hangs, first)
		hedged := 0
		for range 300 {
			c.Is(c.get().Err, nil)
			if v := c.visits(); v[0] == first {
				hedged++
				at.Equal(c, len(v) == 2 && v[1] != first, true)
			}
		}
		before.Ignored += uint64(hedged)
		at.Equal(c, c.backend(first).Status().Totals, before)
		c.between("the calls to the hung backend, of 300", float64(hedged), 1, 30)
	})
}

func TestWhatIsTheCallersDoingIsNotHeldAgainstABackend(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := newCluster(r, balance.Static(first))
		c.Is(at.Get(c.Within(time.Millisecond), c.client, "http://search/").Err, context.DeadlineExceeded)
		c.Is(at.Get(c.CancelledAfter(time.Millisecond), c.client, "http://search/").Err, context.Canceled)
		c.set(func(req *http.Request) (*http.Response, error) {
			defer req.Body.Close()
			_, err := io.ReadAll(req.Body)
			return nil, err
		}, first)
		req, _ := http.NewRequest(http.MethodPost, "http://search/", iotest.ErrReader(io.ErrUnexpectedEOF))
		c.Is(at.Do(c.client, req).Err, io.ErrUnexpectedEOF)
		at.Equal(c, c.backend(first).Status().Totals, panel.Totals{Ignored: 2})

		c.set(hangs, first)
		c.Is(c.get().Err, panel.ErrTimeout)
		c.set(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, ContentLength: 9, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
		}, first)
		c.Is(c.get().Err, io.ErrUnexpectedEOF)

		// A caller may leave a reply by its context alone.
		c.set(healthy, first)
		req, _ = http.NewRequestWithContext(c.CancelledAfter(time.Second/2), http.MethodGet, "http://search/", nil)
		_, err := c.client.RoundTrip(req)
		c.Is(err, nil)
		c.Pass(time.Second)
		status := c.backend(first).Status()
		at.Equal(c, status.Totals, panel.Totals{Ignored: 2, Timeouts: 1, Failures: 1, Successes: 1})
		at.Equal(c, status.InFlight, 0)
	})
}

func TestAnRPCsOwnStatusCountsAgainstItsBackend(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := newCluster(r, balance.Static(first))
		for _, header := range []string{"Grpc-Status", "Trailer:Grpc-Status", "Other"} {
			c.set(byteByByte{http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/grpc")
				w.Header().Set(header, "14")
			})}.RoundTrip, first)
			c.Is(c.get().Err, nil)
		}
		at.Equal(c, c.backend(first).Status().Totals, panel.Totals{Failures: 2, Successes: 1})
	})
}
