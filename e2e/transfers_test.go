//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// jobDir is the folder of the run "exp" on an instance.
func (u *user) jobDir(instance string) string {
	return filepath.Join(u.Machines.Home(instance), "autodl-tmp/snipe/exp")
}

func TestWhatLinksPointToArrivesInBothDirections(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"over SSH": "", "through the store": " --store cloud"} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			tree{
				"../lib/util.py": "util\n", "../raw/a.csv": "1,2\n", "../set/a.csv": "-> ../raw/a.csv", "lib": "-> ../lib",
				"train.sh": "mkdir out results; cat lib/util.py set/a.csv >out/model.pt; ln -s ../out/model.pt results/best.pth; ln -s . results/self",
			}.Write(t, u.dir)
			u.snipe(0, strings.Fields("--type 4090 --workdir . --data ../set --output results --then release"+store+" -- bash train.sh")...)
			tree{"best.pth": "util\n1,2\n", "self": "-> ."}.Check(t, u.dir+"/results")
			u.wantRentals(1, 1)
		})
	}
}

func TestResultsThatCouldNotAllBeBroughtFailTheRunAndKeepTheMachine(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(msg.StatusFailed, "--type", "4090", "--output", "results", "--then", "release", "--",
		"mkdir results; echo r >results/r; truncate -s 21G huge; ln -s ../huge results/weights").says("weights (with it, the links lead to more than", "not released")
	tree{"r": "r\n"}.Check(t, u.dir+"/results")
	u.wantRentals(1, 0)
}

func TestOnlyWhatTheJobWroteComesHomeAndEditsStay(t *testing.T) {
	t.Parallel()
	for name, fromStore := range map[string]bool{"over SSH": false, "through the store": true} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			script := "echo ready; until [ -e ../go ]; do sleep 0.05; done; echo m >model.pt; echo job >>both; echo new >score; mkdir __pycache__; touch __pycache__/x"
			tree{"train.sh": script, "train.py": "morning", "both": "sent\n", "score": "old\n", "deleted": "d"}.Write(t, u.dir)
			p := u.start(strings.Fields("--type 4090 --name exp --workdir . --output . --store cloud -- bash train.sh")...)
			p.await("ready")
			tree{"train.py": "edited at noon", "both": "edited too\n"}.Write(t, u.dir)
			must(t, os.Remove(u.dir+"/deleted"))
			if fromStore {
				u.closeLaptop(p)
			}
			tree{"../go": ""}.Write(t, u.jobDir(u.rented()))
			if fromStore {
				u.awaitNoBill()
				p = u.start("fetch")
			}
			p.exits(0).says("Replaced (1): score").says("because you have changed them since they were sent (1): both")

			got := testfiles.Read(t, u.dir)
			aside := tree{}
			for name, content := range got {
				if strings.HasPrefix(name, ".snipe-replaced-") {
					aside[filepath.Base(name)] = content
					must(t, os.RemoveAll(filepath.Join(u.dir, name)))
				}
			}
			tree{"train.sh": script, "train.py": "edited at noon", "both": "edited too\n", "score": "new\n", "model.pt": "m\n"}.Check(t, u.dir)
			if len(aside) != 2 || aside["score"] != "old\n" || aside["both"] != "sent\njob\n" {
				t.Errorf("set aside: %v", aside)
			}
		})
	}
}

func TestOldResultsOnTheMachineAreNeitherReplacedNorPassedOffAsTheJobs(t *testing.T) {
	u := sandboxUser(t)
	there := tree{"last.pt": "trained", "results/old": "last month's", "sets": "-> ../sets", "../sets/a": "a"}.Write(t, u.myBox()+"/autodl-tmp/proj")
	tree{"last.pt": "stale", "sets/b": "b"}.Write(t, u.dir)
	u.snipe(msg.StatusFailed, strings.Fields("--instance my-box --workdir . --remote-dir proj --checkpoint *.pt --output results -- true")...).says("no files at that path")
	tree{"last.pt": "trained", "results/old": "last month's", "sets": "-> ../sets"}.Check(t, there)
	tree{"a": "a", "b": "b"}.Check(t, there+"/sets")
	tree{"last.pt": "stale", "sets/b": "b"}.Check(t, u.dir)
}

