package panelgrpc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/call"
)

// dependencies gives each dependency a number for as long as its panel is open. A dial
// option can pass only JSON to a balancer, so it passes that number.
var dependencies = numbering{numbers: map[dependency]int64{}}

type numbering struct {
	last atomic.Int64

	mu      sync.Mutex // protects numbers
	numbers map[dependency]int64
}

func (n *numbering) number(d dependency) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.numbers[d] == 0 {
		n.numbers[d] = n.last.Add(1)
		context.AfterFunc(call.HandleOf(d.breaker).Env.Life, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.numbers, d)
		})
	}
	return n.numbers[d]
}

func (n *numbering) find(number int64) (dependency, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for d, its := range n.numbers {
		if its == number {
			return d, nil
		}
	}
	return dependency{}, errors.New("the policy must come from panelgrpc.BalancerPolicy, for a panel that is open")
}
