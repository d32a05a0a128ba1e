//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// gatedJob prints its second line once the returned function is called, and then runs on.
func (u *user) gatedJob() (command string, open func()) {
	command = fmt.Sprintf(`echo one; until [ -e '%s/gate' ]; do sleep 0.05; done; echo two; sleep 300`, u.dir)
	return command, func() { tree{"gate": ""}.Write(u, u.dir) }
}

func (u *user) statusJSON() (runs []map[string]any) {
	u.Helper()
	must(u, json.Unmarshal([]byte(u.snipe(0, "status", "--json").stdout.String()), &runs))
	return runs
}

func TestAnUpgradeKeepsTheRecordsAndTheRunningJob(t *testing.T) {
	u := sandboxUser(t)
	old := u.beforeUpgrade()
	old.snipe(0, "--type", "4090", "--name", "first", "--then", "release", "--", "echo earlier")
	old.snipe(3, "--instance", "my-box", "--hold", "0", "--", "exit 3")
	costs, statuses := old.snipe(0, "cost", "--csv").stdout.String(), old.statusJSON()
	job, openGate := u.gatedJob()
	old.snipe(0, "--type", "4090", "--name", "long", "--detach", "--env", "A=b", "--", job)

	if got := u.snipe(0, "cost", "--csv").says("has been upgraded", "/state/ledger-v1.db").stdout.String(); !strings.HasPrefix(got, costs) {
		t.Errorf("the costs are\n%s\nand were\n%s", got, costs)
	}
	got := u.statusJSON()
	for i, status := range statuses {
		for field, value := range status {
			if field != "leftovers" && !reflect.DeepEqual(got[i+1][field], value) {
				t.Errorf("%s is %v, and was %v", field, got[i+1][field], value)
			}
		}
	}
	u.snipe(0, "logs", "first").prints("earlier\n")
	old.snipe(125, "status").says("newer snipe")

	following := u.start("logs", "-f")
	following.await("one\n")
	resumed := u.start("resume")
	openGate()
	resumed.await("two\n")
	u.snipe(0, "stop")
	resumed.exits(130).says("Job stopped")
	following.exits(130).prints("one\ntwo\n")
	u.wantNoBill()
	if orders := u.Market.Requests(sandbox.PathOrder); len(orders) != 2 {
		t.Errorf("%d orders", len(orders))
	}
}

func TestAnUpgradeWaitsForTheOldDaemon(t *testing.T) {
	u := sandboxUser(t)
	old := u.beforeUpgrade()
	job, openGate := u.gatedJob()
	old.snipe(0, "--type", "4090", "--name", "long", "--detach", "--", job)
	daemon := old.daemon()
	daemon.await("Taking up run long")

	named := []string{fmt.Sprintf("The daemon (PID %d) is from before the upgrade", daemon.Process.Pid), "snipe service install"}
	u.snipe(125, "--type", "4090", "--", "true").says(named...)
	u.snipe(125, "daemon", "--listen", "off").says(named...)
	u.snipe(0, "status").says(named...).says("long", "running")
	u.snipe(0, "cost", "--csv").says(",long,")
	following := u.start("logs", "-f")
	following.await("one\n")
	openGate()
	following.await("two\n")
	u.snipe(0, "stop").says("is off")
	u.wantNoBill()
	following.exits(130)
	old.snipe(0, "status").says("long", "stopped")

	daemon.interrupt()
	u.snipe(0, "status").says("has been upgraded", "long", "stopped")
}

func TestAnUpgradeWaitsForAnOldAttachedRun(t *testing.T) {
	u := sandboxUser(t)
	old := u.beforeUpgrade()
	old.snipe(0, "--instance", "my-box", "--name", "alone", "--detach", "--", "sleep 300")
	attached := old.start("--type", "4090", "--name", "watched", "--", "sleep 300")
	attached.await("Job started")

	u.snipe(125, "resume", "alone").says(fmt.Sprintf("Run watched is driven by a snipe (PID %d)", attached.Process.Pid), "snipe stop")
	u.snipe(0, "stop", "alone").says("is off")
	u.snipe(0, "stop", "watched")
	attached.exits(130)
	u.wantNoBill()
	for _, run := range u.statusJSON() {
		if run["state"] != "stopped" {
			t.Errorf("got %v", run)
		}
	}
}

func TestAClusterTicketOfTheFirstReleaseIsNotSubmittedAgain(t *testing.T) {
	u, cluster := jsubUser(t)
	tree{"full": ""}.Write(t, cluster)
	u.beforeUpgrade().snipe(0, "--on", "hpc", "--settle", "0", "--detach", "--", "echo ran").says("submitted job 41")

	u.snipe(0, "status").says("queued")
	resumed := u.start("resume")
	resumed.await("Resuming run")
	must(t, os.Remove(cluster+"/full"))
	resumed.exits(0).prints("ran\n")
	if exists(cluster + "/42") {
		t.Error("a second job was submitted")
	}
}

func TestTheFirstReleasesSchedulesLoginsAndOutboxAreRead(t *testing.T) {
	u := sandboxUser(t)
	old := u.beforeUpgrade()
	u.editConfig("token: "+sandbox.Token+",", "")
	login := old.command("login", "sandbox")
	login.Stdin = strings.NewReader(sandbox.Token)
	must(t, login.Start())
	login.exits(0)

	// The channel's command fails until the upgrade.
	heard, gate := filepath.Join(u.dir, "heard"), filepath.Join(u.dir, "gate")
	u.editConfig("notify:\n", fmt.Sprintf("notify:\n  script: {kind: command, command: [sh, -c, 'test -e %s || exit 75; cat >>%s']}\n", gate, heard))
	old.snipe(0, "--type", "4090", "--name", "untold", "--", "true").says("wait in the outbox")
	old.snipe(0, "schedule", "add", "soon", "--cron", "@every 1s", "--type", "4090", "--env", "WORD=kept", "--", `echo "$WORD" >'`+u.dir+`/fired'`)
	tree{"gate": ""}.Write(t, u.dir)

	daemon := u.daemon()
	holds := func(path, text string) bool {
		content, _ := os.ReadFile(path)
		return strings.Contains(string(content), text)
	}
	if !eventually(func() bool { return holds(u.dir+"/fired", "kept") && holds(heard, "untold") }) {
		t.Errorf("the schedule has not fired, or the messages were not sent:\n%s", &daemon.stderr)
	}
	u.snipe(0, "schedule", "remove", "soon")
	daemon.interrupt()
}
