package app

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/backtest"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Prices is the recorded history of the markets' stock and prices.
type Prices struct {
	ledger *ledger.Ledger
	now    clock.Clock
}

// Prices opens the price history.
func (a *App) Prices() (Prices, error) {
	env, err := a.Env()
	if err != nil {
		return Prices{}, err
	}
	return Prices{env.Ledger, env.Now}, nil
}

type (
	// Series names one model on one account, at spot or fixed prices.
	Series = ledger.Series
	// Outlook is what the history says of one series.
	Outlook = pricehistory.Outlook
)

// Outlooks sums up the series that a request's accounts, models and spot flag choose, by the clock of its zone.
func (p Prices) Outlooks(request *job.Request) ([]Outlook, error) {
	found, err := pricehistory.Find(p.ledger, request.On, request.Types, request.Spot)
	if err != nil {
		return nil, err
	}
	outlooks, zone := []Outlook{}, namedZone(request)
	for _, latest := range found {
		slots, err := p.ledger.History().Slots(latest.Series, p.now().Add(-ledger.HistoryLength))
		if err != nil {
			return nil, err
		}
		if len(slots) > 0 {
			outlooks = append(outlooks, pricehistory.OutlookOf(latest.Series, slots, zone))
		}
	}
	return outlooks, nil
}

// WatchLine is the command that records the history that a request asks about.
func WatchLine(request *job.Request) string {
	return pricehistory.WatchLine(request.On, request.Types, request.Spot)
}

// PriceOverview is all the recorded series, with one of them summed up.
type PriceOverview struct {
	Series []Series `json:"series"`
	// Shown is nil if nothing is recorded.
	Shown *Outlook `json:"shown,omitempty"`
}

// Overview sums up the wanted series or, if that is not recorded, the one that was polled last.
func (p Prices) Overview(wanted Series, zone *time.Location) (PriceOverview, error) {
	overview := PriceOverview{Series: []Series{}}
	latest, err := p.ledger.History().LatestSlots()
	if err != nil || len(latest) == 0 {
		return overview, err
	}
	for _, slot := range latest {
		overview.Series = append(overview.Series, slot.Series)
	}
	if !slices.Contains(overview.Series, wanted) {
		wanted = slices.MaxFunc(latest, func(a, b ledger.LatestSlot) int { return a.Start.Compare(b.Start) }).Series
	}
	slots, err := p.ledger.History().Slots(wanted, time.Time{})
	if len(slots) > 0 {
		overview.Shown = new(pricehistory.OutlookOf(wanted, slots, zone))
	}
	return overview, err
}

// Stock is the mean of a series' latest polls.
type Stock struct {
	Series
	Idle float64
	// Price is zero if none was listed.
	Price bidding.Money
}

// Current returns the stock of the series that were polled lately. An older poll says nothing of now.
func (p Prices) Current() (current []Stock, err error) {
	latest, err := p.ledger.History().LatestSlots()
	for _, slot := range latest {
		if p.now().Sub(slot.Start) <= 2*ledger.SlotLength {
			current = append(current, Stock{slot.Series, pricehistory.SupplyOf(slot.Slot).Idle, pricehistory.PriceOf(slot.Slot)})
		}
	}
	return current, err
}

// Traces returns the recorded history that a backtest asks for.
func (p Prices) Traces(selection backtest.Selection) ([]backtest.Trace, error) {
	return backtest.Recorded(p.ledger, selection)
}

// namedZone is the request's zone, under its IANA name where this computer tells that.
func namedZone(request *job.Request) *time.Location {
	if request.Timezone != "" || runtime.GOOS == "windows" {
		return request.Zone()
	}
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime") // without the link, the zone has no name
	}
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	zone, err := time.LoadLocation(name)
	if name == "" || err != nil {
		return request.Zone()
	}
	return zone
}
