// Package dashboard_test uses the dashboard in a real browser. It is in a module
// of its own so that users never depend on the library that drives the browser.
package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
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
			if strings.Contains(m.Text, "Content Security Policy") {
				t.Errorf("the page broke its policy: %s", m.Text)
			}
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
