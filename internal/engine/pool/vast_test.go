package pool

import (
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAVastInstanceThatReadsExitedWhileItStartsIsWaitedFor(t *testing.T) {
	m := auction(1)
	m.vast.Timing = sandbox.Timing{Boot: 90 * time.Second}
	m.vast.Instances = []sandbox.VastInstance{{ID: "7", Host: cheap, Boots: 1}}
	simulateOn(t, m, func(w *world) {
		w.snipe(0, "--instance 7 -- train 1")
		if changes := w.vast.Requests(sandbox.VastPathState); len(changes) != 2 {
			w.Errorf("want one start and one stop: %v", changes)
		}
	})
}

func TestVastHostsThatWouldLeaveTooSoonOrAreSlowArePassedOver(t *testing.T) {
	m := auction(1)
	m.vast.Hosts[0].Contract, m.vast.Hosts[1].Download = 10*time.Hour, 40
	simulateOn(t, m, func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-retries 1 -- train 1")
		w.wantSaid("contract ends too soon")
		w.wantSaid("network too slow")
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-retries 1 --max-time 12h -- train 1")
		w.snipe(0, "--type 4090 --max-retries 1 --max-time 8h -- train 1")
	})
}

func TestAKeyThatLacksItsSecondFactorIsNotCalledWrong(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.vast.DemandSecondFactor()
		w.refused(msg.NeedsSecondFactor, "--type 4090 -- train 1")
		w.vast.EndSession()
		w.refused(msg.NeedsSecondFactor, "--type 4090 -- train 1")
	})
}
