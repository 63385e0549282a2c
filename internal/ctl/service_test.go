package ctl_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/ctl"
	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// halfSilent is a fleet of one instance that answers and one that does not.
type halfSilent struct{ *panel.Panel }

func (f halfSilent) Control(_ context.Context, id string, action admin.Action) error {
	act.Apply(action, f.Breaker(id))
	if action == admin.ForceClosed {
		return nil
	}
	return errors.New("no confirmation came from b")
}

func (f halfSilent) View(context.Context) ([]ops.Instance, error) {
	all := describe.Summaries(f.Panel)
	return []ops.Instance{{Name: "a", Breakers: all}, {Name: "b", Silent: true, Breakers: all}}, nil
}

func (halfSilent) Status() ops.FleetStatus {
	return ops.FleetStatus{Name: "shop", Instance: "a", Connected: true, Silent: []string{"b"}, Problem: "the bucket is away"}
}

func newPanel(t *testing.T, settings string) *panel.Panel {
	cfg, err := conf.Parse(settings)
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

func serve(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func startService(t *testing.T, settings string) (*panel.Panel, *httptest.Server) {
	p := newPanel(t, settings)
	server := serve(t, admin.Handler(p, admin.WithToken("secret"), admin.WithFleet(halfSilent{p})))
	p.Breaker("db").Succeed()
	p.Breaker("\x1b[2J").Succeed()
	return p, server
}

func TestCommandsOnAService(t *testing.T) {
	_, server := startService(t, "")
	for _, c := range []struct {
		token, command string
		status         int
		want           string
	}{
		{"", "list", 0, `"\x1b[2J" closed`},
		{"", "list", 0, "This is only the instance a."},
		{"", "list --fleet", 0, "db (all) closed"},
		{"", "list --fleet", 0, "db a closed"},
		{"", "list --json", 0, `"totalSuccessCount": 1`},
		{"", "trip db", 1, "set PANEL_ADMIN_TOKEN"},
		{"wrong", "trip db", 1, "refused the token"},
		{"secret", "trip other", 1, `there is no breaker "other"`},
		{"secret", "trip db --scope instance", 0, "db: trip done on a; now open"},
		{"secret", "force-closed db", 0, "done on the fleet, but not on its silent instances (b)"},
		{"secret", "trip db --instance a", 0, "db: trip reached a, but it is still forced closed by hand"},
		{"secret", "trip db --instance b", 1, "nothing was done"},
		{"", "list --fleet", 0, "db (all) forced closed on 1 of 1"},
		{"secret", "force-open db", 1, "on the whole fleet: no confirmation came from b (this instance is a)"},
		{"", "list", 0, "WHY db open (forced)"},
		{"", "list --fleet", 0, "1 of 2 instances answered. b is silent"},
		{"", "list --fleet", 0, "db (all) forced open on 1 of 1"},
		{"", "list --fleet", 0, "db b silent"},
		{"", "list --fleet", 0, "Problem on this instance: the bucket is away."},
	} {
		t.Setenv("PANEL_ADMIN_TOKEN", c.token)
		var out strings.Builder
		status := ctl.Run(t.Context(), append(strings.Fields(c.command), "--url", server.URL), &out, &out)
		if status != c.status || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.want) {
			t.Errorf("%s: status %d, want %d and %q in\n%s", c.command, status, c.status, c.want, &out)
		}
	}
	var out strings.Builder
	ctl.Run(t.Context(), []string{"__complete", "trip", "--url", server.URL, ""}, &out, io.Discard)
	if out.String() != "db\topen\n:4\n" {
		t.Errorf("completion offers %q", &out)
	}
}

func TestWatchShowsAShortTripAndReconnects(t *testing.T) {
	p, server := startService(t, "")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, w := io.Pipe()
	status := make(chan int, 1)
	go func() { status <- ctl.Run(ctx, []string{"watch", "--url", server.URL}, w, w); w.Close() }()
	lines := bufio.NewScanner(r)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				t.Fatalf("%q never came", text)
			}
		}
	}
	await("db ")
	p.Breaker("db").Trip()
	p.Breaker("db").Reset()
	await("db  closed -> open: tripped by hand")
	await("db  open -> closed: reset by hand")
	server.CloseClientConnections()
	await("The service is back")
	stop()
	_, _ = io.Copy(io.Discard, r)
	if got := <-status; got != 0 {
		t.Errorf("status %d", got)
	}
}

