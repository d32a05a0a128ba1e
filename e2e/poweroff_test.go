//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// mainJob is the command line that most people have.
var mainJob = strings.Fields("--type 4090 --name exp --workdir . --checkpoint out --output results --store cloud -- bash train.sh")

// shutdown stands in for a market's program of that name. Tests call it by its path, so never this computer's own.
const shutdown = "#!/bin/sh\n" + sandbox.ShutdownCommand + "\nsleep 60\n"

// wantRentals checks how many instances the run has made, and how many of those have been deleted.
func (u *user) wantRentals(made, deleted int) {
	u.Helper()
	gone := len(u.Market.Released())
	if left := len(u.Market.Instances()) - 1; left+gone != made || gone != deleted { // one is the account's own
		u.Errorf("%d instances were made and %d deleted, want %d and %d", left+gone, gone, made, deleted)
	}
}

func (u *user) wantChat(phrase string) {
	u.Helper()
	if texts := strings.Join(u.Chat.Texts(), "\n"); !strings.Contains(texts, phrase) {
		u.Errorf("the chat was not told %q:\n%s", phrase, texts)
	}
}

// rented returns the id of the first instance that snipe has made and not deleted.
func (u *user) rented() string { return u.Market.Instances()[1].ID }

func TestShutdownInTheSandboxIsNotThisComputers(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--", `cat "$(command -v shutdown)"`).says(sandbox.ShutdownCommand)
}

func TestAJobThatEndsInShutdownRunsOnceAndLosesNothing(t *testing.T) {
	u := sandboxUser(t)
	tree{"shutdown": shutdown, "train.sh": "mkdir -p results; echo final >out/model; echo 0.93 >results/acc; echo trained; ./shutdown\n"}.Write(t, u.dir)
	u.snipe(msg.StatusFailed, append([]string{"--then", "release"}, mainJob...)...).says(
		"Take it out", "the job's own `./shutdown`", "snipe fetch", "snipe resume --again")
	u.wantChat("the job's own `./shutdown`")
	u.wantRentals(1, 0)
	u.snipe(msg.StatusFailed, "resume").says("snipe resume --again")
	u.snipe(2, "stop", "--release").says("may hold the only copy")

	u.snipe(0, "fetch")
	tree{"acc": "0.93\n"}.Check(t, u.dir+"/results")
	tree{"model": "final\n"}.Check(t, u.dir+"/out")
	u.snipe(0, "logs").prints("trained\n")
	u.wantRentals(1, 0)
	u.snipe(0, "stop", "--release").says("is deleted")
	u.wantNoBill()
}

func TestAPowerOffDuringTheLastSaveIsNeitherALossNorASuccess(t *testing.T) {
	u := vastUser(t)
	tree{"train.sh": "mkdir results; head -c 3000000 /dev/urandom >out/model; echo 0.93 >results/acc"}.Write(t, u.dir)
	p := u.start(append([]string{"--spot", "--bandwidth", "100K"}, mainJob...)...)
	p.await("saving what it left")
	u.Vast.Rival(cheapestVast, 900)
	p.exits(msg.StatusFailed).says("went off before the job's last checkpoint", "snipe fetch")
	u.wantChat("went off before the job's last checkpoint")
	if orders := len(u.Vast.Requests(sandbox.VastPathOrder)); orders != 1 || len(u.Vast.Destroyed()) > 0 {
		t.Errorf("%d orders, and %d instances destroyed", orders, len(u.Vast.Destroyed()))
	}
}

// twoParts writes a result and a checkpoint and waits. Resumed, it adds to the results and ends.
const twoParts = `mkdir -p results
if [ -z "$SNIPE_RESUME_FROM" ]; then echo "epoch 1" >results/log.csv; echo a >results/sample-1; echo 1 >out/state; sleep 300; fi
echo "epoch 2 $GREETING" >>results/log.csv`

func TestSwitchingOffOrDeletingOnTheWebsiteEndsTheRunUntilTheUserSaysOtherwise(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		act     func(*sandbox.AutoDL, string)
		said    string
		deleted int
	}{
		"off":     {(*sandbox.AutoDL).PowerOff, "on the market's website", 0},
		"deleted": {(*sandbox.AutoDL).Delete, "was deleted before its job", 1},
	} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			tree{"train.sh": twoParts}.Write(t, u.dir)
			p := u.start(append([]string{"--every", "200ms", "--env", "GREETING=hello"}, mainJob...)...)
			p.await("Checkpoint 1 saved")
			c.act(u.Market, u.rented())
			p.exits(msg.StatusFailed).says(c.said, "snipe resume --again")
			u.wantChat(c.said)
			u.wantRentals(1, c.deleted)

			u.snipe(0, "resume", "--again").says("Restored checkpoint", "Job finished")
			tree{"log.csv": "epoch 1\nepoch 2 hello\n", "sample-1": "a\n"}.Check(t, u.dir+"/results")
			u.wantRentals(2, c.deleted)
			u.snipe(2, "resume", "--again").says("no such run")
		})
	}
}

