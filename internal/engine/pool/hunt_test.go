package pool

import (
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestUntilEndsTheWaitForAnotherTurn(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		server, began := w.withLab("one")["one"], time.Now()
		server.busy.Store(false)
		testfiles.Tree{"one/policy.yaml": "max_run: 150s"}.Write(w, w.dir)
		time.AfterFunc(2*time.Minute, func() { server.busy.Store(true) })
		defer time.AfterFunc(20*time.Minute, func() { server.busy.Store(false) }).Stop()
		w.snipe(msg.StatusGaveUp, "--on lab --timezone UTC --until 00:10 --checkpoint out -- train 600")
		if state := w.latest(); len(state.Attempts) != 1 || time.Since(began) > 11*time.Minute || !msg.UntilPassed.Is(state.Outcome.Reason) {
			w.Errorf("after %v: %+v", time.Since(began), state)
		}
	})
}