func TestAWrongPathIsCalledThat(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"name": "NotFound", "detail": "no such page"}`, http.StatusNotFound)
	}))
	defer server.Close()
	for _, command := range []string{"list", "list --fleet", "watch", "trip db"} {
		var out strings.Builder
		status := ctl.Run(t.Context(), append(strings.Fields(command), "--url", server.URL), &out, &out)
		if status != 1 || !strings.Contains(out.String(), "--url must be where the admin handler is mounted") {
			t.Errorf("%s: status %d: %s", command, status, &out)
		}
	}
}

func TestListsPutTheWorstFirst(t *testing.T) {
	p, server := startService(t, "circuit-breaker.default.window = 1h")
	p.Breaker("x-shadow").Trip()
	p.Breaker("x-shadow").Force(panel.ForceClosed)
	p.Breaker("y-failing").Succeed()
	p.Breaker("y-failing").Fail()
	p.Breaker("z-open").Trip()
	want := regexp.MustCompile(`(?s)z-open.*y-failing[^\n]*1 of the last 2 calls failed.*x-shadow.*\ndb `)
	for _, command := range []string{"list", "list --fleet"} {
		var out strings.Builder
		ctl.Run(t.Context(), append(strings.Fields(command), "--url", server.URL), &out, &out)
		if !want.MatchString(out.String()) {
			t.Errorf("%s:\n%s", command, &out)
		}
	}
}

func TestAnOlderServiceBehindAProxyThatTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		_, _ = io.WriteString(w, `[{"id": "a", "state": "closed"}, {"id": "c", "state": "open"},
			{"id": "b", "state": "closed", "rolling": {"successes": 3, "failures": 1}}]`)
	}))
	defer server.Close()
	for command, want := range map[string]string{
		"list":    `(?s)\nc +open.*\nb +closed, failing[^\n]*1 of the last 4 calls failed.*\na `,
		"trip db": "trip may or may not have been done: .* 504",
	} {
		var out strings.Builder
		if ctl.Run(t.Context(), append(strings.Fields(command), "--url", server.URL), &out, &out); !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("%s:\n%s", command, &out)
		}
	}
}

func TestABreakerThatOnlySilentInstancesHaveIsListedAsSilent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"instances": [{"name": "b", "silent": true}], "breakers": [{"id": "db", "state": "closed",
			"health": "silent", "instances": [{"name": "b", "silent": true, "id": "db", "state": "closed"}]}]}`)
	}))
	defer server.Close()
	var out strings.Builder
	ctl.Run(t.Context(), []string{"list", "--fleet", "--url", server.URL}, &out, &out)
	if !regexp.MustCompile(`db +\(all\) +silent .*\ndb +b +silent `).MatchString(out.String()) {
		t.Error(&out)
	}
}

func TestABreakerThatIsForcedClosedIsListedWithTheAgeOfTheForce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"id": "a", "state": "closed", "force": "closed", "health": "healthy", "rank": 1,
			"timestamp": "2026-01-01T10:00:00Z", "healthSince": "2026-01-01T09:00:00Z", "forcedSince": "2026-01-01T09:59:53Z"}]`)
	}))
	defer server.Close()
	var out strings.Builder
	ctl.Run(t.Context(), []string{"list", "--url", server.URL}, &out, &out)
	if !strings.Contains(out.String(), " 7s ") {
		t.Error(&out)
	}
}

func TestAnIdleOpenCircuitWaitsForACallAndNotForATime(t *testing.T) {
	p, server := startService(t, "")
	p.Breaker("db").Trip()
	time.Sleep(time.Until(p.Breaker("db").Status().NextProbe))
	for _, command := range []string{"list", "list --fleet"} {
		var out strings.Builder
		ctl.Run(t.Context(), append(strings.Fields(command), "--url", server.URL), &out, &out)
		if !strings.Contains(out.String(), "tripped by hand; the next call is a probe") {
			t.Errorf("%s:\n%s", command, &out)
		}
	}
}

func TestIdsThatWouldLookTheSameAreQuoted(t *testing.T) {
	p, server := startService(t, "")
	for _, id := range []string{"db ", " db", "db\u00a0", "d\u200bb"} {
		p.Breaker(id).Succeed()
		wantShown(t, regexp.QuoteMeta(strconv.Quote(id)), "list", "--url", server.URL)
	}
}
