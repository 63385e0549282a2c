package ctl_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/ctl"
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
		{"secret", id, `FIRST ERROR \S+ \S+ \ds 1 5 3 failures in a row "down\\x1b\[2J" Recent errors COUNT FIRST LAST ERROR 3 \S+ \S+ "down`},
		{"", id, `in a row - Recent errors, whose texts need the service's token in PANEL_ADMIN_TOKEN COUNT FIRST LAST ERROR 3 \S+ \S+ - `},
		{"", id, `QUEUED \S+ \d0s (open|closed) 0 .* closed -> open max-failures \S+ open -> closed reset$`},
		{"", "unused", `Nothing has happened in the last hour`},
		{"", "other", `there is no breaker "other"`},
	} {
		t.Setenv("PANEL_ADMIN_TOKEN", c.token)
		wantShown(t, c.want, "show", c.id, "--url", server.URL)
	}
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
	for p.Breaker("full").Status().Queued < 30 {
		time.Sleep(time.Millisecond)
	}
	_ = p.Breaker("full").Do(t.Context(), func(context.Context) error { return nil }) // It is shed.
	wantShown(t, `RUNNING LIMIT QUEUED .* \d 2 30$`, "show", "full", "--url", server.URL)
}

// wantShown runs a command, and matches its output with single spaces between the words.
func wantShown(t *testing.T, want string, args ...string) {
	t.Helper()
	var out strings.Builder
	ctl.Run(t.Context(), args, &out, &out)
	if !regexp.MustCompile(want).MatchString(strings.Join(strings.Fields(out.String()), " ")) {
		t.Errorf("%q: want %s in\n%s", args, want, &out)
	}
}
