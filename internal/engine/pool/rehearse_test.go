package pool

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

const rehearseMyBox = "--instance my-box --rehearse --hold 0 --setup "

func TestARehearsalComesBeforeTheHuntAndSparesCheckpoints(t *testing.T) {
	simulate(t, withMyBox("shutdown", 0, false), func(w *world) {
		there := myBox + "/autodl-tmp/snipe/n/"
		testfiles.Tree{"code/train.py": "", "code/out/model": "old", there + "out/model": "newer"}.Write(w, w.dir)
		w.snipe(msg.StatusGaveUp, rehearseMyBox+"fine --name n --workdir code --checkpoint out --timeout 1m -- train 1")
		w.wantSaid("at ¥0.10 an hour")
		w.wantSaid("--setup works")
		files := testfiles.Read(w, filepath.Join(w.dir, there))
		if _, sent := files["train.py"]; !sent || files["out/model"] != "newer" || w.market.Instances()[0].Spent > 0.01 {
			w.Errorf("files %q, instances %+v", files, w.market.Instances())
		}
		w.wantAccount("shutdown")
	})
}

func TestATypoCostsNoCard(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		if _, err := Start(w.Context(), w.env, w.job(rehearseMyBox+"127,pipp:,command,not,found -- train 1")); !msg.RehearsalFailed.Is(err) {
			w.Errorf("got %v", err)
		}
		w.wantClonesAndStarts(0, 1)
		w.wantAccount("shutdown")
		w.refused(msg.RehearsalNeedsInstance, "--type 4090 --rehearse --setup fine -- train 1")
	})
}

func TestASetupThatLacksAGPUOrMemoryIsExplained(t *testing.T) {
	for setup, want := range map[string]string{"1,Found,no,NVIDIA,driver": "because there was no GPU", "137,Installing": "out of memory"} {
		t.Run(want, func(t *testing.T) {
			simulate(t, withMyBox("shutdown", 0, false), func(w *world) {
				w.snipe(msg.StatusGaveUp, rehearseMyBox+setup+" --timeout 1m -- train 1")
				w.wantSaid(want)
			})
		})
	}
}

func TestARehearsalLeavesOnWhatWasOn(t *testing.T) {
	simulate(t, withMyBox("running", 0, true), func(w *world) {
		time.AfterFunc(10*time.Minute, func() {
			w.wantAccount("running")
			w.market.SetIdle("", 1)
		})
		w.snipe(0, rehearseMyBox+"fine --allow-restart -- train 1")
		w.wantSaid("--setup works")
		w.wantClonesAndStarts(0, 1)
	})
}

func TestARehearsalThatCannotBootDoesNotHoldTheHuntUp(t *testing.T) {
	options := withMyBox("shutdown", 4, false)
	options.Instances = append(options.Instances, sandbox.Instance{ID: hostA + "-00000002", Host: hostA, GPUs: 1, Status: "running", WithoutGPU: true})
	simulate(t, options, func(w *world) {
		w.snipe(0, rehearseMyBox+"fine -- train 1")
		w.wantSaid("could not show")
	})
}

func TestAnAbandonedRehearsalEndsItsOwnBill(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.crash("started", rehearseMyBox+"fine -- train 1")
		time.Sleep(10 * time.Minute)
		w.must(Stop(w.Context(), w.env, w.latest().ID))
		w.wantClonesAndStarts(0, 1)
		w.wantAccount("shutdown")
	})
}
