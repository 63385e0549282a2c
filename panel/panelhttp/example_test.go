package panelhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func ExampleTransport() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()

	client := &http.Client{Transport: panelhttp.Transport(p, "payments", nil)}

	for i := 1; ; i++ {
		resp, err := client.Get(server.URL)
		if err != nil {
			fmt.Println("request", i, "is rejected:", errors.Is(err, panel.ErrOpen))
			return
		}
		resp.Body.Close()
	}
	// Output: request 11 is rejected: true
}

func ExamplePerHostTransport() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	client := &http.Client{Transport: panelhttp.PerHostTransport(p, "webhooks", nil)}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	fmt.Println(p.Breaker("webhooks/" + server.Listener.Addr().String()).Status().Totals.Successes)
	// Output: 1
}

// A reply that may be silent for longer than call-timeout is given a timeout of its own.
func ExampleTransport_longPoll() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "report") }))
	defer server.Close()
	ctx, url := context.Background(), server.URL
	client := &http.Client{Transport: panelhttp.Transport(p, "payments", nil)}

	ctx = p.Breaker("payments").WithTimeout(ctx, 10*time.Minute)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		log.Panic(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(io.Copy(io.Discard, resp.Body))
	// Output: 6 <nil>
}

func ExampleMiddleware() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	mux := http.NewServeMux()
	search := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "results") })

	mux.Handle("GET /search", panelhttp.Middleware(p, "api/search")(search))

	p.Breaker("api/search").Force(panel.ForceOpen)
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/search", nil))
	fmt.Println(reply.Code, reply.Body)
	// Output: 503 {"name":"CircuitBreakerOpen","detail":"circuit breaker is open"}
}

func ExampleWriteError() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	backend := httptest.NewServer(http.NotFoundHandler())
	defer backend.Close()
	target, err := url.Parse(backend.URL)
	if err != nil {
		log.Panic(err)
	}

	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = panelhttp.Transport(p, "backend", nil)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		if !panelhttp.WriteError(w, err) {
			w.WriteHeader(http.StatusBadGateway)
		}
	}

	p.Breaker("backend").Force(panel.ForceOpen)
	reply := httptest.NewRecorder()
	proxy.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(reply.Code, reply.Header().Get("Retry-After"))
	// Output: 503 1
}
