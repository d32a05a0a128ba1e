//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

// daemon starts one whose page is on any free port.
func (u *user) daemon() *process {
	u.Helper()
	p := u.start("daemon", "--listen", "127.0.0.1:0")
	p.await("The daemon is running")
	return p
}

func (p *process) interrupt() {
	p.t.Helper()
	must(p.t, p.Process.Signal(os.Interrupt))
	p.exits(0)
}

func TestSchedulesAreCheckedListedAndRemoved(t *testing.T) {
	u := sandboxUser(t)
	add := func(want int, args ...string) *process {
		return u.snipe(want, append([]string{"schedule", "add", "夜里", "--type", "4090"}, args...)...)
	}
	add(2).says("needs --cron")
	add(2, "--cron", "0", "1", "*").says("the cron line in quotes")
	add(2, "--cron", "0 25 * * *").says("above maximum")
	add(2, "--cron", "0 1 * * *", "--timezone", "Beijing").says("Asia/Shanghai")
	add(2, "--cron", "0 1 * * *", "--until", "8pm").says("08:00")
	add(2, "--cron", "0 1 * * *", "--region", "nowhere").says("--region")
	u.snipe(0, "schedule", "list", "--json").prints("[]\n")

	add(0, "--cron", "0 1 * * *", "--timezone", "Asia/Shanghai", "--until", "5:00", "--", "true").
		says("no --checkpoint", "No daemon is running", "awake", "01:00 +08:00 to", "04:45 +08:00")
	add(2, "--cron", "0 2 * * *").says("already")
	u.editConfig("accounts:", "schedules: {noon: {cron: 0 12 * * *, job: {type: 4090}}}\naccounts:")
	var listed []struct {
		Name, Source string
		Next         []time.Time
	}
	must(t, json.Unmarshal([]byte(u.snipe(0, "schedule", "list", "--json").stdout.String()), &listed))
	if len(listed) != 2 || listed[0].Source != "config" || len(listed[1].Next) != 3 || listed[1].Next[2].UTC().Hour() != 17 {
		t.Errorf("got %+v", listed)
	}
	u.snipe(2, "schedule", "remove", "noon").says("Take it out")
	u.snipe(2, "schedule", "remove", "../ledger").says("no schedule")
	u.snipe(0, "schedule", "remove", "夜里")
	if table := u.snipe(0, "schedule", "list").says("noon", "0 12 * * *", "6h", "waiting").stdout.String(); strings.Contains(table, "夜里") {
		t.Error(table)
	}
	if len(u.Market.Instances()) != 1 {
		t.Errorf("the checks rented %+v", u.Market.Instances())
	}
}

func TestAKilledDaemonsJobIsFinishedByTheNext(t *testing.T) {
	u := sandboxUser(t)
	gate := u.dir + "/gate"
	first := u.daemon()
	u.snipe(2, "daemon", "--listen", "127.0.0.1:0").says("already at work")
	u.snipe(0, "schedule", "add", "soon", "--cron", "@every 1s", "--type", "4090", "--env", "GATE="+gate, "--output", "out", "--",
		`until [ -e "$GATE" ]; do sleep 0.1; done; mkdir out; echo done >out/result`).says("The daemon is running")
	first.await("Job started")
	must(t, first.Process.Kill())
	first.exits(-1)

	u.snipe(0, "schedule", "remove", "soon").says("goes on")
	second := u.daemon()
	tree{"gate": ""}.Write(t, u.dir)
	second.await(" is off")
	second.interrupt()
	if result, err := os.ReadFile(u.dir + "/out/result"); string(result) != "done\n" || len(u.Market.Instances()) != 2 {
		t.Errorf("got %q, %v, with %+v", result, err, u.Market.Instances())
	}
	u.wantNoBill()
}

func TestTheDaemonDoesNotRunAKilledCommandInItsOwnEnvironment(t *testing.T) {
	u, c := labUser(t, 20000)
	waiter := u.start(local("--", "touch ran")...)
	waiter.await("0 of 1 card(s) idle")
	must(t, waiter.Process.Kill())
	waiter.exits(-1)
	c.set(0)

	d := u.daemon()
	d.await("lacks that shell's environment")
	u.snipe(0, append([]string{"schedule", "add", "here", "--cron", "@every 1s"}, local("--", "true")...)...)
	d.await("Job finished")
	u.snipe(0, "schedule", "remove", "here")
	d.interrupt()
	if _, err := os.Stat(u.dir + "/ran"); err == nil {
		t.Error("the killed command was run")
	}
}
