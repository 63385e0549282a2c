// Package adaptertest is what the adapters' tests share.
package adaptertest

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// ID is the breaker that a [Rig] looks at.
const ID = "b"

// Rig is a test with a panel.
type Rig struct {
	*testing.T
	Panel *panel.Panel
}

// New returns a rig whose breakers open for 10 s after 3 failures and time out
// after 1 s. Settings are the inside of the circuit-breaker block, on top of that.
func New(t *testing.T, settings string, opts ...panel.Option) *Rig {
	t.Helper()
	cfg, err := conf.Parse("circuit-breaker {\ndefault { max-failures = 3, reset-timeout = 10s, call-timeout = 1s }\n" + settings + "\n}")
	if err != nil {
		t.Fatal(err)
	}
	p, err := panel.New(cfg, append([]panel.Option{panel.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return &Rig{t, p}
}

// Run runs a test in fake time.
func Run(t *testing.T, settings string, test func(*Rig), opts ...panel.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(24 * time.Hour) }) // for servers' goroutines to end
		test(New(t, settings, opts...))
	})
}

// Breaker returns the breaker [ID].
func (r *Rig) Breaker() *panel.Breaker { return r.Panel.Breaker(ID) }

// Pass lets fake time go by, and what is then due happen.
func (r *Rig) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Within returns a context with a deadline.
func (r *Rig) Within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), d)
	r.Cleanup(cancel)
	return ctx
}

// CancelledAfter returns a context that is cancelled later.
func (r *Rig) CancelledAfter(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

// Is checks an error with errors.Is.
func (r *Rig) Is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("the error is %v, want %v", err, want)
	}
}

// Eventually waits, in real time, for something that a server or a client does by itself.
func (r *Rig) Eventually(what string, done func() bool) {
	r.Helper()
	for giveUp := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.Fatalf("waited in vain for %s: %+v", what, r.Panel.Statuses())
		}
	}
}

// Totals checks the breaker's counts, and that no call is left in flight.
func (r *Rig) Totals(want panel.Totals) {
	r.Helper()
	if status := r.Breaker().Status(); status.Totals != want || status.InFlight != 0 {
		r.Fatalf("the totals are %+v with %d in flight, want %+v", status.Totals, status.InFlight, want)
	}
}

// State checks the breaker's state.
func (r *Rig) State(want panel.State) {
	r.Helper()
	Equal(r, r.Breaker().State(), want)
}

// IDs checks which breakers there are.
func (r *Rig) IDs(want ...string) {
	r.Helper()
	var ids []string
	for _, status := range r.Panel.Statuses() {
		ids = append(ids, status.ID)
	}
	if slices.Sort(ids); !slices.Equal(ids, want) {
		r.Fatalf("the ids are %q, want %q", ids, want)
	}
}

// Equal checks a value.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// Took times f, leaving out the millisecond by which a timeout may be late.
func Took(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start).Truncate(10 * time.Millisecond)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Serve runs an HTTP server on a [Listener], and returns a transport that
// reaches it under any host name.
func (r *Rig) Serve(handler http.Handler, http2 bool) *http.Transport {
	return r.ServeWith(&http.Server{Handler: handler}, http2)
}

// ServeWith is Serve for a server with settings of its own.
func (r *Rig) ServeWith(server *http.Server, http2 bool) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	listener := Listen()
	server.Protocols, server.ErrorLog = &protocols, log.New(io.Discard, "", 0)
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	transport := &http.Transport{
		Protocols:   &protocols,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return listener.Dial(ctx, address) },
	}
	r.Cleanup(func() {
		transport.CloseIdleConnections()
		server.Close()
	})
	return transport
}

// Reply is an HTTP reply that has been read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Err    error
}

// Get fetches a URL.
func Get(ctx context.Context, transport http.RoundTripper, url string) Reply {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return Reply{Err: err}
	}
	return Do(transport, req)
}

// Do sends a request.
func Do(transport http.RoundTripper, req *http.Request) Reply {
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return Reply{Err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Reply{resp.StatusCode, resp.Header, string(body), err}
}
