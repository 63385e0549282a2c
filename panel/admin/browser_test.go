package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser starts the Chromium that CHROMIUM names. A script's exception, or a
// breach of the page's policy, fails the test.
func newBrowser(t *testing.T) browser {
	binary := os.Getenv("CHROMIUM")
	if binary == "" {
		t.Skip("set CHROMIUM to the path of a Chromium to test the dashboard")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			} else if m.Type == chromedp.ConsoleException {
				t.Errorf("the page threw: %s", m.Text)
			}
			contains(t, m.Text, "Content Security Policy", false)
		}
	}()
	t.Cleanup(func() { closeTab(); stopBrowser(); <-done })
	b.do(chromedp.EmulateViewport(1400, 900))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !must(chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))); {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\n%s", condition, must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (b browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%[1]q)?.checkVisibility() && document.querySelector(%[1]q).innerText.includes(%q)", selector, text))
}

func TestDashboardShowsTroubleAndControls(t *testing.T) {
	b, p := newBrowser(t), newPanel(t, "")
	const markup = "<img src=x onerror=alert(1)><script>"
	call(p, markup, 1, nil)
	call(p, "zebra", 3, errDown)
	server := serve(t, http.StripPrefix("/ops", admin.Handler(p, admin.WithToken(token))))
	t.Cleanup(p.Close)
	b.do(chromedp.Navigate(server.URL + "/ops"))
	b.sees("h1", "1 open")
	b.sees("#row-0", "3 failures in a row · probe in")
	b.sees("#d-transitions", "closed → open")
	b.sees("#d-settings", "max-failures")
	b.sees("#row-1", markup)
	b.until(`!document.body.innerText.includes("hunter2")`)

	b.click("[value=force-open]")
	b.do(chromedp.SendKeys(chromedp.CSS("dialog input"), "wrong"+kb.Enter))
	b.sees("#d-result", "token is missing or wrong")
	b.click("[value=force-open]")
	b.do(chromedp.SendKeys(chromedp.CSS("dialog input"), token+kb.Enter))
	b.sees("#row-0", "Forced open by hand")
	b.sees("#d-error", "hunter2")

	b.do(chromedp.Focus(chromedp.CSS("#list")), chromedp.KeyEvent(kb.ArrowDown+kb.Enter))
	b.sees("#d-id", markup)
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("dialog", "Trip “"+markup)
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("h1", "2 open")
	equal(t, p.Breaker(markup).State(), panel.Open)
	b.until(`document.images.length === 0`)

	b.do(chromedp.EmulateViewport(360, 700))
	b.click("#back")
	b.sees("#row-1", "zebra")
	b.until(`document.documentElement.scrollWidth === 360`)
}

func TestDashboardSaysWhenItIsStaleAndComesBack(t *testing.T) {
	b, p := newBrowser(t), newPanel(t, "")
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
	t.Cleanup(p.Close)
	b.do(chromedp.Navigate(server.URL))
	b.sees("#stale", "needs its admin token")
	b.click("#unlock")
	b.do(chromedp.SendKeys(chromedp.CSS("dialog input"), token+kb.Enter))
	b.sees("#subline", "1,000 breakers")
	b.do(chromedp.Focus(chromedp.CSS("#list")), chromedp.KeyEvent(kb.End))
	b.sees("#row-999", "breaker-999")
	b.until(`document.querySelectorAll("[role=option]").length < 40`)
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "-42")) // chromedp types even a key that the page has taken.
	b.sees("#row-0", "breaker-420")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + kb.Enter))
	b.sees("#d-id", "breaker-421")
	b.until(`document.activeElement.id === "detail"`)

	down.Store(true)
	server.CloseClientConnections()
	b.sees("#stale", "Stale")
	p.Breaker("breaker-425").Trip()
	down.Store(false)
	b.sees("#row-0", "breaker-425")
	b.sees("#link", "Live")
}

func TestDashboardShowsTheFleet(t *testing.T) {
	b := newBrowser(t)
	f, h := newFleet(t, 3)
	f.silent = "c"
	call(f.panels[0], "db", 1, nil)
	call(f.panels[1], "db", 3, errDown)
	server := serve(t, h)
	t.Cleanup(f.panels[0].Close)
	b.do(chromedp.Navigate(server.URL))
	b.sees("#row-0", "Open on 1 of 2 instances")
	b.sees("#fleet-notice", "Silent, and left out of the sums: c")
	b.sees("#d-instances", "Silent")
	b.click("[value=release]")
	b.do(chromedp.SendKeys(chromedp.CSS("dialog input"), token+kb.Enter))
	b.sees("#d-result", "not on the silent instances: c")
	b.click("[value=instance]")
	b.sees("h1", "No breaker is in trouble")
	f.change(func() { f.problem = "the bucket is away" })
	b.sees("#fleet-notice", "The bucket is away")
	f.change(func() { f.away = true })
	b.sees("#fleet-notice", "cannot be reached")
}
