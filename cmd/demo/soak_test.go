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

// features are what the soaks' reloads add to the adaptive defaults, each in its turn.
var features = []string{
	"",
	"hedge-budget = 10%, max-attempts = 3, retry-backoff = 5ms",
	"",
	"rate-limit = 1000/s, max-wait = 20ms",
	"isolation = inline, max-concurrent-calls = 8, max-queued-calls = 4",
	"preset = adaptive, failure-rate = 50%, window = 100 calls",
}

// soak is a load that lasts as long as SOAK says, such as 10m.
type soak struct {
	ctx     context.Context
	workers sync.WaitGroup
}

func startSoak(t *testing.T) *soak {
	length, err := time.ParseDuration(os.Getenv("SOAK"))
	if err != nil {
		t.Skip("SOAK does not give a duration")
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), length)
	t.Cleanup(cancel)
	return &soak{ctx: ctx}
}

func (s *soak) repeat(pause time.Duration, act func(n int)) {
	s.workers.Go(func() {
		for n := 0; s.ctx.Err() == nil; n++ {
			act(n)
			time.Sleep(pause)
		}
	})
}

// expectFlat compares the least values, since load comes and goes but a leak raises those.
func expectFlat(t *testing.T, name string, samples []float64) {
	quarter := (len(samples) + 3) / 4
	early, late := slices.Min(samples[:quarter]), slices.Min(samples[len(samples)-quarter:])
	t.Logf("%s: at least %.0f in the first quarter, %.0f in the last; all: %.0f", name, early, late, samples)
	if late > 1.3*early {
		t.Errorf("%s grew", name)
	}
}

// TestSoak runs the demo under load, with a database that stops and starts, reloads,
// and viewers that come and go.
func TestSoak(t *testing.T) {
	const adaptive = "circuit-breaker.user-repository-breaker.exception-whitelist = [UserNotFoundException]"
	s := startSoak(t)
	postgres, file := pgtest.New(t), save(t, "app.conf", adaptive)
	d := start(t, "--db", postgres.URL(), "--conf", file, "--traffic")
	d.client.Timeout = 30 * time.Second

	var (
		mu       sync.Mutex
		statuses = map[int]int{}
	)
	for range 16 {
		s.repeat(5*time.Millisecond, func(n int) {
			status := d.get(fmt.Sprint("/user/", n%110)).status
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	s.repeat(7*time.Second, func(n int) {
		save(t, file, fmt.Sprintf("%s\ncircuit-breaker.default { %s }", adaptive, features[n%len(features)]))
	})
	for _, path := range []string{"/hystrix.stream", "/_status/circuit-breaker/stream", "/_status/circuit-breaker/stream"} {
		s.repeat(100*time.Millisecond, func(int) {
			watching, leave := context.WithTimeout(s.ctx, 1500*time.Millisecond)
			defer leave()
			request, _ := http.NewRequestWithContext(watching, http.MethodGet, d.url+path, nil)
			if response, err := d.client.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}

	var heap, goroutines []float64
	for s.ctx.Err() == nil {
		time.Sleep(8 * time.Second)
		heap = append(heap, d.metric("go_memstats_next_gc_bytes")/2) // the live heap, as of the last collection
		goroutines = append(goroutines, d.metric("go_goroutines"))
		postgres.Stop()
		time.Sleep(3 * time.Second)
		postgres.Start()
	}
	s.workers.Wait()

	t.Log("replies by status:", statuses)
	if statuses[0] > 0 || statuses[200] == 0 || statuses[503] == 0 {
		t.Error("every request must get an answer, and the breaker must have opened and closed")
	}
	expectFlat(t, "heap", heap)
	expectFlat(t, "goroutines", goroutines)
}