func TestAJobThatIsMovedKeepsItsEarlierResults(t *testing.T) {
	u := sandboxUser(t)
	tree{"train.sh": twoParts}.Write(t, u.dir)
	p := u.start(append([]string{"--every", "200ms"}, mainJob...)...)
	p.await("Checkpoint 1 saved")
	u.Market.Fail(u.rented())
	p.exits(0).says("Hunting for another", "off and released", "Restored the job's earlier results")
	tree{"log.csv": "epoch 1\nepoch 2 \n", "sample-1": "a\n"}.Check(t, u.dir+"/results")
	u.wantRentals(2, 1)
}

func TestALostMachineIsKeptIfItsResultsAreNotAllInTheStore(t *testing.T) {
	u := sandboxUser(t)
	tree{"train.sh": `mkdir -p results; [ -n "$SNIPE_RESUME_FROM" ] || ln -s .. results/loop; ` + twoParts}.Write(t, u.dir)
	p := u.start(append([]string{"--every", "200ms"}, mainJob...)...)
	p.await("Checkpoint 1 saved")
	u.Market.Fail(u.rented())
	p.exits(0).says("is off and kept")
	u.wantRentals(2, 0)
	u.snipe(2, "stop", "--release").says("is deleted", "may have files in results")
	u.wantRentals(2, 1)
}

func TestSavesWithNothingNewDoNotResetTheCapOnLosses(t *testing.T) {
	u := sandboxUser(t)
	p := u.start("--type", "4090", "--checkpoint", "out", "--store", "cloud", "--every", "200ms", "--", "echo same >out/state; sleep 300")
	// The first machine makes progress, and the next three only write the same bytes again.
	for n := 1; n <= 4; n++ {
		if !eventually(func() bool { return strings.Count(p.stderr.String(), " saved: ") >= n }) {
			t.Fatalf("machine %d saved nothing:\n%s", n, &p.stderr)
		}
		u.Market.Fail(u.rented())
	}
	p.exits(msg.StatusFailed).says("Giving up: 3 machines")
	u.wantRentals(4, 4)
}

func TestAnOutbidMachineThatIsKeptHasNoUsableSecret(t *testing.T) {
	u := vastUser(t)
	const secret = "hf_a-secret-of-the-job"
	p := u.start("--type", "4090", "--spot", "--max-price", "0.3", "--store", "cloud", "--env", "HF_TOKEN="+secret, "--", `[ $SNIPE_ATTEMPT = 2 ] || { echo working; sleep 300; }`)
	p.await("working")
	hasKey := func() bool { return strings.Contains(strings.Join(u.Bucket.Keys(), " "), ".key") }
	if !eventually(hasKey) {
		t.Fatal("the agent could not have woken alone")
	}
	first := u.Vast.Instances()[0].ID
	u.Vast.Rival(cheapestVast, 900)
	p.exits(0).says("is off and kept")

	for name, content := range testfiles.Read(t, u.Machines.Home(first)) {
		for _, secret := range []string{secret, "sandbox-store-key", sandbox.ChatSecret, "hook/sandbox"} {
			if filepath.Dir(name) != ".snipe/bin" && strings.Contains(content, secret) {
				t.Errorf("%s holds %s", name, secret)
			}
		}
	}
	if hasKey() {
		t.Errorf("the store still has a key: %v", u.Bucket.Keys())
	}
}

func TestAMachineOnWhichTheJobNeverBeganDoesNotVouchForAnEarlierDisk(t *testing.T) {
	u := sandboxUser(t)
	p := u.start("--type", "4090", "--name", "exp", "--output", "results", "--setup", `[ $SNIPE_ATTEMPT = 1 ]`, "--", "mkdir results; echo r >results/r; echo working; sleep 300")
	p.await("working")
	u.Market.Fail(u.rented())
	p.exits(1)
	u.snipe(0, "fetch", "exp", "results/r") // the second machine is still held for another try
	tree{"r": "r\n"}.Check(t, u.dir+"/results")
	u.snipe(2, "stop", "--release").says("only copy of results")
	u.snipe(0, "fetch")
	u.snipe(0, "stop", "--release")
	u.wantRentals(2, 2)
}
