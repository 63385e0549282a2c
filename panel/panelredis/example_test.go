package panelredis_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelredis"
)

func ExampleNewClient() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	rdb := panelredis.NewClient(p, "cache", &redis.Options{Addr: "localhost:6379"})
	defer rdb.Close()

	p.Breaker("cache").Force(panel.ForceOpen)
	err = rdb.Get(context.Background(), "user:7").Err()
	fmt.Println(errors.Is(err, panel.ErrOpen))
	// Output: true
}

func ExampleNewClusterClient() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	rdb := panelredis.NewClusterClient(p, "cache", &redis.ClusterOptions{Addrs: []string{"localhost:7000", "localhost:7001"}})
	defer rdb.Close()
}
