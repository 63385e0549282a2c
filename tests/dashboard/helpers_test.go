package dashboard_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

const token = "open-sesame"

var errDown = errors.New("dial db://user:hunter2@db: refused")

func newPanel(t *testing.T, settings ...string) *panel.Panel {
	t.Helper()
	cfg, err := conf.Parse("circuit-breaker.default { max-failures = 3, reset-timeout = 1h, window = 1h }\n" + strings.Join(settings, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func call(p *panel.Panel, id string, times int, err error) {
	for range times {
		_ = p.Breaker(id).Do(context.Background(), func(context.Context) error { return err })
	}
}

func serve(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func wantStates(t *testing.T, id, want string, panels ...*panel.Panel) {
	t.Helper()
	var states []string
	for _, p := range panels {
		states = append(states, p.Breaker(id).State().String())
	}
	if got := strings.Join(states, " "); got != want {
		t.Errorf("%s is %s, want %s", id, got, want)
	}
}
