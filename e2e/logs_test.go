//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// closeLaptop kills a snipe whose job runs on the first rental, and spares the test the wait for its lease to run out.
func (u *user) closeLaptop(p *process) {
	u.Helper()
	must(u, p.Process.Kill())
	p.exits(-1)
	leases, _ := filepath.Glob(filepath.Join(u.Machines.Home(u.rented()), ".snipe/attempts/*/lease"))
	must(u, os.Remove(leases[0]))
}

func (u *user) awaitNoBill() {
	u.Helper()
	if !eventually(func() bool { return !u.billing() }) {
		u.Fatalf("the account holds %+v", u.Market.Instances())
	}
}

// runUnwatched has the job write its first epoch with snipe attached, and the rest with the laptop closed.
func (u *user) runUnwatched(args ...string) {
	u.Helper()
	tree{"train.sh": `echo epoch 1; until [ -e ../go ]; do sleep 0.05; done; echo epoch 2 >/dev/stderr; echo epoch 3
		mkdir -p out/step-3 results/plots; echo w >out/step-3/w; ln -s step-3 out/last; echo p >results/plots/loss; echo 0.9 >results/acc`}.Write(u, u.dir)
	p := u.start(args...)
	p.await("epoch 1")
	u.closeLaptop(p)
	tree{"../go": ""}.Write(u, u.jobDir(u.rented()))
	u.awaitNoBill()
}

func TestTheStoreHasTheLogAndEveryPathOfAJobThatEndedUnwatched(t *testing.T) {
	u := sandboxUser(t)
	u.runUnwatched(mainJob...)
	logs := u.snipe(0, "logs")
	if logs.prints("epoch 1\nepoch 2\nepoch 3\n"); strings.Contains(logs.stderr.String(), "incomplete") {
		t.Errorf("logs said %s", &logs.stderr)
	}
	for path, want := range map[string]tree{
		"results/plots": {"loss": "p\n"}, "./results/acc": {"acc": "0.9\n"}, "out/step-3/": {"w": "w\n"}, "out/last": {"w": "w\n"},
		u.jobDir(u.rented()) + "/results": {"acc": "0.9\n", "plots/loss": "p\n"},
	} {
		to := t.TempDir()
		u.snipe(0, "fetch", "exp", path, "--to", to)
		want.Check(t, to)
	}
	if boots := u.Market.Requests(sandbox.PathPowerOn); len(boots) > 0 {
		t.Errorf("the machine was started %d times", len(boots))
	}
}

func TestALogThatLacksItsEndSaysSoUntilAFetchCompletesIt(t *testing.T) {
	u := sandboxUser(t)
	u.runUnwatched(strings.Fields("--type 4090 --name exp --workdir . --output results -- bash train.sh")...)
	u.snipe(0, "logs").says("This log is incomplete", "snipe fetch").prints("epoch 1\n")
	u.snipe(0, "fetch")

	// The fetch was a run of its own, and has not become the latest.
	logs := u.snipe(0, "logs")
	if logs.prints("epoch 1\nepoch 2\nepoch 3\n"); logs.stderr.String() != "" {
		t.Errorf("logs said %s", &logs.stderr)
	}
	u.snipe(0, "stop").says("exp")
}

func TestResultsThatAreOneFileOrLieAmongTheCheckpointsComeFromTheStore(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]tree{
		"--output results/acc":                        {"results/acc": "0.9\n"},
		"--output results --checkpoint results/plots": {"results/acc": "0.9\n", "results/plots/loss": "p\n"},
		"--output out --checkpoint out":               {"out/step-3/w": "w\n", "out/last": "-> step-3"},
	} {
		t.Run(flags, func(t *testing.T) {
			u := sandboxUser(t)
			tree{"train.sh": "mkdir -p out/step-3 results/plots; echo w >out/step-3/w; ln -s step-3 out/last; echo p >results/plots/loss; echo 0.9 >results/acc"}.Write(t, u.dir)
			u.snipe(0, strings.Fields("--type 4090 --workdir . --store cloud --then release "+flags+" -- bash train.sh")...)
			u.wantRentals(1, 1)
			must(t, os.RemoveAll(u.dir))
			must(t, os.Mkdir(u.dir, 0o700))
			u.snipe(0, "fetch")
			want.Check(t, u.dir)
		})
	}
}

func TestADetachedLabRunEndsOnceItIsFetched(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.labServers(newOpenSSH(t, standInNVML(t)), 1, "")
	u.configure("lab: {provider: host, hosts: [gpu0]}")
	runToItsEnd := func(command string) {
		u.snipe(0, "--on", "lab", "--settle", "0", "--name", "exp", "--fresh", "--workdir", ".", "--output", "results", "--detach", "--", command)
		if !eventually(func() bool { return strings.Contains(u.snipe(0, "status").stdout.String(), "snipe fetch") }) {
			t.Fatal("status never says how to get the results")
		}
	}
	runToItsEnd("exit 3")
	u.snipe(msg.StatusFailed, "fetch").says("no files at that path")
	runToItsEnd("true")
	u.snipe(msg.StatusFailed, "fetch").says("no files at that path")
	runToItsEnd("mkdir -p results; date +%N >results/r")
	u.snipe(0, "fetch").says("Results are in")
	u.snipe(0, "status", "exp").says("succeeded")
}

func TestSSHWithJSONPrintsOnlyTheCommandsOutput(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--type", "4090", "--name", "exp", "--then", "keep", "--", "true")
	u.snipe(0, "--json", "ssh", "exp", "--", "echo", "mine").prints("mine\n")
	u.snipe(0, "stop")
	u.snipe(2, "--json", "ssh", "nonesuch", "--", "echo", "mine").prints("")
}
