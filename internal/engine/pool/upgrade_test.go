package pool

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/released"
)

// upgradeFrom runs a story in the world that the first release has left. open is given the state folder.
func upgradeFrom(t *testing.T, s released.Snapshot, open func(home string) (*ledger.Ledger, error), story func(*world, sandbox.Parts)) {
	t.Helper()
	simulate(t, hosts(), func(w *world) {
		parts := s.Markets.Open(w.machines, s.Now)
		parts.Chat, parts.Bucket = w.chat, w.bucket
		transport := sandbox.Transport{Handler: parts.Handler(), Latency: 300 * time.Millisecond}
		w.market, w.vast = parts.AutoDL, parts.Vast
		w.env.Transport, w.env.StoreTransport, w.machines.Transport = transport, transport, transport
		for _, server := range w.withLab(s.Servers...) {
			server.busy.Store(false)
		}
		w.must(w.env.Ledger.Close())
		book, err := open(s.Restore(w.T, w.dir))
		w.must(err)
		defer book.Close()
		w.env.Ledger, w.env.KeepAwake = book, func() func() { return func() {} }
		story(w, parts)
	})
}

// ordersMade counts a run's orders that were not refused.
func (w *world) ordersMade(run string) int {
	all, err := w.env.Ledger.Orders(run)
	w.must(err)
	return len(slices.DeleteFunc(all, func(order model.Order) bool { return order.State == model.OrderRefused }))
}

func TestARunOfTheFirstReleaseResumesWithNoOrderThatItWouldNotHaveMade(t *testing.T) {
	released.Each(t, func(t *testing.T, s released.Snapshot) {
		upgradeFrom(t, s, ledger.Open, func(w *world, parts sandbox.Parts) {
			open, err := w.env.Ledger.OpenIDs()
			w.must(err)
			var got released.Resumed
			for _, id := range slices.Backward(open) {
				before := w.ordersMade(id)
				ctx, cancel := context.WithTimeout(w.Context(), released.ResumeTime)
				_, err := Resume(ctx, w.env, id, false)
				cancel()
				w.must(err)
				got.Orders += w.ordersMade(id) - before
			}
			got.Billing = released.Billing(parts)
			if got.Orders > s.Resumed.Orders || got.Billing > s.Resumed.Billing {
				w.Errorf("got %+v, and the first release %+v", got, s.Resumed)
			}
		})
	})
}

func TestStopEndsTheBillWhileAnOldDaemonHoldsTheUpgradeUp(t *testing.T) {
	besideOldDaemon := func(home string) (*ledger.Ledger, error) {
		lock := flock.New(ledger.DaemonLock(home))
		defer lock.Close()
		if err := lock.Lock(); err != nil {
			return nil, err
		}
		return ledger.OpenBestEffort(home)
	}
	for _, name := range []string{"booting", "running-detached", "kept"} {
		t.Run(name, func(t *testing.T) {
			upgradeFrom(t, released.Named(t, name), besideOldDaemon, func(w *world, parts sandbox.Parts) {
				w.must(Stop(w.Context(), w.env, ""))
				if w.env.Ledger.Provisional() == nil || released.Billing(parts) > 0 {
					w.Fatalf("%d instance(s) bill, with %v", released.Billing(parts), w.env.Ledger.Provisional())
				}

				book, err := ledger.Open(w.env.Ledger.Home())
				w.must(err)
				defer book.Close()
				run, err := book.Find("")
				w.must(err)
				events, err := book.Events(run.ID)
				w.must(err)
				stopped := slices.ContainsFunc(events, func(e event.Event) bool { return e.Body.Type() == "stopped" })
				if run.Closed.IsZero() || run.Live() != nil || !stopped {
					w.Errorf("after the upgrade the run is %+v, with %v", run, events)
				}
				if left, _ := filepath.Glob(book.Home() + "/runs/" + run.ID + "/*.json"); len(left) > 0 {
					w.Errorf("its folder still has %v", left)
				}
			})
		})
	}
}

// supersedeAfter has a later release upgrade the ledger.
func (w *world) supersedeAfter(d time.Duration) {
	time.AfterFunc(d, func() {
		db, err := sql.Open("sqlite", filepath.Join(w.env.Ledger.Home(), "ledger.db"))
		w.must(err)
		defer db.Close()
		_, err = db.ExecContext(w.Context(), `PRAGMA busy_timeout = 10000; PRAGMA user_version = 99`)
		w.must(err)
	})
}

func TestAHuntUnderANewerLedgerSaysSoAndOrdersNothing(t *testing.T) {
	options := hosts(host(hostA))
	options.Hosts[0].FreeAfter = 8
	simulate(t, options, func(w *world) {
		w.supersedeAfter(time.Minute)
		w.snipe(msg.StatusFailed, "--type 4090 --env A=b -- train 1")
		w.wantAccount()
		w.wantChat("CAN RECORD NOTHING MORE", "CAN RECORD NOTHING MORE")
		if private, err := w.env.Ledger.Files().LoadPrivate(w.seen("poll")[0].Run); err != nil || len(private.Env) == 0 {
			w.Errorf("the run is still open, and its secrets are %+v, %v", private, err)
		}
	})
}

func TestAJobUnderANewerLedgerRunsToItsEndAndItsBillEnds(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.supersedeAfter(2 * time.Minute)
		w.snipe(0, "--type 4090 -- train 5")
		w.wantAccount("shutdown")
		w.wantSaid("CAN RECORD NOTHING MORE")
	})
}
