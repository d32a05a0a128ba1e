package runpod

import (
	"math"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider/internal/round"
)

const (
	currency = "USD"
	// These are per GB and month. No call tells them.
	runningDisk, stoppedVolume dollars = 0.10, 0.20
	hoursPerMonth                      = 720
)

// dollars is an amount as the market writes it, with the noise of a 32-bit float.
type dollars float64

// money rounds that noise away.
func (d dollars) money() bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(math.Round(float64(d)*1e5) * 10), Currency: currency}
}

// per divides a price among cards, rounding up, or returns zero if it is no price.
func (d dollars) per(gpus int) bidding.Money {
	if d > 1e6 {
		return bidding.Money{}
	}
	return round.Share(d.money(), gpus)
}

// diskPrice is per hour. That of a pod that is on also stands for what it will cost once stopped, so it is the higher of the two.
func diskPrice(containerGB, volumeGB int64, on bool) bidding.Money {
	monthly := stoppedVolume * dollars(volumeGB)
	if on {
		monthly = max(monthly, runningDisk*dollars(containerGB+volumeGB))
	}
	return (monthly / hoursPerMonth).per(1)
}
