package dashboard_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestOrdersSayWhatHappened(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t, "circuit-breaker.db.force = open")
	call(p, "db", 1, nil)
	call(p, "mail", 1, nil)
	var timesOut atomic.Bool
	h := admin.Handler(p, admin.WithToken(token))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if timesOut.Load() && r.Method == http.MethodPost {
			http.Error(w, "<h1>Gateway Time-out</h1>", http.StatusGatewayTimeout)
			return
		}
		h.ServeHTTP(w, r)
	}))
	b.open(server.URL)
	b.unlock()
	b.until(`location.hash === "#id=db"`)
	b.order("release", "Release “db”")
	b.sees("#d-result", "but it is still forced open by its settings (")

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "mail"))
	b.lacks("#d-result", "db")
	b.order("trip", "Trip “mail”")
	b.sees("#d-result", "done")
	b.sees("#d-badge", "Open")
	p.Breaker("mail").Reset()
	b.sees("#d-story", "Last recovered at")
	b.lacks("#d-result", "done")

	timesOut.Store(true)
	b.order("trip", "Trip “mail”")
	b.sees("#d-result", "504, so it may or may not have been done")
}

// A browser has six connections to a host, for all its tabs.
func TestManyTabsLeaveRoomForAnOrder(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	call(p, "db", 1, nil)
	server := serve(t, admin.Handler(p, admin.WithToken(token)))
	for range 6 {
		other := newBrowser(t)
		other.open(server.URL)
		other.sees("#link", "Live")
	}
	b.open(server.URL)
	b.unlock()
	b.order("trip", "Trip")
	b.sees("#d-result", "done")
}

func TestIDsAreShownAsTheyAre(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	long := strings.Repeat("acme.commerce.", 12) + "Orders/GetQuote"
	for _, id := range []string{"a  b", "a b", "a b ", "a\u202eb", long} {
		call(p, id, 1, nil)
	}
	b.open(serve(t, admin.Handler(p, admin.WithToken(token))).URL + "#id=nothing")
	b.sees("#d-missing", "There is no breaker “nothing”")
	b.sees("#row-0", "a␣␣b")
	b.sees("#row-2", "a b␣")
	b.until(`(([id, box]) => id.right <= box.right + 1 && id.left < box.left)(["#row-3 bdi", "#row-3 b"].map((s) => document.querySelector(s).getBoundingClientRect()))`)
	b.click("#row-4")
	b.click("[value=trip]")
	b.sees("dialog", `Trip “a\u{202e}b”?`)
}

func TestAPhonesBackButtonReturnsToTheList(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	call(p, "db", 3, errDown)
	b.do(chromedp.EmulateViewport(360, 700))
	b.open(serve(t, admin.Handler(p)).URL)
	b.click("#row-0")
	b.sees("#d-incidents", "3 failures in a row")
	b.until(`document.getElementById("detail").scrollWidth <= 360`)
	b.until(`history.back() ?? true`)
	b.sees("#row-0", "db")
	b.until(`location.hash === ""`)
}
