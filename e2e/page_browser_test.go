//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gpu-snipe/snipe/internal/testkit/browser"
)

// The page steers a real daemon here. How it draws is tested in its own package.
func TestThePageStartsAndSteersWork(t *testing.T) {
	u := sandboxUser(t)
	b := browser.Open(t)
	tree{"night/keep": ""}.Write(t, u.dir)
	u.editConfig("keep_awake:", `jobs:
  long: {type: 4090, max_time: 1h, budget: 5, hold: 0, command: "echo 'two  words'; sleep 600"}
  grid: {type: 4090, metric: loss, param: {v: [3, 1, 2]}, command: "echo epoch 1 loss: 9; echo epoch 2 loss: {v}"}
keep_awake:`)
	u.snipe(0, "schedule", "add", "nightly", "--cron", "0 1 1 1 *", "--type", "4090", "--workdir", "night", "--hold", "0", "--", "exit 3")
	u.snipe(0, "up", "dev", "--type", "4090")
	daemon := u.start("daemon", "--listen", "0")
	daemon.pageAddress()
	b.Do(chromedp.EmulateViewport(390, 800), chromedp.Navigate(strings.TrimSpace(u.snipe(0, "daemon", "url").stdout.String())))
	show := func(tab string) { b.Click(`nav [href="#` + tab + `"]`) }
	submit := func(after, text string) {
		t.Helper()
		b.Await("dialog "+after, text)
		b.Click("dialog [type=submit]:enabled")
	}
	fill := func(name, value string) {
		b.Await("dialog [name="+name+"]", "")
		browser.Evaluate[string](b, `document.querySelector('dialog [name=`+name+`]').value = '`+value+`'`)
	}
	start := func(job string) {
		show("runs")
		b.Click("[name=start]")
		fill("name", job)
		submit("select", job)
		submit(".quote", "RTX 4090 on sandbox, at ¥")
		b.Await("h1", job)
	}

	start("long")
	b.Await(".log", "two  words")
	b.Await(".title code", `'two  words'`)
	b.Click("[name=extend]")
	fill("time", "soon")
	submit("input", "")
	fill("time", "2h")
	submit(".bad", "Say how much more")
	submit(".quote", "Give long 2h more")
	b.Await("dialog", "may now go on for")

	start("grid")
	b.Await(".title .badge", "succeeded")
	b.Await(".chart .chips", "v=1v=2v=3")
	b.Await("tbody tr:first-child", "grid.2")
	b.Click("th [name=best]")
	b.Await("tbody tr:first-child", "grid.1")

	show("schedules")
	b.Click("[name=pause]")
	b.Await(".badge", "paused")
	b.Click("[name=runNow]")
	submit(".quote", "exit 3")
	b.Await(".title .badge", "failed (3)")
	b.Click("[name=retry]")
	b.Await("dialog .quote", "exit 3")
	show("schedules")
	b.Await(".badge.bad", "failed (3)")
	must(t, os.Rename(u.dir+"/night", u.dir+"/day"))
	b.Await(".note", "is gone")

	show("machines")
	b.Await(".panel", "dev")
	b.Click(".panel [name=down]")
	submit("h2", "Switch dev off?")
	b.Click("[name=up]")
	submit(".quote", "Start the machine dev")
	b.Await("dialog", "Started as")

	b.Click("#lang")
	b.Await("nav", "机器")
	for tab, shown := range map[string]string{"machines": ".facts", "sweeps": ".run", "schedules": ".note", "spending": ".month", "runs": ".run"} {
		show(tab)
		if b.Await(shown, ""); len(b.Misfits()) > 0 {
			t.Errorf("%s: %q", tab, b.Misfits())
		}
	}
	show("runs")
	b.Click("[name=stopAll]")
	submit("h2", "停止所有运行")
	b.Await("main:not(:has(dialog)) .tile", "计费中的机器0")
	u.wantNoBill()
	must(t, daemon.Process.Signal(os.Interrupt))
	daemon.exits(0)
}
