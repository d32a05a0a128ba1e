package pool

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestAPodStopsItselfAndKeepsItsResultsAndLog(t *testing.T) {
	simulateOn(t, on("runpod"), func(w *world) {
		w.snipe(0, "--type 4090 --name exp --output results --detach -- train 3 5")
		time.Sleep(10 * time.Minute)
		w.wantAccount("shutdown")
		w.wantChat("ssh -p", "a month")
		for name, content := range testfiles.Read(w, w.dir+"/"+w.market.Instances()[0].ID) {
			if strings.Contains(content, sandbox.Token) {
				w.Errorf("the account's key is in the pod's %s", name)
			}
		}

		w.market.SetIdle("", 0)
		time.AfterFunc(20*time.Minute, func() { w.market.SetIdle("", 4) })
		w.fetch(FetchRequest{})
		w.wantResults()
		w.wantAccount("shutdown")
		w.must(Logs(w.Context(), w.env, "exp", false))
		w.wantOutput("1 2 3 CUDA out of memory\n")
		w.must(Release(w.Context(), w.env, "", false))
		time.Sleep(time.Minute)
		w.wantAccount()
	})
}

func TestAPodGoesOnFromItsVolume(t *testing.T) {
	simulateOn(t, on("runpod"), func(w *world) {
		w.afterStart(150*time.Second, func() { w.market.PowerOff(w.market.Instances()[0].ID) })
		w.snipe(msg.StatusFailed, "--type 4090 --checkpoint out -- train 4")
		w.resumeAgain(0)
		w.wantOutput("1 2 3 4 ")
		w.wantAccount("shutdown")
	})
}

func TestNothingIsLeftWhereAPodsStopErasesIt(t *testing.T) {
	m := on("runpod")
	m.autodl.Instances = []sandbox.Instance{{ID: "bare", Host: hostA, GPUs: 1, Status: "shutdown"}}
	simulateOn(t, m, func(w *world) {
		for _, flags := range []string{"--output /workspace/out", "--remote-dir ~/job", "--checkpoint ../out", "--checkpoint out --store bucket"} {
			w.refused(msg.OffVolume, "--type 4090 "+flags+" -- train 1")
		}
		w.refused(msg.NoVolume, "--instance bare -- train 1")
		w.wantAccount("shutdown")
	})
}

func TestRunPodsFalseHintIsHuntedThroughInEveryWording(t *testing.T) {
	m := on("runpod")
	m.autodl.Hosts[0].Full, m.autodl.Hosts[1].Full = true, true
	simulateOn(t, m, func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type 4090 --timeout 5m -- train 1")
		for _, words := range sandbox.RunPodSoldOut {
			w.wantSaid("no capacity: HTTP 400 Bad Request: " + words)
		}
	})
}

func onRunPod(readings sandbox.RunPodReadings) markets {
	m := on("runpod")
	m.fakeMarket = new(readings.FakeMarket())
	return m
}

func TestAPodWhoseKeyMayUseTheStopActionNeedsNoGraphQL(t *testing.T) {
	simulateOn(t, onRunPod(sandbox.RunPodReadings{KeyStopsOnV2: true, NoGraphQL: true}), func(w *world) {
		w.snipe(0, "--type 4090 --output results --store cloud --detach -- train 1")
		time.Sleep(10 * time.Minute)
		w.wantAccount("shutdown")
	})
}

func TestAPodThatCannotStopItselfDeletesItselfOnceItsResultsAreStored(t *testing.T) {
	simulateOn(t, onRunPod(sandbox.RunPodReadings{NoGraphQL: true}), func(w *world) {
		w.snipe(0, "--type 4090 --name exp --output results --store cloud --detach -- train 3")
		time.Sleep(15 * time.Minute)
		w.wantAccount()
		w.wantTold(1, "deletes itself")
		w.wantTold(0, "MAY STILL BE BILLING")
		w.fetch(FetchRequest{})
		w.wantResults()
		w.must(Logs(w.Context(), w.env, "exp", false))
		w.wantOutput("1 2 3 ")
		if outcome := w.latest().Outcome; outcome == nil || outcome.Status != 0 {
			w.Errorf("the run ended as %+v", outcome)
		}
	})
}

func TestAPodThatCannotStopItselfDeletesItselfAtALimit(t *testing.T) {
	simulateOn(t, onRunPod(sandbox.RunPodReadings{NoGraphQL: true}), func(w *world) {
		w.snipe(0, savingJob+"--max-time 10m --detach -- train 600")
		time.Sleep(20 * time.Minute)
		w.wantAccount()
	})
}

func TestAPodThatCannotStopItselfKeepsWhatMayBeAnOnlyCopy(t *testing.T) {
	for name, c := range map[string]struct{ before, line string }{
		"no store":         {line: "--output results --detach -- train 1"},
		"nothing declared": {line: "--detach -- train 1"},
		"a job that fails": {line: "--output results --store cloud --detach -- train 3 5"},
		"an earlier run":   {before: "--type 4090 --name exp -- train 1", line: "--name exp --fresh --output results --store cloud --detach -- train 1"},
	} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, onRunPod(sandbox.RunPodReadings{NoGraphQL: true}), func(w *world) {
				if c.before != "" {
					w.snipe(0, c.before)
				}
				w.snipe(0, "--type 4090 "+c.line)
				time.Sleep(15 * time.Minute)
				w.wantAccount("running")
				w.wantTold(1, "MAY STILL BE BILLING")
			})
		})
	}
}

func TestAPodThatCannotStopItselfKeepsWhatAVisitorMayHaveLeft(t *testing.T) {
	simulateOn(t, onRunPod(sandbox.RunPodReadings{NoGraphQL: true}), func(w *world) {
		w.snipe(0, "--type 4090 --output results --store cloud --detach -- train 30")
		w.machines.Visited.Store(true)
		time.Sleep(time.Minute)
		w.machines.Visited.Store(false)
		time.Sleep(time.Hour)
		w.wantAccount("running")
		w.wantTold(1, "MAY STILL BE BILLING")
	})
}

func TestAPodThatCostsMoreThanItsCatalogueIsDeleted(t *testing.T) {
	m := on("runpod")
	m.autodl.Surcharge = 500
	simulateOn(t, m, func(w *world) {
		w.market.Stage(sandbox.RunPodPathBalance, sandbox.Reply(http.StatusForbidden, `{"title":"Forbidden"}`))
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-price 2 --timeout 10m -- train 1")
		w.wantTerminated(1)
	})
}

func TestAPodWithAnotherHostKeyIsNotTrustedToStopItself(t *testing.T) {
	simulateOn(t, on("runpod"), func(w *world) {
		w.snipe(0, "--type 4090 --detach -- train 9")
		w.machines.Halt(w.market.Instances()[0].ID)
		w.env.Connect = func(context.Context, remote.Target, func(sent, total int64)) (agent.Link, error) {
			return nil, remote.ErrHostKey
		}
		w.resume(msg.StatusFailed)
		w.wantSaid("will NOT stop by itself")
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("shutdown")
	})
}

func TestAPodThatIsDueForDeletionAndTakesNoStopIsDeleted(t *testing.T) {
	m := on("runpod")
	m.autodl.Surcharge = 500
	simulateOn(t, m, func(w *world) {
		stuck := sandbox.Reply(http.StatusConflict, `{"title":"Conflict"}`)
		w.market.Stage(sandbox.RunPodPathList+"/k3x9pod0000001/action", slices.Repeat([]sandbox.Fault{stuck}, 200)...)
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-price 2 --timeout 10m -- train 1")
		w.wantTerminated(1)
	})
}
