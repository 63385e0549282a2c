package balancer

import (
	"fmt"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/panel"
)

func Benchmark(b *testing.B) {
	for _, n := range []int{3, 1000} {
		p, err := panel.New(nil)
		if err != nil {
			b.Fatal(err)
		}
		defer p.Close()
		pool, members := NewPool(call.HandleOf(p.Breaker("b"))), make([]Member, n)
		for i := range members {
			members[i].Address = fmt.Sprint("backend:", i)
		}
		pool.Set(members)
		for _, each := range pool.backends {
			each.inFlight.Store(1) // An idle backend would spare the look at a second one.
		}
		b.Run(fmt.Sprint("choose/", n), func(b *testing.B) {
			for b.Loop() {
				pool.current(pool.clock.Now()).choose(nil)
			}
		})
		for _, each := range pool.backends {
			each.inFlight.Store(0)
		}
		b.Run(fmt.Sprint("choose, time and count/", n), func(b *testing.B) {
			ctx := b.Context()
			var route Route
			for b.Loop() {
				var a Attempt
				route.visits = nil
				if err := a.Begin(pool, &route); err != nil {
					b.Fatal(err)
				}
				a.End(ctx, outcome.Success, nil)
			}
		})
	}
}
