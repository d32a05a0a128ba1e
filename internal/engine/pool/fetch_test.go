package pool

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func (w *world) fetch(request FetchRequest) {
	w.Helper()
	if status, err := Fetch(w.Context(), w.env, request); status != 0 || err != nil {
		w.Fatalf("fetch: status %d, %v", status, err)
	}
}

func (w *world) wantResults() {
	w.Helper()
	if got := testfiles.Read(w, filepath.Join(w.dir, "results")); got["summary"] != "done" {
		w.Errorf("the results are %q", got)
	}
}

func (w *world) leftovers() []Leftover {
	w.Helper()
	runs, err := w.env.Ledger.Recent(100)
	w.must(err)
	return Leftovers(w.Context(), w.env, runs, func(m *msg.Message) { w.Error(m) })
}

func TestUncollectedResultsAreAnnouncedAndFetchedWithoutAGPU(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --name exp --output results --detach -- train 3 5")
		time.Sleep(10 * time.Minute)
		w.latest()
		wiped := time.Now().Add(15 * 24 * time.Hour).Local().Format(time.DateOnly)
		w.wantChat("ssh -p", "wipes its disk on "+wiped)
		if left := w.leftovers(); len(left) != 1 || left[0].WipedAt.Local().Format(time.DateOnly) != wiped {
			w.Errorf("status flags %+v", left)
		}
		if err := Release(w.Context(), w.env, "", false); !msg.WouldLoseResults.Is(err) {
			w.Errorf("releasing: %v", err)
		}

		w.market.SetIdle("", 0)
		w.fetch(FetchRequest{})
		w.wantResults()
		w.wantAccount("shutdown")
		w.must(Logs(w.Context(), w.env, "exp", false))
		w.wantOutput("1 2 3 CUDA out of memory\n")
		if state, _ := w.env.Ledger.Find("exp"); state.Outcome.Status != 5 || len(w.leftovers()) > 0 {
			w.Errorf("outcome %+v, leftovers %+v", state.Outcome, w.leftovers())
		}
		w.must(Release(w.Context(), w.env, "", false))
		w.wantAccount()
	})
}

func TestFetchPrefersTheStore(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --output results --store cloud --detach -- train 1")
		time.Sleep(10 * time.Minute)
		if w.fetch(FetchRequest{}); w.spent() != 1 {
			w.Errorf("%d orders and power-ons", w.spent())
		}
		w.wantResults()
	})
}

func TestResumeBringsStoredResultsHome(t *testing.T) {
	for name, followed := range map[string]bool{"the end was seen": true, "the store tells of it": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				if w.snipe(0, "--type 4090 --output results --store cloud --detach -- train 1"); followed {
					w.must(Logs(w.Context(), w.env, "", true))
				}
				time.Sleep(10 * time.Minute)
				if w.resume(0); w.spent() != 1 || len(w.leftovers()) > 0 {
					w.Errorf("%d orders and power-ons, leftovers %+v", w.spent(), w.leftovers())
				}
				w.wantResults()
			})
		})
	}
}

func TestFetchBidsAgainForASpotMachine(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --spot -- train 1")
		w.fetch(FetchRequest{Path: "results"})
		w.wantResults()
		w.wantBids(260, floorBid, 260, floorBid)
		w.wantVast(0, "stopped")
	})
}

func TestAFetchThatDiesLeavesNoBill(t *testing.T) {
	for _, after := range []time.Duration{10 * time.Second, 38 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.snipe(0, "--type 4090 -- train 1")
				time.Sleep(time.Minute)
				process := w.newProcess(func() {})
				time.AfterFunc(after, process.kill)
				_, _ = Fetch(process.ctx, process.env, FetchRequest{Path: "results"})
				time.Sleep(35 * time.Minute)
				if only := w.market.Instances()[0]; only.Billing() || !only.WithoutGPU {
					w.Errorf("the account holds %+v", only)
				}
			})
		})
	}
}

