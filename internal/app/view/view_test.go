package view

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

func TestATallyKeepsUpWithTheLedger(t *testing.T) {
	book, err := ledger.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	now := time.Date(2027, 1, 5, 20, 0, 0, 0, time.UTC)
	tally, runs := NewTally(book), make([]model.State, 6)
	step := func(i int, finish bool, running, succeeded int) {
		t.Helper()
		run := &runs[i]
		if run.ID == "" {
			rental := model.Rental{GPU: fmt.Sprint("model ", i%2), GPUs: 1, Price: bidding.Money{Amount: 2 * bidding.One, Currency: "CNY"}}
			run.ID = fmt.Sprint("run", i)
			run.Assign(&model.Lease{Number: 1, State: model.Ready, Began: now, Rental: rental}).State = model.Running
		}
		now = now.Add(90 * time.Minute)
		if finish {
			run.Pool.Lease().State, run.Pool.Lease().Ended, run.Closed, run.Outcome = model.Closed, now, now, &model.Outcome{}
		}
		if err := book.Save(run); err != nil {
			t.Fatal(err)
		}
		got, err := tally.Summary(now)
		if err != nil || got.States["running"] != running || len(got.Open) != running || got.States["succeeded"] != succeeded {
			t.Errorf("got %v with %d open, %v", got.States, len(got.Open), err)
		}
		if diff := cmp.Diff(Costs(runs, ByDay, now), got.ByDay) + cmp.Diff(Costs(runs, ByGPU, now), got.ByGPU); diff != "" {
			t.Error(diff)
		}
	}
	step(0, false, 1, 0)
	step(1, true, 1, 1)
	step(2, false, 2, 1)
	step(0, true, 1, 2)
	step(3, true, 1, 3)
	step(2, true, 0, 4)
}
