package panel_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func soak(t *testing.T) {
	if os.Getenv("SOAK") == "" {
		t.Skip("SOAK is not set")
	}
}

func TestSoakHangingCalls(t *testing.T) {
	soak(t)
	const calls, timeout = 100_000, 5 * time.Second
	r := newRig(t, config(t, "max-failures = off, call-timeout = 5s"))
	var (
		hang     = make(chan struct{})
		callers  sync.WaitGroup
		timedOut atomic.Int64
		waits    = make([]time.Duration, calls)
	)
	for i := range calls {
		callers.Go(func() {
			waits[i] = took(func() {
				if errors.Is(r.do(func(context.Context) error { <-hang; return nil }), panel.ErrTimeout) {
					timedOut.Add(1)
				}
			})
		})
	}
	callers.Wait()
	equal(t, timedOut.Load(), calls)
	equal(t, r.b.Status().InFlight, calls)
	between(t, slices.Min(waits), timeout, time.Minute)
	t.Logf("callers waited %v to %v", slices.Min(waits), slices.Max(waits))
	close(hang)
	for r.b.Status().InFlight > 0 {
		time.Sleep(10 * ms)
	}
	r.totals(panel.Totals{Timeouts: calls})
}

func TestSoakDistinctIDs(t *testing.T) {
	soak(t)
	r := newRig(t, config(t, "preset = hystrix, call-timeout = 1m"))
	var early int
	elapsed := took(func() {
		for i := range 1_000_000 {
			r.is(r.p.Breaker(strconv.Itoa(i)).Do(t.Context(), returning(nil)), nil)
			if i == 100_000 {
				early = liveHeap()
			}
		}
	})
	late := liveHeap()
	t.Logf("took %v; the heap was %d MB after 100,000 ids and %d MB at the end", elapsed, early>>20, late>>20)
	between(t, late, 0, early*13/10)
	equal(t, len(r.p.Statuses()), 10_000)
}
