package pool

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

const (
	cloneMyBox = "--instance my-box --clone-after 10m "
	myClone    = hostB + "-5eed0001"
)

// shutOut is a market where the user's instance is on a full host, beside a free one.
func shutOut(cloning sandbox.Cloning) sandbox.FleetOptions {
	options := withMyBox("shutdown", 0, false)
	options.Hosts = append(options.Hosts, host(hostB))
	options.Hosts[1].Price, options.Hosts[1].Region = 1900, "west-C"
	options.Instances[0].ExtraDisk, options.Cloning = 100<<30, cloning
	return options
}

func (w *world) wantClonesAndStarts(clones, powerOns int) {
	w.Helper()
	if c, p := len(w.market.Requests(sandbox.PathClone)), len(w.market.Requests(sandbox.PathPowerOn)); c != clones || p != powerOns {
		w.Errorf("%d clones and %d power-ons, want %d and %d", c, p, clones, powerOns)
	}
}

func TestALongCopyIsWaitedForAndLaterRunsFollowIt(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{Takes: 150 * time.Minute}), func(w *world) {
		testfiles.Tree{myBox + "/autodl-tmp/data": "mine"}.Write(w, w.dir)
		began := time.Now()
		w.snipe(1, cloneMyBox+"--name n --hold 0 --checkpoint out -- train 1 1")
		if waited := w.seen("acquired")[0].Time.Sub(began); waited < 160*time.Minute || waited > 165*time.Minute {
			w.Errorf("the clone was used after %v", waited)
		}
		if testfiles.Read(w, filepath.Join(w.dir, myClone, "autodl-tmp"))["data"] != "mine" || w.market.Instances()[1].ExtraDisk != 100<<30 {
			w.Errorf("the clone lacks the disk: %+v", w.market.Instances())
		}
		w.wantSaid("¥1.90 per GPU-hour while on, and the original ¥1.88. The disk of each costs about ¥0.60 a day")
		w.wantChat("GPU", "From now on use --instance "+myClone, "status 1")
		if err := Release(w.Context(), w.env, "n", false); !msg.CloneHasData.Is(err) {
			w.Errorf("release: %v", err)
		}

		w.market.SetIdle(hostA, 4)
		w.snipe(1, cloneMyBox+"--name n --hold 0 --checkpoint out -- train 1 1")
		w.wantSaid("Using " + myClone + " in place of " + myBox)
		if w.wantClonesAndStarts(1, 1); w.machines.Guarded(myBox) {
			w.Error("the original was used")
		}
		w.snipe(0, "--instance my-box -- train 1")
		w.wantSaid("may have newer work")
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestCheckpointsOnTheDiskAreCarriedOnWhereverTheyAre(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{StaysOff: true, Takes: 5 * time.Minute}), func(w *world) {
		const failing = " --hold 0 --checkpoint out -- train 1 1"
		workedOn := func(want string) {
			t.Helper()
			if got := w.latest().Pool.Lease().Instance; got != want {
				t.Errorf("the job ran on %s, want %s", got, want)
			}
		}
		w.market.SetIdle(hostA, 1)
		w.snipe(1, cloneMyBox+"--name n"+failing)
		w.market.SetIdle(hostA, 0)
		w.snipe(msg.StatusGaveUp, cloneMyBox+"--name n --timeout 13m"+failing) // it leaves a clone that has not worked
		w.wantSaid("From now on use --instance " + myClone)
		w.snipe(1, cloneMyBox+"--name n"+failing)
		workedOn(myClone)

		w.market.SetIdle(hostA, 1)
		w.snipe(1, "--instance my-box --name later --fresh"+failing)
		w.refused(msg.CheckpointsElsewhere, "--instance "+myClone+" --name n --from later"+failing)
		w.crash("poll", "--instance my-box --name n --from later"+failing)
		w.resume(1)
		workedOn(myBox)
	})
}

func TestItsOwnHostStillWinsWhileACloneIsSought(t *testing.T) {
	for name, flags := range map[string]string{"too dear": "--max-price 1.89", "by id": "--avoid " + hostB, "by alias": "--avoid 002机"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shutOut(sandbox.Cloning{}), func(w *world) {
				time.AfterFunc(20*time.Minute, func() { w.market.SetIdle(hostA, 1) })
				w.snipe(0, cloneMyBox+flags+" -- train 1")
				w.wantClonesAndStarts(0, 1)
			})
		})
	}
}

func TestACloneThatIsNotWholeIsKeptAndNeverUsed(t *testing.T) {
	for name, cloning := range map[string]sandbox.Cloning{"failed": {Fails: true}, "unproven": {Silent: true}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shutOut(cloning), func(w *world) {
				time.AfterFunc(40*time.Minute, func() { w.market.SetIdle(hostA, 1) })
				w.snipe(0, cloneMyBox+"-- train 1")
				w.wantSaid(myBox + " is still the one to use")
				w.refused(msg.HalfCopied, "--instance "+myClone+" -- train 1")
				if w.wantClonesAndStarts(1, 1); w.machines.Guarded(myClone) {
					w.Error("the clone was used")
				}
				w.wantAccount("shutdown", "shutdown")
				w.must(Release(w.Context(), w.env, "", true))
				w.wantAccount("shutdown")
			})
		})
	}
}

func TestACloneThatStaysOffIsStarted(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{StaysOff: true, Takes: 5 * time.Minute}), func(w *world) {
		w.snipe(0, cloneMyBox+"-- train 1")
		w.wantClonesAndStarts(1, 1)
		w.wantSaid("From now on use")
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestALostCloneOrderIsTracedByAnotherProcess(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{Takes: time.Hour}), func(w *world) {
		w.market.Stage(sandbox.PathClone, sandbox.LoseReply)
		w.crash("warning", cloneMyBox+"-- train 1")
		w.resume(0)
		w.wantClonesAndStarts(1, 0)
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestALimitEndsACopy(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{Takes: 3 * time.Hour}), func(w *world) {
		w.snipe(msg.StatusGaveUp, cloneMyBox+"--budget 0.5 -- train 1")
		if w.wantAccount("shutdown", "shutdown"); w.market.Instances()[1].Spent > 0.5 {
			w.Errorf("spent: %+v", w.market.Instances())
		}
	})
}

func TestRefusedClonesDoNotEndTheWait(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{}), func(w *world) {
		w.market.Stage(sandbox.PathClone, slices.Repeat([]sandbox.Fault{sandbox.Reply(200, `{"code":"BadRequest","msg":"?"}`)}, 9)...)
		time.AfterFunc(40*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(0, cloneMyBox+"-- train 1")
		w.wantClonesAndStarts(maxCloneFailures, 1)
	})
}

func TestADiskOfUnknownSizeIsNotCloned(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{HidesSize: true}), func(w *world) { w.refused(msg.CannotClone, cloneMyBox) })
}

func TestAvoidLeavesHostsOutOnAnyMarket(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, fmt.Sprint("--type 4090 --timeout 5m --avoid ", cheap, " -- train 1"))
		if got := w.vast.Instances(); len(got) != 1 || got[0].Host != spare {
			w.Errorf("rented: %+v", got)
		}
	})
}

const (
	originalHost = "cccccccccc"
	original     = originalHost + "-0f1e2d3c"
)
