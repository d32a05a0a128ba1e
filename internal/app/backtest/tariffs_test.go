package backtest

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/bidding"
)

func TestTariffsOnHourlyPrices(t *testing.T) {
	const one = bidding.One
	var trace Trace
	for hour, price := range []bidding.Decimal{4, 2, 3, 2, 2, 2} {
		trace.Rows = append(trace.Rows, bidding.Observation{At: time.Unix(int64(hour)*3600, 0), Price: bidding.Money{Amount: price * one, Currency: "USD"}, InStock: true})
	}
	flat := func(price string) Contender {
		tariff, err := bidding.ParseTariff([]byte(`{timezone: UTC, currency: USD, periods: [{from: "00:00", base: ` + price + `}]}`))
		if err != nil {
			t.Fatal(err)
		}
		return Contender{price, func(past []bidding.Observation) bidding.Limit {
			if len(past) != 1 {
				t.Errorf("a tariff was shown %d rows at the first", len(past))
			}
			return bidding.Limit{Tariff: tariff}
		}}
	}
	job := Job{Work: 2 * time.Hour, Deadline: 5 * time.Hour, Changeover: 30 * time.Minute}
	for bids, want := range map[bool][]TariffResult{
		// A rental keeps the price that it began at, for 2.5 hours.
		false: {{"1", 0, "USD", 5, 0, 1, 1}, {"2.5", one * 5 / 2, "USD", 1, 0, 0, 1}, {"5", 5 * one, "USD", 0, 0, 0, 1}},
		// A bid is paid in full. That of 2.5 is outbid in the third hour, and pays a second changeover.
		true: {{"1", 0, "USD", 5, 0, 1, 1}, {"2.5", one * 15 / 4, "USD", 2, 1, 0, 1}, {"5", one * 25 / 4, "USD", 0, 0, 0, 1}},
	} {
		got, err := CompareTariffs([]Trace{trace}, job, bids, []Contender{flat("1"), flat("2.5"), flat("5")}, nil)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("bids %t: %v %s", bids, err, diff)
		}
	}
}
