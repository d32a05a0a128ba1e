package pool

import (
	"strings"
	"testing"
	"time"
)

const nightly = "--name nightly --fresh --type 4090 "

func TestANameStartsItsOwnStoppedMachineAgain(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		for range 5 {
			w.snipe(0, nightly+"-- train 1")
			time.Sleep(24 * time.Hour)
		}
		w.wantAccount("shutdown")
		w.must(Release(w.Context(), w.env, "nightly", false))
		w.wantAccount()
	})
}

func TestAnotherKindOfMachineIsNotReused(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, nightly+"-- train 1")
		w.snipe(0, nightly+"--gpus 2 -- train 1")
		if l := w.latest().Pool.Lease(); l.GPUs != 2 || l.Reused {
			w.Errorf("it ran on %+v", l)
		}
	})
}

func TestAReplacedMachineIsDeletedOnlyIfItHoldsNothingUnique(t *testing.T) {
	for name, c := range map[string]struct {
		first    string
		status   int
		byHand   bool
		isUnique bool
	}{
		"its results are home":        {first: "--output results -- train 1"},
		"its checkpoints are stored":  {first: "--checkpoint out --store cloud -- train 1"},
		"it declared nothing":         {first: "-- train 1", isUnique: true},
		"its checkpoints stayed":      {first: "--checkpoint out -- train 1", isUnique: true},
		"its results were never home": {first: "--output results --detach -- train 1", isUnique: true},
		"its job failed":              {first: "--output results -- train 3 1", status: 1, isUnique: true},
		"it was started by hand":      {first: "--output results -- train 1", byHand: true, isUnique: true},
	} {
		t.Run(name, func(t *testing.T) {
			dearer := host(hostB)
			dearer.Price++
			simulate(t, hosts(host(hostA), dearer), func(w *world) {
				w.snipe(c.status, nightly+c.first)
				time.Sleep(time.Hour)
				first := w.market.Instances()[0]
				if c.byHand {
					w.market.PowerOn(first.ID, false)
					time.Sleep(time.Hour)
					w.market.PowerOff(first.ID)
					time.Sleep(time.Hour)
				}
				w.market.SetIdle(first.Host, 0)
				w.snipe(0, nightly+"-- train 1")
				if !c.isUnique {
					w.wantAccount("shutdown")
					return
				}
				w.wantAccount("shutdown", "shutdown")
				if chat := strings.Join(w.chat.Texts(), "\n"); !strings.Contains(chat, "has replaced instance "+first.ID) {
					w.Errorf("the chat got %s", chat)
				}
			})
		})
	}
}

func TestAReplacedMachineIsKeptWhereAStartByHandWouldNotShow(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, nightly+"--output results -- train 1")
		first := w.vast.Instances()[0]
		w.vast.TakeOnDemand(first.Host, true)
		w.snipe(0, nightly+"--output results -- train 1")
		if chat := strings.Join(w.chat.Texts(), "\n"); len(w.vast.Instances()) != 2 || !strings.Contains(chat, "has replaced instance "+first.ID) {
			w.Errorf("the account has %d instances, and the chat got %s", len(w.vast.Instances()), chat)
		}
	})
}

func TestAReusedMachineThatFailsToBootKeepsItsDisk(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		w.snipe(0, nightly+"-- train 1")
		first := w.market.Instances()[0].ID
		time.Sleep(time.Hour)
		time.AfterFunc(20*time.Second, func() { w.market.Fail(first) })
		w.snipe(0, nightly+"-- train 1")
		if len(w.seen("rejected")) != 1 || len(w.market.Released()) > 0 {
			w.Errorf("%d rejected, %d deleted", len(w.seen("rejected")), len(w.market.Released()))
		}
	})
}
