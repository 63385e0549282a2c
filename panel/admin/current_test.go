package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func current(h http.Handler) []object { return parse[[]object](get(h, "/current")) }

func TestCurrentHasLagomsFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "circuit-breaker { off.enabled = off, db { reset-timeout = 10s, exception-whitelist = [fs.ErrNotExist] } }")
		h := admin.Handler(p)
		p.Breaker("unused")
		call(p, "off", 1, nil)
		equal(t, get(h, "/current"), "[]")

		_ = p.Breaker("zebra").Do(t.Context(), func(context.Context) error { time.Sleep(20 * time.Millisecond); return nil })
		call(p, "db", 2, os.ErrNotExist)
		call(p, "db", 5, errDown)
		all := current(h)
		equal(t, len(all), 2)
		fields(t, all[0], `{"id": "zebra", "state": "closed", "timestamp": "2000-01-01T00:00:00.02Z", "latencyMicros": {"median": 20000,
			"percentile98th": 20000, "percentile99th": 20000, "percentile999th": 20000, "mean": 20000, "min": 20000, "max": 20000}}`)
		fields(t, all[1], `{"id": "db", "state": "open", "totalSuccessCount": 2, "totalFailureCount": 5,
			"totals": {"successes": 2, "failures": 3, "timeouts": 0, "ignored": 0, "rejected": 2, "shed": 0},
			"reason": "3 failures in a row", "nextProbe": "2000-01-01T00:00:10.02Z"}`)

		time.Sleep(10 * time.Second)
		db := current(h)[1]
		fields(t, db, `{"state": "half-open"}`)
		if failed := db["failedThroughputOneMinute"].(float64); failed <= 0 || failed >= db["throughputOneMinute"].(float64) {
			t.Errorf("the throughputs are wrong: %v", db)
		}
		call(p, "db", 1, errDown)
		fields(t, current(h)[1], `{"since": "2000-01-01T00:00:10.02Z", "outageSince": "2000-01-01T00:00:00.02Z",
			"reason": "3 failures in a row, then a probe failed"}`)
	})
}

func TestCurrentIsNeverOlderThanItsRequest(t *testing.T) {
	p := newPanel(t, "")
	h := admin.Handler(p)
	var callers sync.WaitGroup
	for c := range 6 {
		callers.Go(func() {
			id := fmt.Sprint(c)
			for n := 1.0; n <= 40; n++ {
				call(p, id, 1, nil)
				var seen any
				for _, b := range current(h) {
					if b["id"] == id {
						seen = b["totalSuccessCount"]
					}
				}
				equal[any](t, seen, n)
			}
		})
	}
	callers.Wait()
}

func TestAnyBytesMakeAnID(t *testing.T) {
	p := newPanel(t, "")
	h := admin.Handler(p, admin.WithToken(token))
	ids := []string{"", "<script>", "a\n\ndata: b", "\xff", "\xfe", `"\xff"`, `"plain"`, "a b+c&d/é"}
	for _, id := range ids {
		call(p, id, 1, nil)
	}
	contains(t, get(h, "/current"), "<script>", false)
	for i, b := range current(h) {
		shown := b["id"].(string)
		equal(t, p.Breaker(ids[i]).State(), panel.Closed)
		equal(t, control(h, fmt.Sprintf(`{"id": %q, "action": "trip"}`, shown)).Code, http.StatusOK)
		equal(t, p.Breaker(ids[i]).State(), panel.Open)
		equal(t, parse[object](get(h, "/breaker?id="+url.QueryEscape(shown)))["id"], b["id"])
	}
	server := serve(t, h)
	equal(t, len(parse[[]object](open(t, server, "/stream").data())), len(ids))
	equal(t, len(hystrixTick(open(t, server, "/hystrix.stream"))), len(ids))
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestOnlyTheTokenShowsErrorsAndPaths(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "app.conf")
	equal(t, os.WriteFile(file, []byte("\ncircuit-breaker.default.max-failures = 1"), 0o600), nil)
	p := newPanel(t, "")
	equal(t, p.Reload(must(conf.Load(file))), nil)
	call(p, "db", 1, errDown)
	call(p, "odd", 1, (*brokenError)(nil))
	h := admin.Handler(p, admin.WithToken(token))
	server := serve(t, h)
	for header, trusted := range map[string]bool{bearer: true, "Authorization: Bearer wrong": false, "Accept: */*": false} {
		detail := get(h, "/breaker?id=db", header)
		contains(t, detail, `"source":"app.conf:2"`, true)
		contains(t, detail, filepath.Base(filepath.Dir(dir)), trusted)
		for _, text := range []string{
			detail, get(h, "/current", header), get(h, "/overview", header), get(h, "/closeup?id=db", header),
			open(t, server, "/stream", header).data(), open(t, server, "/dashboard.stream", header).data(),
		} {
			contains(t, text, "db.internal", trusted)
			contains(t, text, "s3cret", false)
		}
	}
}
