package pool

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func (w *world) mustNotBeUnchecked(m *msg.Message) { w.Error(m) }

func TestMachinesShowsWhatEachCostsAndWhatBecomesOfIt(t *testing.T) {
	simulate(t, withMyBox("shutdown", 8, false), func(w *world) {
		w.snipe(0, "--instance my-box -- train 1") // the user's own is not listed once it is off
		w.snipe(0, "--type 4090 -- train 30")
		stopped := time.Now()
		w.snipe(0, "--type 4090 -- train 1")
		w.market.Delete(w.latest().Pool.Lease().Instance)
		w.up("--type 4090 --gpus 2")
		w.onDev(0, "--detach --name job -- train 60")
		list := func() []Held {
			all, err := Inventory(w.Context(), w.env, w.mustNotBeUnchecked)
			if w.must(err); len(all) != 2 {
				t.Fatalf("got %+v", all)
			}
			return all
		}
		yuan := func(d bidding.Decimal) float64 { return float64(d) / float64(bidding.One) }

		time.Sleep(30 * time.Minute)
		all := list()
		if dev := all[0]; dev.Name != "dev" || dev.State != HeldOn || yuan(dev.PerHour) != 3.76 || math.Abs(yuan(dev.Cost)-1.9) > 0.1 || dev.Uses[0].What != "job" {
			t.Errorf("at work: %+v", dev)
		}
		if left := all[1]; left.State != HeldOff || math.Abs(yuan(left.Cost)-0.95) > 0.05 || left.WipedAt.Sub(stopped.Add(15*24*time.Hour)).Abs() > time.Minute {
			t.Errorf("left: %+v", left)
		}
		time.Sleep(40 * time.Minute)
		if dev := list()[0]; len(dev.Uses) > 0 || (time.Until(dev.StopsAt)-20*time.Minute).Abs() > time.Minute {
			t.Errorf("idle: %+v", dev)
		}
		time.Sleep(time.Hour)
		w.market.PowerOn(all[1].Instance, false)
		if all = list(); all[0].State != HeldOff || all[1].State != HeldUnattended {
			t.Errorf("in the end: %+v", all)
		}
	})
}

func TestCleanRemovesOnlyMachinesThatHoldNothingUnique(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --output results -- train 1")
		w.snipe(0, "--type 4090 --output results -- train 1")
		w.snipe(0, "--type 4090 -- train 1")
		w.snipe(0, "--type 4090 --checkpoint out -- train 1")
		w.up("--type 4090")
		w.down(DownRequest{})
		all, err := FindClutter(w.Context(), w.env, w.mustNotBeUnchecked)
		w.must(err)
		var verdicts []string
		for _, item := range all {
			if item.Kept == nil {
				item.Kept = &msg.Message{Code: "goes"}
			}
			verdicts = append(verdicts, item.Kept.Code)
		}
		if got := fmt.Sprint(verdicts); got != "[kept_for_its_name goes goes kept_undeclared kept_only_copy]" {
			t.Fatal(got)
		}

		w.market.PowerOn(all[2].Instance, false) // while the user thinks it over
		w.must(all[1].Remove(w.Context()))
		if err := all[2].Remove(w.Context()); !msg.TouchedSince.Is(err) {
			t.Errorf("a machine that was started meanwhile: %v", err)
		}
		if released := w.market.Released(); len(released) != 1 || released[0].ID != all[1].Instance {
			t.Errorf("deleted %+v", released)
		}
	})
}

func TestCleanRemovesOnlyFoldersThatHoldNothingUnique(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.withLab("gpu1")["gpu1"].busy.Store(false)
		testfiles.Tree{"project/train.py": "one"}.Write(t, w.dir)
		const line = "--on lab --workdir project "
		w.snipe(0, line+"--name added --output results -- train 0")
		w.snipe(0, line+"--name fetched --output results -- train 0")
		w.must(os.RemoveAll(filepath.Join(w.dir, "project/results")))
		w.snipe(0, line+"--name undeclared -- train 0")
		w.snipe(0, line+"--remote-dir mine --output results -- train 0")
		w.up(line)
		later := filepath.Join(w.dir, "gpu1/snipe/added/results/plot")
		w.must(os.WriteFile(later, nil, 0o600))
		w.must(os.Chtimes(later, time.Time{}, time.Now().AddDate(100, 0, 0))) // files go by the real clock

		all, err := FindClutter(w.Context(), w.env, w.mustNotBeUnchecked)
		w.must(err)
		for _, item := range all {
			if item.Kept == nil {
				w.must(item.Remove(w.Context()))
			}
		}
		left, _ := filepath.Glob(filepath.Join(w.dir, "gpu1/*/*/train.py"))
		for i := range left {
			left[i] = filepath.Base(filepath.Dir(left[i]))
		}
		if got := fmt.Sprint(left); len(all) != 3 || got != "[added dev undeclared]" {
			t.Errorf("%v are left of %+v", got, all)
		}
	})
}
