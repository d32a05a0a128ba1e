package vast

import (
	"math"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	currency = "USD"
	// leastBid is per machine-hour.
	leastBid = bidding.One / 1000
	// hoursPerMonth is how the market turns a disk's monthly price into an hourly one.
	hoursPerMonth = 720
)

// dollars is an amount as the market writes it: a float, and for the whole machine.
type dollars float64

// money rounds to the nearest millionth.
func (d dollars) money() bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(math.Round(float64(d) * 1e6)), Currency: currency}
}

// per divides a price among cards, or returns zero if it is no price. It rounds up to a millionth,
// so that the share times the cards still wins. The noise of the market's own sums goes first:
// otherwise a bid of 0.3 that is listed as 0.30000000000000004 would seem to exceed itself.
func (d dollars) per(gpus int) bidding.Money {
	if d <= 0 || d > 1e6 || gpus < 1 {
		return bidding.Money{}
	}
	trillionths, divisor := int64(math.Round(float64(d)*1e12)), int64(gpus)*1e6
	return bidding.Money{Amount: bidding.Decimal((trillionths + divisor - 1) / divisor), Currency: currency}
}

// machineBid turns a bid per GPU-hour into the exact number that is sent.
func machineBid(bid bidding.Money, gpus int) (bidding.Decimal, error) {
	inDollars := bid.Currency == currency || bid.Currency == ""
	if bid.Amount <= 0 || gpus < 1 || !inDollars {
		return 0, provider.Errorf(provider.ErrRefused, "%v for each of %d GPUs is not a bid in dollars above zero", bid, gpus)
	}
	return bid.Amount * bidding.Decimal(gpus), nil
}

// prices are the fields that an offer and an instance share.
type prices struct {
	Base    dollars `json:"dph_base"`  // per hour, without the disk
	Total   dollars `json:"dph_total"` // with it
	MinBid  dollars `json:"min_bid"`
	Storage dollars `json:"storage_cost"` // per GB and month
}

// disk is the hourly price of a disk of that size, or 0 if it cannot be told.
func (p prices) disk(gb float64) dollars {
	if p.Base > 0 && p.Total > p.Base {
		return p.Total - p.Base
	}
	return p.Storage * dollars(gb) / hoursPerMonth
}

// withoutDisk is the hourly price of the cards, or 0 if it cannot be told.
func (p prices) withoutDisk(gb float64) dollars {
	if disk := p.disk(gb); p.Base <= 0 && disk > 0 {
		return p.Total - disk
	}
	return p.Base
}
