package admin_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/fleettest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

// sharedText can be read while the panel logs from goroutines of its own.
type sharedText struct {
	mu   sync.Mutex // protects text
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestEachActionIsDoneLoggedAndListed(t *testing.T) {
	var log sharedText
	p := newPanel(t, "", panel.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	h := admin.Handler(p, admin.WithToken(token+"\n"))
	p.Breaker("db")
	for _, step := range [][3]string{
		{"trip", "open", "none"}, {"reset", "closed", "none"}, {"force-open", "open", "open"},
		{"force-closed", "closed", "closed"}, {"release", "closed", "none"},
	} {
		want := fmt.Sprintf(`{"id": "db", "state": %q, "force": %q}`, step[1], step[2])
		fields(t, parse[object](control(h, fmt.Sprintf(`{"id": "db", "action": %q}`, step[0])).Body.String()), want)
		db := current(h)[0]
		fields(t, db, want)
		history := db["transitions"].([]any)
		equal[any](t, history[len(history)-1].(object)["cause"], step[0])
		contains(t, log.String(), "breaker=db action="+step[0]+" scope=instance", true)
	}
	contains(t, log.String(), token, false)
	equal(t, control(h, "\uFEFF{\"id\": \"db\", \"action\": \" Trip\"}\r\n").Code, http.StatusOK)
}

func TestBadOrdersChangeNothing(t *testing.T) {
	p := newPanel(t, "circuit-breaker.off.enabled = off")
	h := admin.Handler(p, admin.WithToken(token))
	p.Breaker("db")
	p.Breaker("off")
	for body, status := range map[string]int{
		``: 400, `null`: 400, `[]`: 400, `{"id": "db"`: 400, `{"id": "db"}`: 400, `{"action": "trip"}`: 400,
		`{"id": "db", "action": "explode"}`:                            400,
		`{"id": "db", "action": "trip"} {}`:                            400,
		`{"id": "db", "action": "trip", "scop": "instance"}`:           400,
		`{"id": "db", "action": "trip", "scope": "world"}`:             400,
		`{"id": "db", "action": "trip", "scope": "fleet"}`:             400,
		`{"id": "other", "action": "trip"}`:                            404,
		`{"id": "off", "action": "force-open"}`:                        409,
		`{"id": "db", "action": "trip"}` + strings.Repeat(" ", 20_000): 413,
	} {
		w := control(h, body)
		if problem := parse[map[string]string](w.Body.String()); w.Code != status || problem["name"] == "" || problem["detail"] == "" {
			t.Errorf("%.60s: got %d %v, want %d", body, w.Code, problem, status)
		}
	}
	equal(t, request(h, http.MethodGet, "/breaker?id=other", "").Code, http.StatusNotFound)
	equal(t, len(p.Statuses()), 2)
	equal(t, p.Breaker("db").State(), panel.Closed)
	p.Close()
	equal(t, control(h, `{"id": "db", "action": "trip"}`).Code, http.StatusServiceUnavailable)
}

func TestWhoMayDoWhat(t *testing.T) {
	p := newPanel(t, "")
	p.Breaker("db")
	guarded, private := admin.Handler(p, admin.WithToken(token)), admin.Handler(p, admin.WithToken(token), admin.WithPrivateReads())
	for name, c := range map[string]struct {
		handler       http.Handler
		headers       []string
		read, control int
	}{
		"no token set":        {admin.Handler(p), []string{bearer}, 200, 403},
		"an empty token set":  {admin.Handler(p, admin.WithToken(" ")), []string{"Authorization: Bearer "}, 200, 403},
		"no token sent":       {guarded, nil, 200, 401},
		"a wrong token":       {guarded, []string{bearer + "x"}, 200, 401},
		"lower case":          {guarded, []string{"Authorization: bearer " + token}, 200, 200},
		"private, none sent":  {private, nil, 401, 401},
		"private":             {private, []string{bearer}, 200, 200},
		"private, none set":   {admin.Handler(p, admin.WithPrivateReads()), nil, 403, 403},
		"its own origin":      {guarded, []string{bearer, "Origin: http://example.com"}, 200, 200},
		"another origin":      {guarded, []string{bearer, "Origin: http://other.example"}, 403, 403},
		"a sibling site":      {guarded, []string{bearer, "Sec-Fetch-Site: same-site"}, 403, 403},
		"a link from outside": {guarded, []string{bearer, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200, 403},
	} {
		t.Run(name, func(t *testing.T) {
			for _, path := range []string{"/current", "/stream", "/hystrix.stream", "/dashboard.stream", "/overview", "/breaker?id=db", "/closeup?id=db"} {
				equal(t, request(c.handler, http.MethodHead, path, "", c.headers...).Code, c.read)
			}
			equal(t, request(c.handler, http.MethodPost, "/control", `{"id": "db", "action": "reset"}`, c.headers...).Code, c.control)
			equal(t, request(c.handler, http.MethodGet, "/control", "", c.headers...).Code, http.StatusMethodNotAllowed)
			page := request(c.handler, http.MethodGet, "/", "")
			equal(t, page.Code, http.StatusOK)
			contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'", true)
		})
	}
}

func TestAReceiptSaysWhatStillHolds(t *testing.T) {
	const forced = "circuit-breaker.db.force = open"
	f := &fleettest.Fleet{Panels: []*panel.Panel{newPanel(t, forced), newPanel(t, forced), newPanel(t, "")}}
	h := admin.Handler(f.Panels[0], admin.WithFleet(f), admin.WithToken(token))
	source := parse[struct{ Holds string }](control(h, `{"id": "db", "action": "release", "scope": "instance"}`).Body.String()).Holds
	contains(t, source, "it is still forced open by its settings (", true)
	contains(t, source, ":2)", true)
	for _, step := range [][2]string{
		{"release", source + " on a, b"}, {"reset", source + " on a, b"}, {"force-closed", ""},
		{"trip", "it is still forced closed by hand"}, {"reset", ""},
	} {
		answer := control(h, fmt.Sprintf(`{"id": "db", "action": %q}`, step[0]))
		equal(t, answer.Code, http.StatusOK)
		equal(t, parse[struct{ Holds string }](answer.Body.String()).Holds, step[1])
	}
}

func TestAnOrderForAnotherInstanceIsNotObeyedHere(t *testing.T) {
	f, h := newFleet(t, 2)
	db := f.Panels[0].Breaker("db")
	alone := admin.Handler(f.Panels[0], admin.WithToken(token))
	for _, f.Away = range []bool{false, true} {
		for _, h := range []http.Handler{h, alone} {
			fields(t, parse[object](control(h, `{"id": "db", "action": "trip", "instance": "b"}`).Body.String()), `{"name": "WrongInstance"}`)
		}
	}
	equal(t, control(h, `{"id": "db", "action": "trip", "instance": "a", "scope": "fleet"}`).Code, http.StatusBadRequest)
	equal(t, db.State(), panel.Closed)
	equal(t, control(h, `{"id": "db", "action": "trip", "instance": "a"}`).Code, http.StatusOK)
	equal(t, db.State(), panel.Open)
}

func TestAProxyThatRewritesHostLetsInNoOtherOrigin(t *testing.T) {
	p := newPanel(t, "")
	p.Breaker("db")
	h := admin.Handler(p, admin.WithToken(token))
	const origin, asJSON, socket = "Origin: http://proxy.example", "Content-Type: application/json", "Upgrade: websocket"
	order := func(headers ...string) int {
		return request(h, http.MethodPost, "/control", `{"id": "db", "action": "reset"}`, append(headers, origin)...).Code
	}
	equal(t, order(bearer, asJSON), http.StatusOK)
	equal(t, order(bearer, "X-Forwarded-Host: proxy.example"), http.StatusOK)
	equal(t, order(asJSON), http.StatusUnauthorized)
	equal(t, order(bearer, "Content-Type: text/plain"), http.StatusForbidden)
	equal(t, order(bearer, asJSON, "Sec-Fetch-Site: cross-site"), http.StatusForbidden)
	equal(t, request(h, http.MethodOptions, "/control", "", origin).Header().Get("Access-Control-Allow-Origin"), "")
	for _, headers := range [][]string{{socket}, {socket, bearer, "User-Agent: Mozilla/5.0"}, {asJSON}} {
		equal(t, request(h, http.MethodGet, "/stream", "", append(headers, origin)...).Code, http.StatusForbidden)
	}
}
