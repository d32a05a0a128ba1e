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
		if diff := cmp.Diff(Costs(runs, nil, ByDay, now), got.ByDay) + cmp.Diff(Costs(runs, nil, ByGPU, now), got.ByGPU); diff != "" {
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

func TestAStoppedDiskIsChargedToItsRunAndToEachDay(t *testing.T) {
	at := func(day, hour int) time.Time { return time.Date(2027, 1, day, hour, 0, 0, 0, time.UTC) }
	usd := func(amount bidding.Decimal) bidding.Money { return bidding.Money{Amount: amount, Currency: "USD"} }
	lease := &model.Lease{Began: at(5, 20), Ended: at(5, 22), Rental: model.Rental{GPU: "A100", GPUs: 1, Price: usd(bidding.One)}}
	runs := []model.State{{Run: model.Run{ID: "a", Name: "exp"}, Pool: model.Pool{Leases: []*model.Lease{lease}}}}
	stops := []model.Stop{{Pool: "a", GPU: "A100", Price: usd(bidding.One / 2), From: at(5, 22)}}
	for by, want := range map[Grouping][]Cost{
		ByRun: {{Key: "a", Name: "exp", GPUHours: 2, Cost: 6 * bidding.One, Currency: "USD"}},
		ByGPU: {{Key: "A100", GPUHours: 2, Cost: 6 * bidding.One, Currency: "USD"}},
		ByDay: {{Key: "2027-01-05", GPUHours: 2, Cost: 3 * bidding.One, Currency: "USD"}, {Key: "2027-01-06", Cost: 3 * bidding.One, Currency: "USD"}},
	} {
		if diff := cmp.Diff(want, Costs(runs, stops, by, at(6, 6))); diff != "" {
			t.Errorf("by %s: %s", by, diff)
		}
	}
}