func TestDataThatCannotFitTheDiskIsRefusedBeforeAnyOrder(t *testing.T) {
	u := sandboxUser(t)
	tree{"set/big": ""}.Write(t, u.dir)
	must(t, os.Truncate(u.dir+"/set/big", 60<<30))
	u.snipe(2, "--type", "4090", "--data", "set", "--", "true").says("60 GiB", "50 GiB", "--disk 80G")
	u.snipe(2, "--instance", "my-box", "--data", "set", "--", "true").says("60 GiB", "50 GiB")
	u.snipe(0, "--type", "4090", "--workdir", ".", "--data", "set", "--disk", "80G", "--dry-run", "--", "true").says("Would rent")
	u.wantRentals(0, 0)
}

func TestCredentialsStayAtHome(t *testing.T) {
	u := sandboxUser(t)
	config, err := os.ReadFile(u.Config)
	must(t, err)
	key := "-----BEGIN OPENSSH PRIVATE KEY-----\n" + strings.Repeat("A", 70)
	sent := tree{".snipeignore": "!.netrc\n!snipe.yaml\n", ".netrc": "wanted", "train.py": "code", "set/a.csv": "1"}
	sent.Write(t, u.dir)
	tree{".env": "KEY=1", "deploy_key": key, ".aws/credentials": "c", "snipe.yaml": string(config), "set/.env": "KEY=2"}.Write(t, u.dir)
	u.snipe(0, strings.Fields("--config snipe.yaml --type 4090 --name exp --workdir . --data set --store cloud -- true")...).says(
		".aws/credentials, .env, deploy_key", "!.aws/credentials", "snipe.yaml")
	sent.Check(t, u.jobDir(u.rented()))

	tree{"train.sh": "export AUTODL_TOKEN=" + sandbox.Token}.Write(t, u.dir)
	u.snipe(2, "--type", "4090", "--workdir", ".", "--", "bash", "train.sh").says("train.sh holds the token")
	u.snipe(2, "--type", "4090", "--env", "T="+sandbox.Token, "--", "true").says("--env holds the token")
	u.wantRentals(1, 0)
}

func TestARunOnANamedMachineSendsOnlyWhatHasChanged(t *testing.T) {
	u := sandboxUser(t)
	tree{"train.py": "one\n", "tuned.py": "ours\n", "old.py": "old", ".env": "KEY=1", "../set/a": "a\n"}.Write(t, u.dir)
	u.snipe(0, strings.Fields("up exp --type 4090 --workdir . --data ../set --store cloud")...).says("Will send", ".env", "Fetched")
	there := tree{"tuned.py": "theirs\n"}.Write(t, u.jobDir(u.rented()))
	tree{"train.py": "two\n", "../set/b": "b\n"}.Write(t, u.dir)
	must(t, os.Remove(u.dir+"/old.py"))
	p := u.snipe(0, "-m", "exp", "--", "cat train.py tuned.py set/*").says("project: 1 file(s)", "too (1): old.py", "there (1): tuned.py", "set: 1 file(s)")
	p.prints("two\ntheirs\na\nb\n")
	if said := p.stderr.String(); strings.Contains(said, "Will send") || strings.Contains(said, ".env") {
		t.Errorf("it is not quiet:\n%s", said)
	}
	tree{"train.py": "two\n", "tuned.py": "theirs\n", "set/a": "a\n", "set/b": "b\n"}.Check(t, there)
}

func TestTheJobsOfAMachineShareOneCopyOfTheirData(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"over SSH": "", "through the store": " --store cloud"} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			tree{"train.py": "code", "../set/a": "a"}.Write(t, u.dir)
			disk := u.myBox() + "/autodl-tmp/snipe/"
			line := "--instance my-box --workdir . --data ../set" + store + " --name "
			u.snipe(0, strings.Fields(line+"first -- true")...)
			if said := u.snipe(0, strings.Fields(line+"second -- true")...).stderr.String(); strings.Contains(said, "Sent ") || strings.Contains(said, "Fetched ") {
				t.Errorf("something has travelled again:\n%s", said)
			}
			tree{"train.py": "code", "set/a": "a"}.Check(t, disk+"second")
			one, _ := os.Stat(disk + "first/set/a")
			other, _ := os.Stat(disk + "second/set/a")
			if !os.SameFile(one, other) {
				t.Error("the data is on the disk twice")
			}
		})
	}
}
