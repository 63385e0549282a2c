package balance_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func Example() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	alive, dead := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer alive.Close()
	dead.Close()

	backends := balance.Static(alive.Listener.Addr().String(), dead.Listener.Addr().String())
	client := &http.Client{Transport: panelhttp.BalancedTransport(p, "search", backends, nil)}
	for range 5 {
		resp, err := client.Get("http://localhost/")
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
	}
	fmt.Println(p.Breaker("search").Status().Totals.Successes, "answers")
	// Output: 5 answers
}

func ExampleDNS() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	backends := balance.DNS("search.internal:80")
	client := &http.Client{Transport: panelhttp.BalancedTransport(p, "search", backends, nil)}
	resp, err := client.Get("http://search.internal/books?q=go")
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
}

func ExampleSource() {
	var catalog interface {
		Addresses(ctx context.Context, service string) ([]string, error)
	}

	var backends balance.Source = func(ctx context.Context) ([]string, time.Duration, error) {
		addresses, err := catalog.Addresses(ctx, "search")
		return addresses, 30 * time.Second, err // Ask again after 30 s.
	}
	_ = backends
}
