//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// firstRelease is the commit of the program that people have installed.
const firstRelease = "3277258"

var buildFirstRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(binary), "first-release")
	const script = `set -e; mkdir "$0"; git -C .. archive -o "$0/source.tar" "$1"; cd "$0"; tar -xf source.tar; go build -buildvcs=false -ldflags='-s -w' -o snipe ./cmd/snipe`
	output, err := exec.CommandContext(context.Background(), "sh", "-c", script, dir, firstRelease).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("the first release cannot be built: %w: %s", err, output)
	}
	return filepath.Join(dir, "snipe"), nil
})

// beforeUpgrade returns the same user with the first release.
func (u *user) beforeUpgrade() *user {
	u.Helper()
	if exec.CommandContext(u.Context(), "git", "cat-file", "-e", firstRelease).Run() != nil {
		u.Skip("this copy of the source has no history")
	}
	program, err := buildFirstRelease()
	must(u, err)
	earlier := *u
	earlier.program = []string{program}
	return &earlier
}

func TestAJobOfTheFirstReleaseIsFollowedResumedAndStopped(t *testing.T) {
	const job = `echo one; until [ -e next ]; do sleep 0.05; done; echo two; sleep 300`
	u := sandboxUser(t)
	u.beforeUpgrade().snipe(0, "--instance", "my-box", "--detach", "--", job)
	if !eventually(func() bool { return u.snipe(0, "logs").stdout.String() == "one\n" }) {
		t.Error("there is no log")
	}
	u.snipe(0, "status").says("running")
	resumed := u.start("resume")
	tree{"next": ""}.Write(t, u.myBox()+"/autodl-tmp")
	resumed.await("two\n")
	u.snipe(0, "stop")
	resumed.exits(130).says("Job stopped")
	u.wantNoBill()
}

func TestASpotJobOfTheFirstReleaseGoesOnAfterAWake(t *testing.T) {
	u := vastUser(t)
	p := u.beforeUpgrade().start("--type", "4090", "--spot", "--checkpoint", "out", "--store", "cloud", "--every", "200ms", "--",
		`if [ -n "$SNIPE_RESUME_FROM" ]; then echo "attempt $SNIPE_ATTEMPT has $(cat out/state)"; else echo saved >out/state; sleep 300; fi`)
	p.await("Checkpoint 1 saved")
	must(t, p.Process.Kill())
	p.exits(-1)

	// The market's start script finds no boot script this time, so the controller has to wake the agent.
	script := filepath.Join(u.Machines.Home(u.Vast.Instances()[0].ID), ".snipe/on-boot")
	u.Vast.Rival(cheapestVast, 900)
	must(t, os.Rename(script, script+".late"))
	must(t, os.WriteFile(script, []byte(`touch "$0.skipped"`), 0o600))
	u.Vast.Rival(cheapestVast, 0)
	if !eventually(func() bool { return exists(script + ".skipped") }) {
		t.Fatal("the machine did not wake")
	}
	must(t, os.Rename(script+".late", script))

	u.snipe(0, "resume").prints("attempt 1 has saved\n")
	if u.vastBills() {
		t.Errorf("the account holds %+v", u.Vast.Instances())
	}
}

func TestAnAgentOfTheFirstReleaseDoesNotStopItsMachineUnderANewJob(t *testing.T) {
	u := sandboxUser(t)
	u.beforeUpgrade().snipe(0, "--instance", "my-box", "--hold", "10s")
	u.snipe(0, "--instance", "my-box", "--", "sleep 15; echo whole").prints("whole\n")
	u.wantNoBill()
}

// onOtherComputer returns the same user, with the same account and a ledger that knows nothing.
func (u *user) onOtherComputer() *user {
	u.Helper()
	state := u.TempDir()
	must(u, os.Symlink(agentCache, state+"/agents"))
	other := *u
	other.env = append(slices.Clone(u.env), "SNIPE_HOME="+state)
	return &other
}

func TestAnotherComputersJobTakesOverTheHoldOfTheFirstRelease(t *testing.T) {
	u := sandboxUser(t)
	u.beforeUpgrade().snipe(0, "--instance", "my-box", "--hold", "1h")
	u.onOtherComputer().snipe(0, "--instance", "my-box", "--hold", "2s", "--", "true")
	u.awaitNoBill()
}

func TestAJobOfTheFirstReleaseThatNoLongerStopsItsMachineIsNamed(t *testing.T) {
	u := sandboxUser(t)
	u.beforeUpgrade().snipe(0, "--instance", "my-box", "--detach", "--", "sleep 300")
	u.onOtherComputer().snipe(0, "--instance", "my-box", "--", "true").says("no longer stops the machine")
	u.wantChat("no longer stops the machine")
	u.snipe(0, "stop")
	u.wantNoBill()
}
