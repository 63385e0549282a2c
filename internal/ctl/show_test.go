package ctl_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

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
		{"", id, `LIMIT \S+ \d0s (open|closed) 0 .* closed -> open max-failures \S+ open -> closed reset$`},
		{"", "unused", `Nothing has happened in the last hour`},
		{"", "other", `there is no breaker "other"`},
	} {
		t.Setenv("PANEL_ADMIN_TOKEN", c.token)
		var out strings.Builder
		ctl.Run(t.Context(), []string{"show", c.id, "--url", server.URL}, &out, &out)
		if !regexp.MustCompile(c.want).MatchString(strings.Join(strings.Fields(out.String()), " ")) {
			t.Errorf("want %s in\n%s", c.want, &out)
		}
	}
}
