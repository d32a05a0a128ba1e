package ledger

import (
	"database/sql"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

const (
	// SlotLength is how finely the markets' history is kept.
	SlotLength = 10 * time.Minute
	// HistoryLength is for how long.
	HistoryLength = 12 * 7 * 24 * time.Hour
)

// Stock is what one poll found of one model. A model that is sold out has no idle cards.
type Stock struct {
	GPU  string
	Idle int
	// Price is per GPU-hour: the lowest among hosts with idle cards, the lowest listed when there are none, or zero.
	Price bidding.Money
}

// Poll is one listing of a market.
type Poll struct {
	Account string
	At      time.Time
	Spot    bool
	Stock   []Stock
}

// Series names the history of one model on one market.
type Series struct {
	Account string `json:"account"`
	GPU     string `json:"gpu"`
	Spot    bool   `json:"spot"`
}

// Slot adds up the polls at a series within one [SlotLength].
type Slot struct {
	Start time.Time
	// Stocked is how many of the Polls found idle cards, and Priced how many found a price.
	Polls, Stocked, Priced int
	IdleSum                int
	// The prices are zero unless Priced is above it.
	Lowest, Highest, PriceSum bidding.Decimal
	Currency                  string
}

// History is what polls have shown of the markets' stock and prices.
type History struct{ ledger *Ledger }

// History returns that part of the ledger.
func (l *Ledger) History() History { return History{l} }

// RecordPoll adds a poll to the history.
func (h History) RecordPoll(poll Poll) error { return h.RecordPolls([]Poll{poll}) }

// RecordPolls adds polls, oldest first, all or none. Once a day it also drops what is older than [HistoryLength].
func (h History) RecordPolls(polls []Poll) error {
	if len(polls) == 0 {
		return nil
	}
	err := h.ledger.writeLightly(func(tx *sql.Tx) error {
		add, err := tx.Prepare(`INSERT INTO history VALUES (?1, ?2, ?3, ?4, 1, ?5 > 0, ?5, ?6 > 0, ?6, ?6, ?6, ?7)
			ON CONFLICT DO UPDATE SET looks = looks + 1, stocked = stocked + (?5 > 0), idle_sum = idle_sum + ?5, priced = priced + (?6 > 0),
				price_low = iif(?6 > 0 AND (priced = 0 OR ?6 < price_low), ?6, price_low), price_high = max(price_high, ?6),
				price_sum = price_sum + ?6, currency = iif(?6 > 0, ?7, currency)`)
		if err != nil {
			return err
		}
		defer add.Close()
		for _, poll := range polls {
			start := poll.At.Truncate(SlotLength).Unix()
			for _, s := range poll.Stock {
				if _, err := add.Exec(poll.Account, s.GPU, poll.Spot, start, s.Idle, int64(s.Price.Amount), s.Price.Currency); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return h.pruneHistory(polls[len(polls)-1].At)
}

func (h History) pruneHistory(now time.Time) error {
	const mark = "history/pruned"
	if now.Sub(h.ledger.Marked(mark)).Abs() < 24*time.Hour { // only once a day, because pruning reads the whole table
		return nil
	}
	if err := h.ledger.exec(`DELETE FROM history WHERE start_s < ?`, now.Add(-HistoryLength).Unix()); err != nil {
		return err
	}
	return h.ledger.Mark(mark, now)
}

// Slots returns a series' slots that start at or after since, oldest first. A slot without polls is left out.
func (h History) Slots(series Series, since time.Time) ([]Slot, error) {
	return query(h.ledger, func(rows *sql.Rows, s *Slot) error { return scanSlot(rows, s) },
		`SELECT `+slotColumns+` FROM history WHERE account = ? AND gpu = ? AND spot = ? AND start_s >= ? ORDER BY start_s`,
		series.Account, series.GPU, series.Spot, since.Unix())
}

// LatestSlot is the last that was seen of a series.
type LatestSlot struct {
	Series
	Slot
}

// LatestSlots lists every series, by account and model.
func (h History) LatestSlots() ([]LatestSlot, error) {
	// Each query jumps from the last slot of one series to that of the series before. GROUP BY would read every slot.
	var all []LatestSlot
	var where string
	var before []any
	for {
		found, err := query(h.ledger, func(rows *sql.Rows, s *LatestSlot) error {
			return scanSlot(rows, &s.Slot, &s.Account, &s.GPU, &s.Spot)
		}, `SELECT `+slotColumns+`, account, gpu, spot FROM history `+where+` ORDER BY account DESC, gpu DESC, spot DESC, start_s DESC LIMIT 1`, before...)
		if err != nil || len(found) == 0 {
			slices.Reverse(all)
			return all, err
		}
		last := found[0]
		all, where, before = append(all, last), `WHERE (account, gpu, spot, start_s) < (?, ?, ?, 0)`, []any{last.Account, last.GPU, last.Spot}
	}
}

const slotColumns = `start_s, looks, stocked, idle_sum, priced, price_low, price_high, price_sum, currency`

func scanSlot(rows *sql.Rows, s *Slot, more ...any) error {
	var start int64
	err := rows.Scan(append([]any{&start, &s.Polls, &s.Stocked, &s.IdleSum, &s.Priced, &s.Lowest, &s.Highest, &s.PriceSum, &s.Currency}, more...)...)
	s.Start = time.Unix(start, 0).UTC()
	return err
}
