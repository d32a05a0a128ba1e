// Package browser drives a real Chromium in tests.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// Tab is one tab of a real Chromium, which can resolve no name.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open skips the test where there is no Chromium, except in CI.
func Open(t testing.TB) Tab {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("SNIPE_TEST_EVERYTHING") != "" {
		t.Fatal("chromium is not installed")
	} else if path == "" {
		t.Skip("chromium is not installed")
	}
	home, err := os.MkdirTemp("", "snipe-browser-") //nolint:usetesting // its helper processes may write there as it is removed
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.UserDataDir(home), chromedp.WSURLReadTimeout(time.Minute), chromedp.DisableGPU,
		chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("accept-lang", "en"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		quit()
		cancel()
		_ = os.RemoveAll(home)
	})
	return Tab{t, ctx}
}

// Do fails the test if an action fails.
func (b Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

// Evaluate returns the value of a script, or of the promise that it makes.
func Evaluate[T any](b Tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// Await waits until something visible that matches the selector shows the text.
func (b Tab) Await(selector, text string) {
	b.t.Helper()
	shown := fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](shown)); ok { // it fails while a document is being replaced
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("no %s shows %q in:\n%s", selector, text, Evaluate[string](b, `document.body.innerText`))
		}
	}
}

// Click waits for something that matches the selector, and clicks it.
func (b Tab) Click(selector string) {
	b.t.Helper()
	b.Await(selector, "")
	Evaluate[bool](b, fmt.Sprintf(`document.querySelector(%q).click(), true`, selector))
}

// Misfits lists the text on the page that is cut off, tiny, or beyond the window's edge.
func (b Tab) Misfits() []string {
	b.t.Helper()
	return Evaluate[[]string](b, `[...document.querySelectorAll('html, body *')].filter(e => {
		const style = getComputedStyle(e), hasText = [...e.childNodes].some(n => n instanceof Text && n.data.trim());
		const cut = e.scrollWidth > e.clientWidth + 1 && (e === document.documentElement || hasText && style.overflowX === 'hidden' && !e.title);
		return e.checkVisibility() && (cut || hasText && parseFloat(style.fontSize) < 13);
	}).map(e => e.tagName + '.' + e.className + ': ' + e.textContent.slice(0, 40))`)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
