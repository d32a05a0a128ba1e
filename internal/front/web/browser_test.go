package web

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/testkit/browser"
)

func TestThePageOnAPhone(t *testing.T) {
	b, f := browser.Open(t), serve(t)
	f.writeLog("live-1", hostile+strings.Repeat("w", 500))
	f.writeMetrics(1000)
	b.Do(chromedp.EmulateViewport(360, 740), chromedp.Navigate(f.URL()))
	for _, view := range []struct {
		link    string
		hostile []string
		texts   map[string]string
	}{
		{`nav [href="#market"]`, []string{"select"}, map[string]string{".legend": "¥1.88", ".advice p": "snipe watch"}},
		{`nav [href="#lab"]`, []string{".card b", ".card code", ".badge.owned", "p.bad"}, map[string]string{".card.free": "idle"}},
		{`nav [href="#schedules"]`, []string{"h2", ".note"}, map[string]string{".panel": "daemon's computer (UTC+00:00) · hunts for up to 1 hr", ".badge.bad": "cannot start"}},
		{`nav [href="#spending"]`, []string{".model"}, map[string]string{".tile": "Spent today¥1.88", ".month": "January 2027¥1.88", ".model": "autodl"}},
		{`nav [href="#runs"]`, []string{".who", ".what"}, map[string]string{".tile": "Machines billing1", ".run": "running"}},
		{`a.run`, []string{"h1", ".title code", ".timeline", ".log"}, map[string]string{".tile": "¥1.88 per GPU-hour", ".chart h2": "GPU load_percent", ".chart": "step 1000"}},
	} {
		b.Click(view.link)
		for _, selector := range view.hostile {
			b.Await(selector, hostile)
		}
		for selector, text := range view.texts {
			b.Await(selector, text)
		}
		if browser.Evaluate[bool](b, `'owned' in window || document.images.length > 0`) {
			t.Errorf("%s: text became markup", view.link)
		}
		if misfits := b.Misfits(); len(misfits) > 0 {
			t.Errorf("%s: %q", view.link, misfits)
		}
	}
	if count := browser.Evaluate[int](b, `document.querySelectorAll('.timeline time').length`); count != 2 {
		t.Errorf("a warning and two checkpoints make %d lines", count)
	}
	if !browser.Evaluate[bool](b, `try { document.createElement('p').innerHTML = '<i>'; false } catch { true }`) {
		t.Error("the policy lets a script parse markup")
	}

	f.writeLog("live-1", "epoch 2")
	b.Await(".log", "epoch 2")

	b.Click("#stop")
	b.Await("dialog h2", "Stop "+hostile+"?")
	if f.stopRequested() {
		t.Error("it stopped without asking")
	}
	b.Do(chromedp.Click(chromedp.CSS("dialog .danger")))
	b.Await("#stop:disabled", "Stopping…")
	if !f.stopRequested() {
		t.Error("no stop was requested")
	}

	b.Click("#lang")
	b.Await(".title .badge", "运行中")
	b.Await("#stop", "正在停止")
	must(t, f.Close())
	b.Await("#trouble", "守护进程没有响应")
}

func TestEmptyViewsNameANextStep(t *testing.T) {
	b, f := browser.Open(t), serveEmpty(t)
	f.listen()
	b.Do(chromedp.Navigate(f.URL()))
	for view, command := range map[string]string{
		"runs": "snipe --type", "sweeps": "snipe sweep", "machines": "snipe up", "market": "snipe watch", "schedules": "snipe schedule add", "spending": "snipe offers",
	} {
		b.Click(`nav [href="#` + view + `"]`)
		b.Await(".empty code", command)
	}
}

func TestUpdatesDisturbNoReader(t *testing.T) {
	b, f := browser.Open(t), serve(t)
	b.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(f.URL()))
	b.Await(".run", "running")

	// The list changes while a row is focused, its name is selected, and the mouse is down on it.
	at := browser.Evaluate[[]float64](b, `{
		const row = document.querySelector('.run'), box = row.querySelector('.amount').getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`)
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	browser.Evaluate[bool](b, `getSelection().selectAllChildren(document.querySelector('.who b')), true`)
	f.addFinished(1)
	b.Await(".run", "run0")
	if !browser.Evaluate[bool](b, `document.activeElement === document.querySelector('.run') && String(getSelection()).includes('onerror')`) {
		t.Error("the focus or the selection is lost")
	}
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.Await("h1", hostile)

	// The beginning of a long log is cut off anew with each line.
	long := strings.Repeat("a line of the log\n", 10_000)
	f.writeLog("live-1", long+"first")
	b.Await(".log", "first")
	browser.Evaluate[int](b, `document.querySelector('.log').scrollTop = 500`)
	f.writeLog("live-1", long+"first\nsecond")
	b.Await(".catch-up", "Show what is new")
	if !browser.Evaluate[bool](b, `{ const log = document.querySelector('.log'); log.scrollTop === 500 && log.textContent.endsWith('first') }`) {
		t.Error("the log has moved under its reader")
	}
	b.Click(".log + .catch-up")
	b.Await(".log", "second")
}

func TestAHungDaemonIsNoticed(t *testing.T) {
	b, f := browser.Open(t), serveEmpty(t)
	hung := make(chan struct{})
	f.options.Schedules = func() []schedule.Status {
		select {
		case <-hung:
		case <-t.Context().Done():
		}
		return nil
	}
	f.listen()
	b.Do(chromedp.Navigate(f.URL() + "#schedules"))
	b.Await("#trouble", "does not answer")
	close(hung)
	b.Await("body:has(#trouble[hidden]) .empty", "No schedules")
}
