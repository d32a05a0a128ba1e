package backtest

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

func TestProgressCountsEveryReplay(t *testing.T) {
	traces, err := withPrices.parse("f", []byte("time,price\n2027-01-13 1:00,1\n2027-01-13 2:00,2\n2027-01-13 3:00,1\n"))
	if err != nil {
		t.Fatal(err)
	}
	var told [][2]int
	record := func(done, total int) { told = append(told, [2]int{done, total}) }
	job := Job{Work: time.Hour, Deadline: 2 * time.Hour}
	market := Contender{For: func([]bidding.Observation) bidding.Limit { return bidding.Limit{} }}
	_, policiesErr := ComparePolicies(traces, job, Prices{1, 2}, record)
	_, tariffsErr := CompareTariffs(traces, job, false, []Contender{market, market}, record)
	if want := [][2]int{{1, 4}, {2, 4}, {3, 4}, {4, 4}, {1, 2}, {2, 2}}; !slices.Equal(told, want) {
		t.Errorf("got %v, %v, %v", told, policiesErr, tariffsErr)
	}
}
