// Quickstart calls a failing dependency until its breaker opens.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func main() {
	cfg, err := conf.Parse(`circuit-breaker.users.max-failures = 3`) // or conf.Load("application.conf")
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	for range 4 {
		_, err := panel.Call(context.Background(), p.Breaker("users"), func(context.Context) (string, error) {
			return "", errors.New("connection refused")
		})
		fmt.Println(err) // the fourth time: circuit breaker "users" is open
	}
}
