package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
)

func TestAFleetOnAClusterBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	b, cluster := newBrowser(t), natsCluster(t)
	var (
		panels   []*panel.Panel
		services []*httptest.Server
	)
	for i, name := range []string{"a", "b", "c"} {
		p := newPanel(t, fmt.Sprintf("breaker-panel.fleet { url = %q, name = shop, instance = %s }", cluster[i].URL(), name))
		f, err := fleet.Join(p)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(f.Close)
		call(p, "db", 100, nil)
		panels, services = append(panels, p), append(services, serve(t, admin.Handler(p, admin.WithFleet(f), admin.WithToken(token))))
	}
	for range 30 {
		call(panels[1], "db", 1, nil)
		call(panels[1], "db", 1, errDown)
	}
	b.open(nginx(t, "", services...))
	b.unlock()
	b.click("#trouble-only")
	b.sees("#row-0", "Failing on 1 of 3")
	b.sees("#legend", "Successes 330")
	b.sees("#d-errors", "on b")

	b.click("[data-instance=b]")
	b.sees("#scope", "Only b")
	b.until(`location.hash === "#id=db&instance=b"`)
	b.sees("#legend", "Successes 130")
	b.sees("#d-errors", "refused")
	for _, action := range []string{"trip", "force-closed", "force-open"} { // Each goes to some instance.
		b.order(action, "on instance b only")
		b.sees("#d-result", "done on instance b only")
	}
	wantStates(t, "db", "closed open closed", panels...)

	cluster[0].Close()
	b.click("[value=fleet]")
	b.sees("#row-0", "Forced open on 1 of 3")
	b.order("trip", "on every instance")
	b.sees("#row-0", "Forced open on 1, tripped on 2 of 3")

	cluster[1].Close()
	cluster[2].Close()
	b.sees("#fleet-notice", "cannot be reached")
	b.order("force-closed", " only?")
	b.sees("#d-result", "done on instance")
	for i, p := range panels {
		named := evaluate[bool](b, fmt.Sprintf(`document.getElementById("subline").innerText.includes("instance %c ")`, 'a'+i))
		if force := p.Breaker("db").Status().Force; named != (force == panel.ForceClosed) {
			t.Errorf("instance %c has the force %v", 'a'+i, force)
		}
	}
}

func TestInstancesInNoFleetBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	b, one, other := newBrowser(t), newPanel(t), newPanel(t)
	call(one, "db", 1, nil)
	call(other, "db", 2, nil)
	b.open(nginx(t, "", serve(t, admin.Handler(one, admin.WithToken(token))), serve(t, admin.Handler(other, admin.WithToken(token)))))
	b.unlock()
	b.sees("#fleet-notice", "they are in no fleet")
	b.sees("#legend", "Successes")
	if evaluate[bool](b, `document.getElementById("legend").innerText.includes("Successes 2")`) {
		one, other = other, one
	}
	b.order("trip", "Trip")
	b.sees("#d-badge", "Open")
	wantStates(t, "db", "open closed", one, other)
}

func TestBehindARateLimit(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	call(p, "db", 3, errDown)
	b.open(nginx(t, "limit_req zone=slow;", serve(t, admin.Handler(p, admin.WithToken(token)))))
	b.sees("#d-incidents", "3 failures in a row")
	b.unlock()
	b.order("reset", "Reset")
	b.sees("#d-result", "done")
	b.sees("#row-0", "Recovered")
	b.sees("#link", "Live")
}

func TestOtherOriginsGetNothingThroughAProxy(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	call(p, "db", 1, nil)
	const sockets = `proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;`
	proxy := nginx(t, sockets, serve(t, admin.Handler(p, admin.WithToken(token))))

	headers := http.Header{"Origin": {proxy}, "Authorization": {"Bearer " + token}}
	conn, _, err := websocket.Dial(t.Context(), proxy+"/stream", &websocket.DialOptions{HTTPHeader: headers})
	if err != nil {
		t.Fatal("a client with the token has no WebSocket: ", err)
	}
	_ = conn.CloseNow()

	b.open(proxy)
	b.until(fmt.Sprintf(`Promise.allSettled(["%x", "00"].map((hex) => new Promise((onmessage, onerror) =>
		Object.assign(new WebSocket("stream", ["breakerpanel", "bearer." + hex]), {onmessage, onerror}),
	))).then((all) => document.body.append(all.map((one) => one.status).join()))`, token))
	b.sees("body", "fulfilled,rejected")

	b.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>Another origin") })).URL)
	b.until(fmt.Sprintf(`Promise.allSettled([
		fetch("%[1]s/current"),
		fetch("%[1]s/control", {method: "POST", body: '{"id": "db", "action": "trip"}', headers: {"Content-Type": "application/json", Authorization: "Bearer %[2]s"}}),
		new Promise((onopen, onerror) => Object.assign(new WebSocket("%[1]s/stream"), {onopen, onerror})),
	]).then((all) => document.body.append(all.map((one) => one.status).join()))`, strings.Replace(proxy, "127.0.0.1", host, 1), token))
	b.sees("body", "rejected,rejected,rejected")
	wantStates(t, "db", "closed", p)
}
