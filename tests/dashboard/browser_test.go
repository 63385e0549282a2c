// Package dashboard_test uses the dashboard in a real browser. It is in a module
// of its own so that users never depend on the library that drives the browser.
package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/internal/servertest"
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

// host stands for loopback. Browsers trust that, and would send it headers that a real host does not get over HTTP.
const host = "service.test"

// chromium is started by the first test that needs it, and shared.
var (
	chromium = sync.OnceValues(func() (context.Context, error) {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(os.Getenv("CHROMIUM")), chromedp.DisableGPU,
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", servertest.IsRoot()),
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP "+host+" 127.0.0.1"))
		ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, _ = chromedp.NewContext(ctx)
		stopChromium = stop
		return ctx, chromedp.Do(ctx)
	})
	stopChromium = func() {}
)

type thenStopChromium struct{ *testing.M }

func (m thenStopChromium) Run() int {
	defer func() { stopChromium() }()
	return m.M.Run()
}

func TestMain(m *testing.M) {
	// They mostly wait for the page's next request, so more can run at once than there are CPUs.
	_ = flag.Set("test.parallel", "4")
	goleak.VerifyTestMain(thenStopChromium{m})
}

// newBrowser opens a tab in the Chromium that CHROMIUM names. A script's exception,
// or a breach of the page's policy, fails the test.
func newBrowser(t *testing.T) browser {
	servertest.Program(t, "CHROMIUM", "/usr/bin/chromium")
	ctx, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	ctx, closeTab := chromedp.NewContext(ctx)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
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
			if strings.Contains(m.Text, "Content Security Policy") {
				t.Errorf("the page broke its policy: %s", m.Text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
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

func evaluate[T any](b browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](b, "Boolean("+condition+")"); {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\n%s", condition, evaluate[string](b, "document.body.innerText"))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (b browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%[1]q)?.checkVisibility() && document.querySelector(%[1]q).innerText.includes(%q)", selector, text))
}

func (b browser) lacks(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("!document.querySelector(%q).textContent.includes(%q)", selector, text))
}

func (b browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(strings.Replace(url, "127.0.0.1", host, 1)))
}

// typeInDialog also confirms it.
func (b browser) typeInDialog(text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("dialog input"), text+kb.Enter))
}

func (b browser) unlock() {
	b.t.Helper()
	b.click("#unlock")
	b.typeInDialog(token)
	b.sees("#unlock", "Forget token")
}

// order presses a button of an unlocked page, and confirms a dialog that asks the given question.
func (b browser) order(action, question string) {
	b.t.Helper()
	b.click("[value=" + action + "]")
	b.sees("dialog", question)
	b.click("#ask-yes")
}
