package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// An adapter for a cache, whose misses are answers and not failures.
func Example() {
	cfg, err := conf.Parse(`circuit-breaker.cache { max-failures = 1, max-attempts = 2, retry-backoff = 1ms }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	// This stands for the client that is being adapted.
	errMiss := errors.New("no such key")
	bareGet := func(_ context.Context, key string) error {
		fmt.Println("asking for", key)
		if key == "colour" {
			return errMiss
		}
		return errors.New("connection reset")
	}

	b := adapter.Pin(p.Breaker("cache"))
	get := func(ctx context.Context, key string) error {
		call, err := adapter.Begin(ctx, b, 0)
		if err != nil {
			return err
		}
		err = call.Try(func(ctx context.Context) adapter.Attempt {
			err := bareGet(ctx, key)
			return adapter.Attempt{Err: err, Retryable: !errors.Is(err, errMiss)}
		})
		if err == nil || errors.Is(err, errMiss) {
			return call.End(adapter.Success, err)
		}
		return call.End(adapter.Failure, err)
	}

	for _, key := range []string{"colour", "size", "shape"} {
		fmt.Println(get(context.Background(), key))
	}
	// Output:
	// asking for colour
	// no such key
	// asking for size
	// asking for size
	// connection reset
	// circuit breaker "cache" is open
}
