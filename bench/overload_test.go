package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

var (
	realOverload = flag.Bool("real", false, "run TestRealOverload, which takes about ten minutes")
	patience     = flag.Duration("patience", time.Second, "the timeout of each caller in TestRealOverload")
)

const (
	calmBefore, surge, calmAfter = 8 * time.Second, 15 * time.Second, 8 * time.Second
	calmLoad, surgeLoad          = 0.65, 3 // times the capacity
	noBreaker, failsafeGo        = "no breaker", "failsafe-go"
	// failsafeYielding is given the means by which our middleware sees a backlog.
	failsafeYielding = "failsafe-go, with runtime.Gosched"
)

// TestRealOverload sends real servers three times what they can serve.
func TestRealOverload(t *testing.T) {
	if !*realOverload {
		t.Skip("needs -real")
	}
	for _, dependency := range []struct {
		name   string
		start  func(t *testing.T, guard string) attempt
		guards []string
	}{
		{"HTTP server", busyServer, []string{ours, failsafeGo, failsafeYielding, noBreaker}},
		{"PostgreSQL, 20 connections", database(20, false), []string{ours, failsafeGo, noBreaker}},
		{"PostgreSQL, 20 connections, panelsql", database(20, true), []string{ours}},
		{"PostgreSQL, no limit on connections, panelsql", database(0, true), []string{ours, failsafeGo, noBreaker}},
	} {
		for _, guard := range dependency.guards {
			t.Run(dependency.name+"/"+guard, func(t *testing.T) {
				var capacity float64
				t.Run("capacity", func(t *testing.T) { capacity = peakRate(dependency.start(t, noBreaker)) })
				if capacity == 0 {
					t.Skip("it served nothing")
				}
				goodput, recovery := overload(t, dependency.start(t, guard), capacity)
				fmt.Printf("| %s | %s | %.0f | %.0f%% | %.1f s |\n", dependency.name, guard, capacity, 100*goodput/capacity, recovery.Seconds())
			})
		}
	}
}

func try(call attempt) bool {
	ctx, cancel := context.WithTimeout(context.Background(), *patience)
	defer cancel()
	return call(ctx) == nil
}

// peakRate is how many calls a second four callers get through, each waiting for its last.
func peakRate(call attempt) float64 {
	const length = 5 * time.Second
	var (
		served  atomic.Int64
		callers sync.WaitGroup
	)
	for began, i := time.Now(), 0; i < 4; i++ {
		callers.Go(func() {
			for time.Since(began) < length {
				if try(call) {
					served.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return float64(served.Load()) / length.Seconds()
}

// overload makes calls at random times, whatever becomes of them. It returns the good
// answers a second during the surge, and how long after its end the last failed call began.
func overload(t *testing.T, call attempt, capacity float64) (goodput float64, recovery time.Duration) {
	const surgeEnds = calmBefore + surge
	var (
		mu                 sync.Mutex // protects the results
		served             [(surgeEnds+calmAfter)/time.Second + 1]int
		callers            sync.WaitGroup
		began, random, due = time.Now(), rand.New(rand.NewPCG(*seed, 0)), time.Duration(0)
	)
	for due < surgeEnds+calmAfter {
		load := calmLoad
		if calmBefore <= due && due < surgeEnds {
			load = surgeLoad
		}
		due += time.Duration(random.ExpFloat64() / (load * capacity) * float64(time.Second))
		time.Sleep(due - time.Since(began))
		sent := due
		callers.Go(func() {
			ok := try(call)
			mu.Lock()
			defer mu.Unlock()
			if ok {
				served[min(int(time.Since(began)/time.Second), len(served)-1)]++
			} else {
				recovery = max(recovery, sent-surgeEnds)
			}
		})
	}
	callers.Wait()
	t.Log("good answers in each second:", served)
	for _, n := range served[calmBefore/time.Second : surgeEnds/time.Second] {
		goodput += float64(n) / surge.Seconds()
	}
	return goodput, recovery
}

func defaultPanel(t testing.TB) *panel.Panel {
	p, err := panel.New(nil, panel.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// database runs a query that keeps one of the server's CPUs busy for about 10 ms. Our
// breaker is in the driver, or around the whole call as failsafe-go is.
func database(connections int, inDriver bool) func(*testing.T, string) attempt {
	return func(t *testing.T, guard string) attempt {
		url, p := pgtest.New(t).URL(), defaultPanel(t)
		db, err := sql.Open("pgx", url)
		if guard == ours && inDriver {
			db, err = panelsql.Open(p, "db", "pgx", url)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(20)
		query := func(ctx context.Context) error {
			var n int
			return db.QueryRowContext(ctx, "SELECT count(*) FROM (SELECT generate_series(1, 300000)) numbers").Scan(&n)
		}
		switch run := tunedFailsafe(*patience); {
		case guard == failsafeGo:
			return func(ctx context.Context) error { return run(func() error { return query(ctx) }) }
		case guard == ours && !inDriver:
			return func(ctx context.Context) error { return p.Breaker("db").Do(ctx, query) }
		}
		return query
	}
}

// busyServer starts TestBusyServer in a process of its own, with one CPU.
func busyServer(t *testing.T, guard string) attempt {
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBusyServer$", "-test.timeout=2m", "-patience="+patience.String())
	server.Env = append(os.Environ(), "GOMAXPROCS=1", "BUSY_SERVER="+guard)
	_, addresses := startServer(t, server, 1)
	client, url := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}, "http://"+addresses[0]
	return func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
			return err
		}
		return panel.HTTPStatus(resp.StatusCode)
	}
}

// TestBusyServer is no test, but a server whose handler computes for about 5 ms.
func TestBusyServer(t *testing.T) {
	guard := os.Getenv("BUSY_SERVER")
	if guard == "" {
		t.Skip("only busyServer starts it")
	}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var sum [sha256.Size]byte
		for range 70_000 {
			sum = sha256.Sum256(sum[:])
		}
		_, _ = w.Write(sum[:])
	})
	switch work, run := handler, tunedFailsafe(*patience); guard {
	case ours:
		handler = panelhttp.Middleware(defaultPanel(t), "server")(work)
	case failsafeGo, failsafeYielding:
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			serve := func() error {
				if guard == failsafeYielding {
					runtime.Gosched()
				}
				work.ServeHTTP(w, r)
				return nil
			}
			if run(serve) != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	t.Fatal(http.Serve(inheritedListener(t, 0), handler))
}
