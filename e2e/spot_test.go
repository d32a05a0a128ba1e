//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

const cheapestVast = 101

func vastUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	market := sandbox.VastDemoStock(0)
	market.Timing = sandbox.Timing{}
	u := newUser(t).withSandbox(sandbox.Options{Vast: market})
	u.env = append(u.env, "SNIPE_CONFIG="+u.VastConfig)
	return u
}

func (u *user) vastBills() bool {
	return slices.ContainsFunc(u.Vast.Instances(), sandbox.VastInstance.Billing)
}

// onceJob saves, and then waits to be taken away. Resumed, it ends.
var onceJob = []string{"--type", "4090", "--spot", "--checkpoint", "out", "--store", "cloud", "--every", "200ms", "--",
	`if [ -n "$SNIPE_RESUME_FROM" ]; then echo "attempt $SNIPE_ATTEMPT has $(cat out/state)"; else echo saved >out/state; sleep 300; fi`}

func TestAnOutbidJobMovesAndItsOldMachineIsDestroyed(t *testing.T) {
	u := vastUser(t)
	p := u.start(append([]string{"--max-price", "0.3"}, onceJob...)...)
	p.await("Checkpoint 1 saved")
	u.Vast.Rival(cheapestVast, 900)
	p.exits(0).says("was outbid", "off and released", "Restored checkpoint 1", "a month").prints("attempt 2 has saved\n")
	u.snipe(0, "status").says("succeeded", "a month", "snipe stop --release")
	u.snipe(0, "stop", "--release").says("is deleted")
	if left := u.Vast.Instances(); len(left) > 0 {
		t.Errorf("the account holds %+v", left)
	}
}

func TestAMachineThatWakesWithItsControllerKilledResumesAndStopsItself(t *testing.T) {
	u := vastUser(t)
	p := u.start(onceJob...)
	p.await("Checkpoint 1 saved")
	must(t, p.Process.Kill())
	p.exits(-1)
	home := u.Machines.Home(u.Vast.Instances()[0].ID)
	leases, _ := filepath.Glob(filepath.Join(home, ".snipe/attempts/*/lease"))
	u.Vast.Rival(cheapestVast, 900)
	must(t, os.Remove(leases[0])) // rather than wait for it to run out
	u.snipe(0, "status").says("machine off")

	u.Vast.Rival(cheapestVast, 0)
	if !eventually(func() bool { return len(u.Vast.SelfRequests()) > 0 && !u.vastBills() }) {
		t.Fatalf("the account holds %+v", u.Vast.Instances())
	}
	if texts := strings.Join(u.Chat.Texts(), "\n"); !strings.Contains(texts, "is back on") || !strings.Contains(texts, "Job finished") {
		t.Errorf("the chat got %s", texts)
	}
	u.snipe(0, "status").says("succeeded")
	u.snipe(0, "fetch", "--to", "got").says("Results are in")
	tree{"state": "saved\n"}.Check(t, u.dir+"/got")
	for name, content := range testfiles.Read(t, home+"/.snipe/attempts") {
		if strings.Contains(content, sandbox.Token) || strings.Contains(content, sandbox.ChatSecret) {
			t.Errorf("%s holds a secret", name)
		}
	}
}

func TestKill9AsARequestArrivesNeverRentsTwice(t *testing.T) {
	t.Parallel()
	for _, path := range []string{sandbox.VastPathOrder, sandbox.VastPathKey, sandbox.VastPathDestroy} {
		t.Run(path, func(t *testing.T) {
			u := vastUser(t)
			p := u.command("--type", "4090", "--spot", "--then", "release", "--", "seq 3")
			started := make(chan struct{})
			u.Vast.Stage(path, sandbox.Before(func() {
				<-started
				_ = p.Process.Kill()
			}))
			must(t, p.Start())
			close(started)
			p.exits(-1)
			u.snipe(0, "resume")
			u.snipe(0, "logs").prints("1\n2\n3\n")
			if orders, left := u.Vast.Requests(sandbox.VastPathOrder), u.Vast.Instances(); len(orders) != 1 || len(left) > 0 {
				t.Errorf("%d orders have left %+v", len(orders), left)
			}
		})
	}
}

func TestKill9InTheMiddleOfALossIsMendedByResume(t *testing.T) {
	u := vastUser(t)
	p := u.start(append([]string{"--max-price", "0.3"}, onceJob...)...)
	p.await("Checkpoint 1 saved")
	u.Vast.Stage(sandbox.VastPathDestroy, func(http.ResponseWriter, func(http.ResponseWriter)) { _ = p.Process.Kill() })
	u.Vast.Rival(cheapestVast, 900)
	p.exits(-1)
	u.Vast.Rival(cheapestVast, 0) // so it wakes, and finds in the store that it has been given up
	specs := filepath.Join(u.Machines.Home(u.Vast.Instances()[0].ID), ".snipe/attempts/*/*spec.json")
	gaveUp := func() bool {
		left, _ := filepath.Glob(specs)
		return len(left) == 0
	}
	if !eventually(gaveUp) {
		t.Fatalf("the account holds %+v", u.Vast.Instances())
	}
	u.snipe(0, "resume").prints("attempt 2 has saved\n")
	if u.vastBills() || len(u.Vast.Destroyed()) != 1 {
		t.Errorf("the account holds %+v", u.Vast.Instances())
	}
}

func TestFetchBootsWithoutAGPU(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--type", "4090", "--name", "exp", "--", "mkdir 结果; echo done >结果/a")
	u.Market.SetIdle("", 0)
	u.snipe(2, "fetch").says("snipe fetch exp PATH")
	u.snipe(msg.StatusFailed, "fetch", "exp", "misspelt").says("no files at that path")
	u.snipe(0, "fetch", "exp", "结果").says("Results are in", "is off")
	tree{"a": "done\n"}.Check(t, u.dir+"/结果")
	u.wantNoBill()
}

func TestTheSpotDemoIsOutbidAndGoesOn(t *testing.T) {
	t.Parallel()
	newUser(t).snipe(0, "--demo", "--spot").says("was outbid", "The bid for instance", "Restored checkpoint", "Job finished", "resuming after epoch")
}
