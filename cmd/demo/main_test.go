package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
)

const (
	current = "/_status/circuit-breaker/current"
	control = "/_status/circuit-breaker/control"
	quick   = `circuit-breaker.user-repository-breaker {
		max-failures = 3, reset-timeout = 300ms, exception-whitelist = [UserNotFoundException] }`
)

func (d *process) tellsTheStory() {
	d.expect(current, 200, "[]")
	d.expect("/user/7", 200, `{"id":7,"name":"User-7","location":"unknown"}`)
	d.expect("/user/0", 200)
	d.expect("/user/100", 200)
	for range 5 {
		d.expect("/user/101", 404, `"name":"UserNotFound"`)
		d.expect("/user/seven", 400, `"name":"BadRequest"`)
	}
	d.expect("/user/99999999999999999999", 404)
	for range 3 {
		d.expect("/user/-1", 500, `"name":"DatabaseDown"`)
	}
	if after := d.expect("/user/7", 503, `"name":"CircuitBreakerOpen"`).header.Get("Retry-After"); after != "20" && after != "19" {
		d.Errorf("Retry-After is %q", after)
	}
	d.expect(current, 200, `"id":"user-repository-breaker"`, `"state":"open"`, `"totalSuccessCount":9`, `"totalFailureCount":4`)
	d.expect("/metrics", 200, `user-repository-breaker`)
	eventually(d.T, "the transition in the log", func() bool { return d.logged("circuit opened") })
}

func TestInAnEmptyFolder(t *testing.T) { start(t).tellsTheStory() }

func TestLagomsOwnFile(t *testing.T) {
	cases := os.Getenv("HOCON_CASES")
	if cases == "" {
		t.Skip("HOCON_CASES does not name a folder of cases")
	}
	start(t, "--conf", filepath.Join(cases, "real-recipes-circuitbreakerpanel", "input.conf")).tellsTheStory()
}

func TestRecoveryAndReload(t *testing.T) {
	file := save(t, "app.conf", quick)
	d := start(t, "--conf", file)
	d.await("/user/-1", 503)
	d.await("/user/7", 200)

	save(t, file, quick+"\ncircuit-breaker.default.force = open")
	d.await("/user/7", 503)
	save(t, file, "circuit-breaker.default.max-failure = 1")
	eventually(t, "the bad file in the log", func() bool { return d.logged("max-failure") })
	d.expect("/user/7", 503)
	save(t, file, quick+"\ncircuit-breaker.default.call-timeout = 1ns")
	d.await("/user/7", 504)
}

func TestBadInputStopsIt(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for want, args := range map[string][]string{
		"absent.conf":            {"--conf", "absent.conf"},
		"a.conf:2":               {"--conf", save(t, "a.conf", "\na = }")},
		"b.conf:1":               {"--conf", save(t, "b.conf", "circuit-breaker.a.failure-rate = 120%")},
		`"Nope"`:                 {"--conf", save(t, "c.conf", "circuit-breaker.a.ignored-errors = [Nope]")},
		"address already in use": {"--addr", busy.Addr().String()},
		"postgres://":            {"--db", "mysql://user:hunter2@127.0.0.1/db"},
		"opening the database":   {"--db", "postgres://user:hunter2@127.0.0.1:port/db"},
		"unknown flag":           {"--nope"},
	} {
		out, err := command(t, append([]string{"--addr", "127.0.0.1:0"}, args...)...).CombinedOutput()
		text := string(out)
		if err == nil || !strings.Contains(text, want) || strings.Count(text, "\n") != 1 || strings.Contains(text, "hunter2") {
			t.Errorf("%v: %v\n%s", args, err, text)
		}
	}
}

func TestAViewerDoesNotHoldUpShutdown(t *testing.T) {
	d := start(t, "--traffic")
	stream, err := d.client.Get(d.url + "/hystrix.stream")
	if err != nil || stream.StatusCode != http.StatusOK {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	eventually(t, "traffic", func() bool { return strings.Contains(d.get(current).body, "payments") })
	d.stop()
}

func TestPostgreSQLStopsAndStartsUnderLoad(t *testing.T) {
	postgres := pgtest.New(t)
	d := start(t, "--db", postgres.URL(), "--conf", save(t, "app.conf", quick))
	d.expect("/user/7", 200, "User-7")
	d.expect("/user/101", 404)

	var load sync.WaitGroup
	defer load.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 4 {
		load.Go(func() {
			for n := 0; n < 200_000 && ctx.Err() == nil; n++ {
				if got := d.get("/user/7"); got.status == 0 {
					t.Error("no answer:", got.body)
					return
				}
			}
		})
	}
	postgres.Stop()
	d.await("/user/7", 503)
	postgres.Start()
	d.await("/user/7", 200)
	eventually(t, "it close", func() bool { return d.logged("circuit closed") })
}

func TestAForceReachesTheFleet(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	nats := free.Addr().String()
	free.Close()
	first := start(t, "--fleet-serve", nats)
	eventually(t, "the force accepted", func() bool {
		return first.send(http.MethodPost, control, `{"id":"user-repository-breaker","action":"force-open"}`).status == http.StatusOK
	})
	start(t, "--fleet", "nats://"+nats).await("/user/7", 503)
}
