package pool

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestASubmissionThatWasGivenUpIsNotWaitedForWhenItTurnsUp(t *testing.T) {
	// Whichever of the queries is the first to fail, the connection is back only after the late job has come.
	for answered := 12; answered < 16; answered++ {
		simulateNow(t, markets{}, func(w *world) {
			c := w.withCluster()
			c.losses = slices.Concat([]loss{requestLate}, slices.Repeat([]loss{nothingLost}, answered), slices.Repeat([]loss{requestLost}, 8))
			w.snipe(0, "--on hpc -- train 1")
			w.wantOutput("1 ")
		})
	}
}

func TestAJobThatGetsNoFurtherIsNotQueuedForEver(t *testing.T) {
	for name, line := range map[string]string{
		"it saves nothing":    "--on hpc --time 4m -- train 10",
		"it never gets there": "--on hpc --time 1m --checkpoint out -- train 10",
	} {
		t.Run(name+", attached", func(t *testing.T) {
			simulateNow(t, markets{}, func(w *world) {
				c := w.withCluster()
				w.snipe(msg.StatusGaveUp, line)
				w.wantSaid("3 time limits without a new checkpoint")
				if len(c.jobs) != 3 {
					t.Errorf("%d jobs", len(c.jobs))
				}
			})
		})
		t.Run(name+", detached", func(t *testing.T) {
			simulateNow(t, markets{}, func(w *world) {
				c := w.withCluster()
				w.snipe(0, "--detach "+line)
				time.Sleep(time.Hour)
				if left := c.unfinished(); len(left) > 0 {
					t.Errorf("job %v still requeues itself", left)
				}
				w.resume(msg.StatusGaveUp)
			})
		})
	}
}

func TestAJobThatSavesWithoutAStoreGoesOnThroughManyLimits(t *testing.T) {
	simulateNow(t, markets{}, func(w *world) {
		w.withCluster()
		w.snipe(0, "--on hpc --time 2m --checkpoint out -- train 6")
		w.wantOutput("1 2 3 4 5 6 ")
	})
}

func TestABatchJobThatWasCancelledAndForgottenIsNotBlamedOnTheHomeFolderAlone(t *testing.T) {
	simulateOn(t, markets{}, func(w *world) {
		c := w.withCluster()
		c.pending = time.Hour
		w.crash("waiting", "--on hpc -- train 1")
		c.cancelAll()
		time.Sleep(time.Hour)
		w.resume(msg.StatusFailed)
		w.wantSaid("Either the job was cancelled while it waited")
	})
}
