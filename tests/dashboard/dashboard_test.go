package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/breakerpanel/breakerpanel/internal/fleettest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestDashboardShowsTroubleAndControls(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	const markup = "<img src=x onerror=alert(1)><script>"
	call(p, markup, 1, nil)
	call(p, "zebra", 3, errDown)
	server := serve(t, http.StripPrefix("/ops", admin.Handler(p, admin.WithToken(token))))
	b.open(server.URL + "/ops")
	b.sees("h1", "1 open")
	b.sees("#row-0", "3 failures in a row · probe in")
	b.sees("#d-transitions", "closed → open")
	b.sees("#d-settings", "max-failures")
	b.sees("#row-1", markup)
	b.until(`!document.body.innerText.includes("db://")`)

	b.click("[value=force-open]")
	b.typeInDialog("wrong")
	b.sees("#d-result", "token is missing or wrong")
	b.unlock()
	b.lacks("#d-result", "wrong")
	b.order("force-open", "Force open “zebra”?")
	b.sees("#d-story", "Forced open by hand. The force was set at")
	b.sees("#d-settings", "by hand")
	b.sees("#d-error", "db://REDACTED@db")

	b.do(chromedp.Focus(chromedp.CSS("#list")), chromedp.KeyEvent(kb.ArrowDown+kb.Enter))
	b.sees("#d-id", markup)
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("dialog", "Trip “"+markup)
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("h1", "1 open, 1 forced open")
	wantStates(t, markup, "open", p)
	b.until(`document.images.length === 0`)

	b.do(chromedp.EmulateViewport(360, 700))
	b.click("#back")
	b.sees("#row-1", "zebra")
	b.until(`document.documentElement.scrollWidth === 360`)
}

func TestDashboardSaysWhenItIsStaleAndComesBack(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	for i := range 1000 {
		call(p, fmt.Sprintf("breaker-%03d", i), 1, nil)
	}
	var down atomic.Bool
	h := admin.Handler(p, admin.WithToken(token), admin.WithPrivateReads())
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(w, r)
	}))
	b.open(server.URL)
	b.sees("#stale", "needs its admin token")
	b.unlock()
	b.sees("#subline", "1,000 breakers")
	b.do(chromedp.Focus(chromedp.CSS("#list")), chromedp.KeyEvent(kb.End))
	b.sees("#row-999", "breaker-999")
	b.until(`document.querySelectorAll("[role=option]").length < 40`)
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "-42")) // chromedp types even a key that the page has taken.
	b.sees("#row-0", "breaker-420")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
	b.sees("#d-id", "breaker-421")
	b.until(`document.activeElement.id === "detail"`)

	down.Store(true)
	server.CloseClientConnections()
	b.sees("#stale", "Stale")
	p.Breaker("breaker-425").Trip()
	down.Store(false)
	b.sees("#row-0", "breaker-425")
	b.sees("#link", "Live")

	b.click("#unlock")
	b.sees("#stale", "needs its admin token")
	b.lacks("body", "breaker-42")
}

func TestAnswersThatRepeatOldDataAreStale(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t)
	call(p, "db", 1, nil)
	h, cached := admin.Handler(p), httptest.NewRecorder()
	h.ServeHTTP(cached, httptest.NewRequest(http.MethodGet, "/overview", nil))
	b.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/overview" { // as a proxy with a cache would
			_, _ = w.Write(cached.Body.Bytes())
			return
		}
		h.ServeHTTP(w, r)
	})).URL)
	b.sees("#row-0", "db")
	b.sees("#link", "Stale for")
}

func TestDashboardShowsTheFleet(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	f := &fleettest.Fleet{Panels: []*panel.Panel{newPanel(t), newPanel(t), newPanel(t)}, Silent: "c"}
	h := admin.Handler(f.Panels[0], admin.WithFleet(f), admin.WithToken(token))
	call(f.Panels[0], "db", 1, nil)
	call(f.Panels[1], "db", 3, errDown)
	server := serve(t, h)
	b.open(server.URL)
	b.sees("#row-0", "Open on 1 of 2")
	b.sees("#fleet-notice", "Silent, and left out of the sums: c")
	b.sees("#d-instances", "Silent")
	b.click("[value=release]")
	b.typeInDialog(token)
	b.sees("#d-result", "not on the silent instances: c")
	b.click("[value=instance]")
	b.sees("h1", "No breaker is in trouble")
	f.Change(func() { f.Problem = "the bucket is away" })
	b.sees("#fleet-notice", "The bucket is away")
	f.Change(func() { f.Away = true })
	b.sees("#fleet-notice", "cannot be reached")
}

func TestAnIdleOpenCircuitWaitsForACallAndNotForATime(t *testing.T) {
	t.Parallel()
	b, p := newBrowser(t), newPanel(t, "circuit-breaker.db.reset-timeout = auto")
	call(p, "db", 3, errDown)
	b.open(serve(t, admin.Handler(p)).URL)
	b.sees("#d-story", "The next call is a probe")
	b.sees("#d-badge", "Open")
}
