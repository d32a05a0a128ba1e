package pool

import (
	"slices"
	"testing"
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
