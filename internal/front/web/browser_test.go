package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is one tab of a real Chromium, which can resolve no name.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func openBrowser(t testing.TB) browser {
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
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// await waits until something visible that matches the selector shows the text.
func (b browser) await(selector, text string) {
	b.t.Helper()
	shown := fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](shown)); ok { // it fails while a document is being replaced
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("no %s shows %q in:\n%s", selector, text, evaluate[string](b, `document.body.innerText`))
		}
	}
}

// click finds and clicks in one step, so that the page cannot redraw in between.
func (b browser) click(selector string) {
	b.t.Helper()
	b.await(selector, "")
	evaluate[bool](b, fmt.Sprintf(`document.querySelector(%q).click(), true`, selector))
}

func TestThePageOnAPhone(t *testing.T) {
	b, f := openBrowser(t), serve(t)
	f.writeLog("live-1", hostile+strings.Repeat("w", 500))
	b.do(chromedp.EmulateViewport(360, 740), chromedp.Navigate(f.URL()))
	for _, view := range []struct {
		link    string
		hostile []string
		texts   map[string]string
	}{
		{`nav [href="#market"]`, []string{"select"}, map[string]string{".legend": "¥1.88"}},
		{`nav [href="#lab"]`, []string{".card b", ".card code", ".badge.owned", "p.bad"}, map[string]string{".card.free": "idle"}},
		{`nav [href="#schedules"]`, []string{"h2"}, map[string]string{".panel": "hunts for up to 1 hr"}},
		{`nav [href="#spending"]`, []string{".model"}, map[string]string{".tile": "Spent today¥1.88"}},
		{`nav [href="#runs"]`, []string{".who", ".what"}, map[string]string{".tile": "Machines billing1", ".run": "running"}},
		{`a.run`, []string{"h1", ".title code", ".timeline", ".log"}, map[string]string{".tile": "¥1.88 per GPU-hour"}},
	} {
		b.click(view.link)
		for _, selector := range view.hostile {
			b.await(selector, hostile)
		}
		for selector, text := range view.texts {
			b.await(selector, text)
		}
		if evaluate[bool](b, `'owned' in window || document.images.length > 0`) {
			t.Errorf("%s: text became markup", view.link)
		}
		if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 360 {
			t.Errorf("%s is %d pixels wide", view.link, width)
		}
	}
	if count := evaluate[int](b, `document.querySelectorAll('.timeline time').length`); count != 2 {
		t.Errorf("a warning and two checkpoints make %d lines", count)
	}
	if !evaluate[bool](b, `try { document.createElement('p').innerHTML = '<i>'; false } catch { true }`) {
		t.Error("the policy lets a script parse markup")
	}

	f.writeLog("live-1", "epoch 2")
	b.await(".log", "epoch 2")

	b.click("#stop")
	b.await("dialog h2", "Stop "+hostile+"?")
	if f.stopRequested() {
		t.Error("it stopped without asking")
	}
	b.do(chromedp.Click(chromedp.CSS("dialog .danger")))
	b.await("#stop:disabled", "Stopping…")
	if !f.stopRequested() {
		t.Error("no stop was requested")
	}

	b.click("#lang")
	b.await(".title .badge", "运行中")
	b.await("#stop", "正在停止")
	must(t, f.Close())
	b.await("#trouble", "守护进程没有响应")
}

// BenchmarkPage loads the page of a ledger with 10,000 runs. Nothing is cached between loads.
func BenchmarkPage(t *testing.B) {
	f := serve(t)
	f.addFinished(10_000)
	measure := func(name string, once func(*testing.B) float64) {
		t.Run(name, func(t *testing.B) {
			var times []float64
			for t.Loop() {
				times = append(times, once(t))
			}
			slices.Sort(times)
			t.ReportMetric(times[len(times)/2], "median-ms")
			t.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
	requests := func(*testing.B) float64 {
		began := time.Now()
		f.ask("GET /")
		get[runsView](f, "runs")
		get[spendingView](f, "spending")
		return time.Since(began).Seconds() * 1000
	}
	measure("RequestsAtStart", func(t *testing.B) float64 { // while the spending is first summed
		must(t, f.Close())
		f.listen()
		return requests(t)
	})
	measure("Requests", requests)

	b := openBrowser(t)
	// By the browser's clock, from the start of navigation until the end of the first frame in which shown holds.
	painted := func(from, to, shown string) func(*testing.B) float64 {
		return func(*testing.B) float64 {
			b.do(chromedp.Navigate(from))
			time.Sleep(time.Second / 2) // the browser clears away the last page, and readies a process for the next
			b.do(chromedp.Navigate(to))
			return evaluate[float64](b, `new Promise(done => {
				const check = () => requestAnimationFrame(() => `+shown+` ? setTimeout(() => done(performance.now())) : check());
				check();
			})`)
		}
	}
	const complete = `document.querySelector('.run') && document.querySelectorAll('.tile').length === 4`
	measure("OneLineFromBlank", painted("about:blank", f.Origin, "true")) // the refusal: what the browser costs by itself
	measure("FromBlank", painted("about:blank", f.URL(), complete))
	measure("Again", painted(f.URL()+"&lang=en", f.URL(), complete))
}