func TestStatusFlagsWhatBillsWithNoLiveRun(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.vast.Order(spare, "my own")
		w.snipe(0, "--type 4090 --detach -- train 2")
		if left := w.leftovers(); len(left) > 0 {
			w.Errorf("with the job running: %+v", left)
		}
		time.Sleep(5 * time.Minute)
		w.latest()
		if left := w.leftovers(); len(left) != 1 || !left[0].DiskBills || left[0].On {
			w.Errorf("once it has stopped: %+v", left)
		}
		w.vast.PowerOn(w.vast.Instances()[1].ID)
		time.Sleep(time.Minute)
		if left := w.leftovers(); len(left) != 1 || !left[0].On {
			w.Errorf("once it is on again: %+v", left)
		}
		w.must(Release(w.Context(), w.env, "", false))
		w.wantVast(1, "running")
	})
}

func TestOnlyFetchingTheCheckpointsThemselvesLetsThemBeDeleted(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --checkpoint out --store bucket -- train 1") // a folder on the machine
		w.fetch(FetchRequest{Path: "results/summary"})
		w.wantResults()
		if err := Release(w.Context(), w.env, "", false); !msg.WouldLoseResults.Is(err) {
			w.Errorf("releasing: %v", err)
		}
		w.fetch(FetchRequest{})
		w.must(Release(w.Context(), w.env, "", false))
		w.wantVast(1)
	})
}

func TestADetachedSpotJobWithNoStoreCanBeFetched(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --spot --output results --detach -- train 1")
		time.Sleep(time.Hour)
		if w.latest(); len(w.leftovers()) != 1 {
			w.Errorf("status flags %+v", w.leftovers())
		}
		w.fetch(FetchRequest{})
		w.wantResults()
		w.wantVast(0, "stopped")
	})
}

func TestASpotMachineThatWentOffUnderItsJobStaysOnForAFetch(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.afterStart(150*time.Second, func() { w.machines.Halt(w.vast.Instances()[0].ID) })
		w.snipe(msg.StatusFailed, spotJob+"-- train 6")
		w.fetch(FetchRequest{Path: "out"})
		w.wantVast(0, "stopped")
		if boots := w.vast.Instances()[0].Boots; boots != 2 {
			w.Errorf("it booted %d times", boots)
		}
	})
}

func TestAFailedJobsEmptyFoldersDoNotKeepItsDisk(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --hold 0 --output nothing --detach -- train 1 5")
		time.Sleep(10 * time.Minute)
		if status, _ := Fetch(w.Context(), w.env, FetchRequest{}); status == 0 {
			w.Error("a fetch of nothing succeeded")
		}
		w.must(Release(w.Context(), w.env, "", false))

		// A job that succeeds may have put its results somewhere else.
		w.snipe(msg.StatusFailed, "--type 4090 --output nothing -- train 1")
		_, _ = Fetch(w.Context(), w.env, FetchRequest{})
		if err := Release(w.Context(), w.env, "", false); !msg.WouldLoseResults.Is(err) {
			w.Errorf("releasing: %v", err)
		}
	})
}

func TestAFetchThatBeganBeforeTheJobsEndDoesNotCountAsItsResults(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --name exp --output out --checkpoint out --then keep --detach -- train 3")
		time.Sleep(90 * time.Second)
		slow := *w.env
		slow.Show = func(e event.Event) {
			if notice, ok := e.Body.(*event.Notice); ok && msg.Fetched.Is(notice.Message) {
				time.Sleep(5 * time.Minute)
				w.latest() // as `snipe status` does in another terminal
			}
		}
		_, err := Fetch(w.Context(), &slow, FetchRequest{})
		w.must(err)
		w.resume(0)
		if got := testfiles.Read(w, filepath.Join(w.dir, "out"))["epoch"]; len(got) != 3 {
			w.Errorf("epoch %d has come home", len(got))
		}
		w.must(Stop(w.Context(), w.env, ""))
	})
}
