package bidding_test

import (
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

func ExampleLimit() {
	tariff, err := bidding.ParseTariff([]byte(`
timezone: UTC
currency: USD
periods:
  - {from: "22:00", base: 0.30}
  - {from: "08:00", base: 0.50, factor: 1.2}
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	limit := bidding.Limit{Tariff: tariff, Max: bidding.Money{Amount: 55 * bidding.One / 100, Currency: "USD"}}
	offer := bidding.Money{Amount: 40 * bidding.One / 100, Currency: "USD"}
	for _, hour := range []int{3, 12} {
		at := time.Date(2027, time.January, 5, hour, 0, 0, 0, time.UTC)
		fmt.Println(at.Format("15:04"), limit.At(at, offer), limit.Allows(at, offer))
	}
	// Output:
	// 03:00 $0.30 false
	// 12:00 $0.55 true
}

// With no spot to be had, a job waits while it has time to spare, and then pays the full price.
func ExamplePlanner() {
	var planner bidding.Planner
	for _, left := range []time.Duration{48 * time.Hour, 10*time.Hour + 15*time.Minute} {
		move := planner.Decide(bidding.Situation{TimeLeft: left, WorkLeft: 10 * time.Hour, Changeover: 10 * time.Minute, Step: time.Minute})
		fmt.Println(left, "left, on demand:", move == bidding.UseOnDemand)
	}
	// Output:
	// 48h0m0s left, on demand: false
	// 10h15m0s left, on demand: true
}
