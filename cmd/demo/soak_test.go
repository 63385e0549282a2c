package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
)

func (d *process) metric(name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(d.get("/metrics").body)
	if match == nil {
		d.Fatal("no metric " + name)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

// TestSoak runs the demo for as long as SOAK says, such as 10m, under load, with
// a database that stops and starts, reloads, and viewers that come and go.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("SOAK"))
	if err != nil {
		t.Skip("SOAK does not give a duration")
	}
	postgres, file := pgtest.New(t), save(t, "app.conf", quick)
	d := start(t, "--db", postgres.URL(), "--conf", file, "--traffic")
	d.client.Timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()

	var (
		others   sync.WaitGroup
		mu       sync.Mutex
		statuses = map[int]int{}
	)
	repeat := func(pause time.Duration, act func(n int)) {
		others.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				act(n)
				time.Sleep(pause)
			}
		})
	}
	for range 16 {
		repeat(5*time.Millisecond, func(n int) {
			status := d.get(fmt.Sprint("/user/", n%110)).status
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	repeat(3*time.Second, func(n int) {
		save(t, file, fmt.Sprintf("%s\ncircuit-breaker.default { isolation = %s, max-concurrent-calls = %d, max-queued-calls = 4 }",
			quick, []string{"goroutine", "inline"}[n%2], 4+n%7))
	})
	for _, path := range []string{"/hystrix.stream", "/_status/circuit-breaker/stream", "/_status/circuit-breaker/stream"} {
		repeat(100*time.Millisecond, func(int) {
			watching, leave := context.WithTimeout(ctx, 1500*time.Millisecond)
			defer leave()
			request, _ := http.NewRequestWithContext(watching, http.MethodGet, d.url+path, nil)
			if response, err := d.client.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}

	var heap, goroutines []float64
	for ctx.Err() == nil {
		time.Sleep(8 * time.Second)
		heap = append(heap, d.metric("go_memstats_next_gc_bytes")/2) // the live heap, as of the last collection
		goroutines = append(goroutines, d.metric("go_goroutines"))
		postgres.Stop()
		time.Sleep(3 * time.Second)
		postgres.Start()
	}
	others.Wait()

	t.Log("replies by status:", statuses)
	if statuses[0] > 0 || statuses[200] == 0 || statuses[503] == 0 {
		t.Error("every request must get an answer, and the breaker must have opened and closed")
	}
	for name, samples := range map[string][]float64{"heap": heap, "goroutines": goroutines} {
		quarter := (len(samples) + 3) / 4
		// Load comes and goes, but a leak raises the floor.
		early, late := slices.Min(samples[:quarter]), slices.Min(samples[len(samples)-quarter:])
		t.Logf("%s: at least %.0f in the first quarter, %.0f in the last; all: %.0f", name, early, late, samples)
		if late > 1.3*early {
			t.Errorf("%s grew", name)
		}
	}
}
