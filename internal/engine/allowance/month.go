package allowance

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Month is where the monthly limit stands.
type Month struct {
	Limit bidding.Money `json:"limit"`
	// Spent includes the disks of stopped machines. Promised is what the machines that are on may still spend.
	Spent    bidding.Money `json:"spent"`
	Promised bidding.Money `json:"set_aside"`
}

// Free is what is neither spent nor promised. It may be negative.
func (m Month) Free() bidding.Decimal { return m.Limit.Amount - m.Spent.Amount - m.Promised.Amount }

// Left is what is not spent, for people.
func (m Month) Left() bidding.Money {
	return bidding.Money{Amount: max(m.Limit.Amount-Rounded(m.Spent).Amount, 0), Currency: m.Limit.Currency}
}

// Message describes where the limit stands.
func (m Month) Message() *msg.Message {
	return msg.MonthLeft.With("limit", m.Limit, "spent", Rounded(m.Spent), "left", m.Left(), "promised", Rounded(m.Promised))
}

// Refusal says why nothing more can be ordered.
func (m Month) Refusal() error {
	return msg.MonthlySpent.With("limit", m.Limit, "spent", Rounded(m.Spent), "promised", Rounded(m.Promised))
}

// Rounded drops what is less than the smallest coin, for people.
func Rounded(m bidding.Money) bidding.Money {
	m.Amount -= m.Amount % (bidding.One / 100)
	return m
}

// Month counts this computer's calendar month. The promises to the runs that except reports are left out.
func (b Book) Month(except func(*model.State) bool) (Month, error) {
	began := time.Date(b.Now.Year(), b.Now.Month(), 1, 0, 0, 0, 0, b.Now.Location())
	leases, leasesErr := b.Ledger.LeasesSince(began)
	stops, stopsErr := b.Ledger.Stops()
	open, openErr := b.Ledger.Recent(0)
	if err := cmp.Or(leasesErr, stopsErr, openErr); err != nil {
		return Month{}, err
	}
	for _, stop := range stops {
		leases = append(leases, stop.AsLease())
	}
	limit, countable := b.Rates.Convert(b.Limits.Monthly, b.Currency)
	month := Month{limit, b.money(0), b.money(0)}
	for _, l := range leases {
		cost, _ := l.ExactCost(clock.Later(b.Now, l.Ended))
		before, _ := l.ExactCost(began)
		cost.Amount -= before.Amount
		converted, ok := b.Rates.Convert(cost, b.Currency)
		// A limit without a currency would mean a different amount on each market, so a cost in another currency cannot be counted.
		ambiguous := b.Limits.Monthly.Currency == "" && !cost.IsZero() && cost.Currency != b.Currency
		month.Spent.Amount, countable = month.Spent.Amount+converted.Amount, countable && ok && !ambiguous
	}
	for _, run := range open {
		if !except(&run) {
			month.Promised.Amount += b.promised(&run)
		}
	}
	if !countable {
		return month, msg.LimitNeedsRate.With("what", "limits.monthly", "currency", b.Currency)
	}
	return month, nil
}
