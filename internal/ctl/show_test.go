package ctl_test

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/ctl"
	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
)

func TestShow(t *testing.T) {
	p, server := startService(t, "circuit-breaker.default { max-failures = 3, reset-timeout = 1h }")
	const id = "GET /a?b&c#d"
	for range 5 {
		_ = p.Breaker(id).Do(t.Context(), func(context.Context) error { return errors.New("down\x1b[2J") })
	}
	p.Breaker(id).Reset()
	p.Breaker("unused")
	for _, c := range []struct{ token, id, want string }{
		{"secret", id, `FIRST ERROR \S+ \S+ \ds 1 5 3 failures in a row "down\\x1b\[2J" Recent errors INSTANCE COUNT FIRST LAST ERROR a 3 \S+ \S+ "down`},
		{"", id, `in a row - Recent errors, whose texts need the service's token in PANEL_ADMIN_TOKEN INSTANCE COUNT FIRST LAST ERROR a 3 \S+ \S+ - `},
		{"", id, `QUEUED \S+ \d0s (open|closed) 0 .* closed -> open max-failures \S+ open -> closed reset$`},
		{"", "unused", `Nothing has happened in the last hour`},
		{"", "other", `there is no breaker "other"`},
	} {
		t.Setenv("PANEL_ADMIN_TOKEN", c.token)
		wantShown(t, c.want, "show", c.id, "--url", server.URL)
	}
}

func TestShowSumsAFleet(t *testing.T) {
	nats, err := natsembed.Start("127.0.0.1:0", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nats.Close)
	var (
		url string
		f   *fleet.Fleet
	)
	for _, name := range []string{"sick", "well"} {
		p := newPanel(t, "circuit-breaker.db { max-failures = 3, reset-timeout = 1h }, breaker-panel.fleet.instance = "+name)
		if f, err = fleet.Join(p, fleet.WithURL(nats.URL())); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(f.Close)
		for range 5 {
			_ = p.Breaker("db").Do(t.Context(), func(context.Context) error { return map[string]error{"sick": io.EOF}[name] })
		}
		url = serve(t, admin.Handler(p, admin.WithToken("secret"), admin.WithFleet(f))).URL
	}
	await(t, func() bool { return f.Status().Instances == 2 })

	t.Setenv("PANEL_ADMIN_TOKEN", "secret")
	wantShown(t, `db \(all\) open on 1 of 2 .* 1 5 3 failures in a row .* only their own instance has.* sick 3 .* closed -> open`, "show", "db", "--url", url)
	wantShown(t, `WHY db sick open .* 1 5 3 failures in a row`, "show", "db", "--instance", "sick", "--url", url)
	wantShown(t, `WHY db well closed \S+ \S+ 5 0 \S+ The last hour`, "show", "db", "--instance", "well", "--url", url)
	wantShown(t, `no instance "other"`, "show", "db", "--instance", "other", "--url", url)

	nats.Close()
	await(t, func() bool {
		return strings.HasPrefix(output(t, "show", "db", "--url", url), "The fleet cannot be reached, so this is only the instance well.")
	})
	wantShown(t, `"sick" is unknown or out of reach`, "show", "db", "--instance", "sick", "--url", url)
}

func TestShowWithoutAFleet(t *testing.T) {
	p := newPanel(t, "")
	_ = p.Breaker("db").Do(t.Context(), func(context.Context) error { return io.EOF })
	t.Setenv("PANEL_ADMIN_TOKEN", "secret")
	url := serve(t, admin.Handler(p, admin.WithToken("secret"))).URL
	wantShown(t, `^ID STATE .* Recent errors COUNT FIRST LAST ERROR 1 \S+ \S+ EOF`, "show", "db", "--url", url)
}

func TestShowTellsRunningCallsFromQueuedOnes(t *testing.T) {
	p, server := startService(t, "circuit-breaker.full { max-concurrent-calls = 2, max-queued-calls = 30, call-timeout = off }")
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for range 32 {
		callers.Go(func() {
			_ = p.Breaker("full").Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil })
		})
	}
	await(t, func() bool { return p.Breaker("full").Status().Queued == 30 })
	_ = p.Breaker("full").Do(t.Context(), func(context.Context) error { return nil }) // It is shed.
	wantShown(t, `RUNNING LIMIT QUEUED .* \d 2 30$`, "show", "full", "--url", server.URL)
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("it never happened")
		}
	}
}

// output runs a command, and returns what it printed with single spaces between the words.
func output(t *testing.T, args ...string) string {
	var out strings.Builder
	ctl.Run(t.Context(), args, &out, &out)
	return strings.Join(strings.Fields(out.String()), " ")
}

func wantShown(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := output(t, args...); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("%q: want %s in\n%s", args, want, got)
	}
}
