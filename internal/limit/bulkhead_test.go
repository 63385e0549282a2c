package limit_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/limit"
)

func isReady(w *limit.Waiter) bool { return len(w.Ready) != 0 }

// TestBulkheadAgainstACounterAndAList plays random scripts on both.
func TestBulkheadAgainstACounterAndAList(t *testing.T) {
	for seed := range uint64(200) {
		var (
			random  = rand.New(rand.NewPCG(seed, 0))
			s       = conf.Settings{MaxConcurrentCalls: 2, MaxQueuedCalls: 3}
			set     limit.Set
			l       = limit.Pools{}.Configure(&set, &s)[0]
			running int
			queue   []*limit.Waiter
		)
		for step := range 200 {
			switch act := random.IntN(10); {
			case act < 4:
				admitted, _ := l.Admit()
				if admitted != (running < s.MaxConcurrentCalls && len(queue) == 0) {
					t.Fatalf("seed %d, step %d: Admit gave %v", seed, step, admitted)
				}
				if admitted {
					running++
				} else if w, _ := l.Enqueue(limit.Request{MaxWait: conf.Auto, TimeLeft: time.Second}); (w != nil) != (len(queue) < s.MaxQueuedCalls) {
					t.Fatalf("seed %d, step %d: Enqueue gave %v", seed, step, w)
				} else if w != nil {
					queue = append(queue, w)
				}
			case act < 7 && running > 0:
				l.Release()
				running--
			case act == 7 && len(queue) > 0:
				i := random.IntN(len(queue))
				l.Abandon(queue[i])
				queue = slices.Delete(queue, i, i+1)
			case act == 8:
				l.Overdraw()
				running++
			case act == 9:
				s.MaxConcurrentCalls, s.MaxQueuedCalls = 1+random.IntN(4), random.IntN(4)
				limit.Pools{}.Configure(&set, &s)
			}
			for ; len(queue) > 0 && isReady(queue[0]); queue = queue[1:] {
				running++
			}
			gotRunning, gotQueued := l.Load()
			if gotRunning != running || gotQueued != len(queue) || slices.ContainsFunc(queue, isReady) || len(queue) > 0 && running < s.MaxConcurrentCalls {
				t.Fatalf("seed %d, step %d: %d run and %d wait, want %d and %d", seed, step, gotRunning, gotQueued, running, len(queue))
			}
		}
		if (limit.Pools{}).Configure(&set, nil); slices.ContainsFunc(queue, func(w *limit.Waiter) bool { return !isReady(w) }) {
			t.Fatalf("seed %d: a call still waits for a limit that is gone", seed)
		}
	}
}

func TestBulkheadHoldsAndStrandsNobodyUnderContention(t *testing.T) {
	const slots = 3
	var (
		set     limit.Set
		l       = limit.Pools{}.Configure(&set, &conf.Settings{MaxConcurrentCalls: slots, MaxQueuedCalls: 100})[0]
		running atomic.Int32
		callers sync.WaitGroup
	)
	for range 16 {
		callers.Go(func() {
			for i := range 2000 {
				if admitted, _ := l.Admit(); !admitted {
					w, _ := l.Enqueue(limit.Request{MaxWait: conf.Auto, TimeLeft: time.Hour})
					if i%5 == 0 {
						l.Abandon(w)
						continue
					}
					<-w.Ready
				}
				if n := running.Add(1); n > slots {
					t.Errorf("%d calls are running", n)
				}
				runtime.Gosched()
				running.Add(-1)
				l.Release()
			}
		})
	}
	callers.Wait()
	if running, queued := l.Load(); running+queued != 0 {
		t.Errorf("%d run and %d wait at the end", running, queued)
	}
}
