package panelhttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// postOnce sends a body that cannot be replayed.
func postOnce(ctx context.Context, client http.RoundTripper, url string) at.Reply {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, io.MultiReader(strings.NewReader("pay")))
	return at.Do(client, req)
}

// slowDialer is a client of backends that echo a request's body.
type slowDialer struct {
	*at.Rig
	client        http.RoundTripper
	next          http.RoundTripper
	dials, served atomic.Int32
}

// withDialTimes gives each backend a time to connect. No connection is used twice.
func withDialTimes(t *testing.T, http2 bool, takes map[string]time.Duration, test func(*slowDialer)) {
	at.Run(t, adaptive+"b.call-timeout = auto", func(r *at.Rig) {
		d := &slowDialer{Rig: r}
		next := r.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.served.Add(1); echoBody(w, r) }), http2)
		dial := next.DialContext
		next.DisableKeepAlives, next.DialContext = true, func(ctx context.Context, network, address string) (net.Conn, error) {
			d.dials.Add(1)
			if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.ConnectStart != nil {
				trace.ConnectStart(network, address) // as net.Dialer does
			}
			if err := at.Sleep(r.Context(), takes[address]); err != nil {
				return nil, err
			}
			return dial(ctx, network, address)
		}
		d.next, d.client = next, panelhttp.BalancedTransport(r.Panel, at.ID, balance.Static(first, second, third), next)
		test(d)
	})
}

func (d *slowDialer) post() {
	if reply := postOnce(d.Context(), d.client, "http://search/"); reply.Body != "pay" {
		d.Errorf("the reply is %+v", reply)
	}
}

func TestARequestWhoseDialHangsGoesElsewhere(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		for _, takes := range []time.Duration{time.Hour, 300 * ms} { // The second connects just as it is given up.
			withDialTimes(t, http2, map[string]time.Duration{first: takes}, func(d *slowDialer) {
				const requests = 100
				for range requests {
					d.Pass(100 * ms)
					at.Equal(d, at.Took(d.post) <= 500*ms, true)
				}
				d.Pass(time.Second)
				d.Totals(panel.Totals{Successes: requests})
				at.Equal(d, d.served.Load(), requests)
				if takes == time.Hour {
					at.Equal(d, d.Panel.Breaker(at.ID+"/"+first).Status().Totals.Failures, uint64(d.dials.Load()-requests))
					at.Equal(d, d.dials.Load() > requests, true)
				}
			})
		}
	})
}

func TestAConnectionThatComesJustTooLateIsNotUsed(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		withDialTimes(t, http2, nil, func(d *slowDialer) {
			c := newCluster(d.Rig, balance.Static(first, second))
			c.set(func(req *http.Request) (*http.Response, error) {
				// This hook runs when the transport has chosen the connection, and before the client hears of it.
				late := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { time.Sleep(2 * time.Second) }}
				return d.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), late)))
			}, first, second)
			const requests = 20
			for range requests {
				req, _ := http.NewRequest(http.MethodPost, "http://search/", strings.NewReader("pay"))
				d.Is(at.Do(c.client, req).Err, nil)
				d.Pass(time.Minute)
			}
			at.Equal(d, d.dials.Load() > requests, true)
			at.Equal(d, d.served.Load(), requests)
		})
	})
}

// burst makes many requests at once, each with a deadline, and checks that none dials twice.
func (d *slowDialer) burst(requests int32, within time.Duration) {
	var callers sync.WaitGroup
	for range requests {
		callers.Go(func() { postOnce(d.Within(within), d.client, "http://search/") })
	}
	callers.Wait()
	at.Equal(d, d.dials.Load(), requests)
}

func TestDialsInABurstAreGivenLonger(t *testing.T) {
	withDialTimes(t, false, map[string]time.Duration{first: time.Second, second: 100 * ms, third: 100 * ms}, func(d *slowDialer) {
		d.burst(300, 895*ms)
	})
}

func TestDialsThatAreAllSlowAreWaitedFor(t *testing.T) {
	takes := map[string]time.Duration{first: 3 * time.Second, second: 3 * time.Second, third: 3 * time.Second}
	withDialTimes(t, false, takes, func(d *slowDialer) { d.burst(60, 2895*ms) })
	// A lone request cannot tell, but it stays with the last backend.
	withDialTimes(t, false, takes, func(d *slowDialer) { at.Equal(d, at.Took(d.post), (500+1000+3000)*ms) })
}

func TestARequestWhoseHandshakeHangsGoesElsewhere(t *testing.T) {
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // The kernel accepts connections, and nothing reads them.
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	server := at.ServeTLS(t, http.HandlerFunc(echoBody), true)
	r := at.New(t, "b.call-timeout = 5s")
	client := panelhttp.BalancedTransport(r.Panel, at.ID, balance.Static(frozen.Addr().String(), addressOf(server)), transportFor(server))
	r.Eventually("a request to meet the frozen backend", func() bool {
		r.Is(postOnce(t.Context(), client, certified).Err, nil)
		return r.Panel.Breaker(at.ID+"/"+frozen.Addr().String()).Status().Totals.Failures > 0
	})
}

func TestATransportThatHidesItsConnectionsIsNeverCutShort(t *testing.T) {
	withThree(t, "b.call-timeout = 1m", func(c *cluster) {
		c.set(func(req *http.Request) (*http.Response, error) {
			httptrace.ContextClientTrace(req.Context()).ConnectStart("tcp", req.URL.Host)
			return answers(200, 5*time.Second)(req)
		}, first, second, third)
		c.Is(postOnce(c.Context(), c.client, "http://search/").Err, nil)
		at.Equal(c, len(c.visits()), 1)
	})
}

func TestAWatchedDialLeavesNothingInTheCallersContext(t *testing.T) {
	withThree(t, "b.call-timeout = off", func(c *cluster) {
		var sent context.Context
		for _, b := range []behaviour{healthy, answers(500, 0), refuses} {
			c.set(func(req *http.Request) (*http.Response, error) { sent = req.Context(); return b(req) }, first, second, third)
			c.Pass(time.Second)
			c.get()
			c.Is(sent.Err(), context.Canceled)
		}
	})
}
