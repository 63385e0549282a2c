package panel

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// batcher holds the batch that a collapser is filling.
type batcher[K comparable, V any] struct {
	mu   sync.Mutex // protects open, and the fields of its batches that say so
	open *batch[K, V]
}

type batch[K comparable, V any] struct {
	flight[answers[K, V]]
	collapser *Collapser[K, V]
	batcher   *batcher[K, V]

	// Guarded by the batcher's lock.
	keys    []K
	callers map[K]int // those that have not given up
	wanted  int       // their sum
	present int       // callers that have not returned
	claimed map[K]bool
	// disarm stops the wait for batch-delay, and reports whether that was in time.
	disarm func() bool
}

func (br *batcher[K, V]) join(ctx context.Context, c *Collapser[K, V], policy *gate.Policy, key K) *batch[K, V] {
	br.mu.Lock()
	defer br.mu.Unlock()
	bt := br.open
	if bt == nil || !bt.join(ctx) {
		values := ctx
		if !c.perRequest {
			values = context.Background()
		}
		bt = &batch[K, V]{collapser: c, batcher: br, callers: map[K]int{}}
		bt.begin(values, ctx, true)
		bt.done = make(chan struct{}) // Every caller will wait, and can then read it with no lock.
		bt.log.events.collapsed = true
		bt.arm(policy.BatchDelay)
		br.open = bt
	}
	if _, known := bt.callers[key]; !known {
		bt.keys = append(bt.keys, key)
	}
	bt.callers[key]++
	bt.wanted++
	bt.present++
	if policy.BatchSize > 0 && len(bt.keys) >= policy.BatchSize {
		bt.sendNow()
	}
	return bt
}

// arm sends the batch after the delay, or when the panel closes: its callers
// are then told so at once.
func (bt *batch[K, V]) arm(delay time.Duration) {
	timer := time.AfterFunc(delay, bt.send)
	onClose := context.AfterFunc(bt.collapser.breaker.panel.life, func() {
		if timer.Stop() {
			bt.send()
		}
	})
	bt.disarm = func() bool {
		onClose()
		return timer.Stop()
	}
}

// sendNow needs the batcher's lock.
func (bt *batch[K, V]) sendNow() {
	if bt.batcher.open == bt {
		bt.batcher.open = nil
	}
	if bt.disarm() {
		go bt.send()
	}
}

func (bt *batch[K, V]) send() {
	bt.batcher.mu.Lock()
	bt.sendNow() // which only closes it to newcomers, since it is on its way
	keys := slices.DeleteFunc(bt.keys, func(key K) bool { return bt.callers[key] == 0 })
	requests := bt.wanted
	bt.batcher.mu.Unlock()

	if len(keys) == 0 {
		bt.finish()
		return
	}
	b := bt.collapser.breaker
	if ref, err := b.handle.Live(); err == nil && ref.Gate().Policy.Enabled {
		ref.Ask(gate.Batch{Size: len(keys), Requests: requests})
	}
	fetch, fallback := bt.collapser.functions(keys)
	bt.run(b, fetch, fallback)
}

// withdraw takes back a caller's key. A batch that nobody wants is not kept waiting.
func (bt *batch[K, V]) withdraw(key K) {
	bt.batcher.mu.Lock()
	defer bt.batcher.mu.Unlock()
	bt.callers[key]--
	if bt.wanted--; bt.wanted == 0 {
		bt.sendNow()
	}
}

// claim takes an answer that can be read only once.
func (bt *batch[K, V]) claim(key K) bool {
	bt.batcher.mu.Lock()
	defer bt.batcher.mu.Unlock()
	if bt.claimed[key] {
		return false
	}
	if bt.claimed == nil {
		bt.claimed = map[K]bool{}
	}
	bt.claimed[key] = true
	return true
}

// depart is each caller's last step. The last frees the answers that nobody took.
func (bt *batch[K, V]) depart(b *Breaker) {
	if call.IsPlainData[V](&b.handle) {
		return
	}
	bt.batcher.mu.Lock()
	bt.present--
	last := bt.present == 0
	bt.batcher.mu.Unlock()
	if last {
		for key, answer := range bt.value {
			if !bt.claimed[key] {
				call.Discard(&b.handle, answer)
			}
		}
	}
}
