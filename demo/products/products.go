// Package products shows what a timeout and a breaker each do for a client of a
// slow service, after the well-known demo of Camel with Hystrix. The client
// calls every second; the service takes three.
package products

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Options choose what to show.
type Options struct {
	// Case is simple, timeout or breaker.
	Case  string
	Calls int
	// Second is how long a second lasts, so that the story can be sped up.
	Second time.Duration
}

// Summary is what a run came to.
type Summary struct {
	Calls, Reached int
	Waited         time.Duration
}

func settings(o Options) (func(*conf.Settings), error) {
	set, ok := map[string]func(*conf.Settings){
		"simple": func(s *conf.Settings) { s.Enabled, s.Fallback = false, false },
		"timeout": func(s *conf.Settings) {
			s.CallTimeout, s.MaxFailures, s.Fallback = o.Second, 0, false
		},
		"breaker": func(s *conf.Settings) {
			s.CallTimeout, s.MaxFailures = o.Second, 0
			s.MinimumCalls, s.FailureRate, s.Window = 2, 50, 10*o.Second
			s.ResetTimeout = 15 * o.Second
		},
	}[o.Case]
	switch {
	case !ok:
		return nil, fmt.Errorf("unknown case %q: choose simple, timeout or breaker", o.Case)
	case o.Calls < 1 || o.Second < time.Millisecond:
		return nil, errors.New("there must be a call at least, and a second must last 1ms at least")
	}
	return set, nil
}

// Run starts the service, makes the calls, and prints a line for each and a summary.
func Run(ctx context.Context, o Options, out io.Writer) (Summary, error) {
	set, err := settings(o)
	if err != nil {
		return Summary{}, err
	}
	// The lines for the calls tell the whole story, so the panel logs nothing.
	p, err := panel.New(nil, panel.WithDefaults("products", set), panel.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return Summary{}, err
	}
	defer p.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Summary{}, err
	}
	var reached atomic.Int64
	server := &http.Server{Handler: slowService(3*o.Second, &reached), ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // If it fails, so does every call, and that is printed.
	defer server.Close()

	c := client{p.Breaker("products"), "http://" + listener.Addr().String() + "/api/products"}
	summary := c.callEverySecond(ctx, o, out)
	summary.Reached = int(reached.Load())
	fmt.Fprintf(out, "\n%s: %d calls waited %.1fs in all; %d reached the service\n",
		o.Case, summary.Calls, summary.Waited.Seconds(), summary.Reached)
	return summary, nil
}

func slowService(delay time.Duration, reached *atomic.Int64) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/products", func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		select {
		case <-r.Context().Done():
		case <-time.After(delay):
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `["keyboard","monitor","mouse"]`)
		}
	})
	return mux
}

type client struct {
	breaker *panel.Breaker
	url     string
}

func (c client) callEverySecond(ctx context.Context, o Options, out io.Writer) (summary Summary) {
	// Calls overlap, so each waits to report until the one before it has.
	latest := make(chan struct{})
	close(latest)
	ticker := time.NewTicker(o.Second)
	defer ticker.Stop()
	for n := 1; n <= o.Calls && ctx.Err() == nil; n++ {
		turn, reported := latest, make(chan struct{})
		latest = reported
		go func() {
			defer close(reported)
			start := time.Now()
			answer, err := c.products(ctx)
			waited := time.Since(start)
			if err != nil {
				answer = "error: " + err.Error()
			}
			<-turn
			summary.Calls++
			summary.Waited += waited
			fmt.Fprintf(out, "call %2d  waited %.2fs  %s\n", n, waited.Seconds(), answer)
		}()
		if n < o.Calls {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
	<-latest
	return summary
}

func (c client) products(ctx context.Context) (string, error) {
	return panel.CallWithFallback(ctx, c.breaker, c.fetch, func(_ context.Context, cause error) (string, error) {
		if errors.Is(cause, panel.ErrOpen) {
			return "fallback [] (the circuit is open)", nil
		}
		return "fallback [] (the call timed out or failed)", nil
	})
}

func (c client) fetch(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", panel.HTTPStatus(response.StatusCode)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
