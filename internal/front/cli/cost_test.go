package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model"
)

func TestCostsAsCSV(t *testing.T) {
	zone := time.FixedZone("", 8*60*60)
	at := func(day, hour int) time.Time { return time.Date(2027, 1, day, hour, 0, 0, 0, zone).UTC() }
	rental := func(gpu, currency string, began, ended time.Time) *model.Lease {
		return &model.Lease{Began: began, Ended: ended, Rental: model.Rental{GPU: gpu, GPUs: 2, Price: bidding.Money{Amount: 1_880_000, Currency: currency}}}
	}
	runs := []model.State{
		{Run: model.Run{ID: "b", Name: "on"}, Pool: model.Pool{Leases: []*model.Lease{rental("=cmd|x, y", "USD", at(6, 11), time.Time{})}}},
		{Run: model.Run{ID: "a", Name: "夜里"}, Pool: model.Pool{Leases: []*model.Lease{
			rental("RTX 4090", "CNY", at(5, 23), at(6, 2)), {Ticket: 1, Began: at(6, 3), Ended: at(6, 9), Rental: model.Rental{GPUs: 8}},
		}}},
	}
	for by, want := range map[string]string{
		"run": "a,夜里,6,11.28,CNY,false\nb,on,2,3.76,USD,false\n",
		"day": "2027-01-05,,2,3.76,CNY,false\n2027-01-06,,4,7.52,CNY,false\n2027-01-06,,2,3.76,USD,false\n",
		"gpu": "\"'=cmd|x, y\",,2,3.76,USD,false\nRTX 4090,,6,11.28,CNY,false\n",
	} {
		var out strings.Builder
		err := writeCosts(&out, by, view.Costs(runs, nil, view.Grouping(by), at(6, 12).In(zone)))
		if err != nil || out.String() != by+",name,gpu_hours,cost,currency,at_most\n"+want {
			t.Errorf("by %s: %v\n%s", by, err, out.String())
		}
	}
}
