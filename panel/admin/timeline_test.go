package admin_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestTheLastHourOverHTTP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "")
		h := admin.Handler(p, admin.WithToken(token))
		p.Breaker("db")
		fields(t, parse[object](get(h, "/breaker?id=db")), `{"timeline": [], "marks": [], "recentErrors": [], "incidents": []}`)
		call(p, "db", 5, errDown)
		time.Sleep(15 * time.Second)
		p.Breaker("db").Reset()
		time.Sleep(10 * time.Minute)

		const began, ended = `"2000-01-01T00:00:00Z"`, `"2000-01-01T00:00:15Z"`
		const text = `"dial db://REDACTED@db.internal: refused"`
		fields(t, parse[object](get(h, "/breaker?id=db", bearer)), `{
			"marks": [
				{"time": `+began+`, "from": "closed", "to": "open", "cause": "max-failures"},
				{"time": `+ended+`, "from": "open", "to": "closed", "cause": "reset"}],
			"recentErrors": [{"error": `+text+`, "count": 3, "first": `+began+`, "last": `+began+`}],
			"incidents": [{"start": `+began+`, "end": `+ended+`, "cause": "max-failures", "reason": "3 failures in a row",
				"firstError": `+text+`, "trips": 1, "lost": 5}]}`)

		public := get(h, "/breaker?id=db")
		contains(t, public, "db.internal", false)
		contains(t, public, `"recentErrors":[{"count":3,`, true)
		contains(t, public, `"timeline":[{"time":`+began+`,"seconds":10,"state":"open","calls":{"successes":0,"failures":3,"timeouts":0,"ignored":0,"rejected":2,`, true)

		contains(t, get(h, "/breaker?id=db&since=2000-01-01T00:00:10Z"), `"timeline":[{"time":"2000-01-01T00:00:10Z"`, true)
		equal(t, request(h, http.MethodGet, "/breaker?id=db&since=yesterday", "").Code, http.StatusBadRequest)
	})
}
