package view

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
)

// Cost is a line of `snipe cost --json`. Key is the run's or the sweep's id, the day, the month, the account or the GPU model.
type Cost struct {
	Key      string          `json:"key"`
	Name     string          `json:"name,omitempty"`
	GPUHours float64         `json:"gpu_hours"`
	Cost     bidding.Decimal `json:"cost"`
	Currency string          `json:"currency"`
	// AtMost is set if a machine went off at an unknown time.
	AtMost bool `json:"at_most,omitempty"`
	// Left is set for this month under a monthly limit, and for a sweep with a budget.
	Left *bidding.Money `json:"left,omitempty"`
}

// Text writes the amount for people.
func (c Cost) Text() string {
	text := bidding.Money{Amount: c.Cost, Currency: c.Currency}.String()
	if c.AtMost {
		return "≤" + text
	}
	return text
}

// Grouping is what costs are added up by.
type Grouping string

// The groupings.
const (
	ByRun     Grouping = "run"
	ByDay     Grouping = "day"
	ByGPU     Grouping = "gpu"
	ByMonth   Grouping = "month"
	ByAccount Grouping = "account"
	// BySweep leaves out the runs that are in none.
	BySweep Grouping = "sweep"

	byMonthAndAccount Grouping = "month and account"
)

// Groupings lists them all.
var Groupings = []Grouping{ByRun, ByDay, ByMonth, ByGPU, ByAccount, BySweep}

// HasLimits reports whether a row of this grouping may have something left.
func (g Grouping) HasLimits() bool { return g == ByMonth || g == BySweep }

// Costs adds up the leases of runs that are listed newest first, and the disks of their stopped machines.
// Runs come oldest first, days and models in order. Currencies are never mixed.
func Costs(runs []model.State, stops []model.Stop, by Grouping, now time.Time) []Cost {
	sums := costSums{by: by}
	for i := range slices.Backward(runs) {
		sums.addRun(&runs[i], now)
	}
	sums.addStops(stops, runs, now)
	return sums.list()
}

// Totals adds costs up under one key, once for each currency.
func Totals(costs []Cost, key string) []Cost {
	return Regrouped(costs, func(Cost) string { return key })
}

// Regrouped adds costs up under the keys that it gives them.
func Regrouped(costs []Cost, key func(Cost) string) []Cost {
	var sums costSums
	for _, cost := range costs {
		cost.Key, cost.Name, cost.Left = key(cost), "", nil
		sums.add(cost)
	}
	return sums.list()
}

type costSums struct {
	by   Grouping
	rows []Cost
	// at finds a row by its key, name and currency.
	at map[[3]string]int
}

func (s *costSums) addRun(run *model.State, now time.Time) {
	for _, l := range run.Pool.Leases {
		if l.Ownership != model.Guest {
			s.addLease(&run.Run, l, now)
		}
	}
}

// addStops charges each stopped disk to the run that used its machine last.
// That run need be among runs only when costs are grouped by run or by sweep.
func (s *costSums) addStops(stops []model.Stop, runs []model.State, now time.Time) {
	byID := make(map[string]*model.Run, len(runs))
	for i := range runs {
		byID[runs[i].ID] = &runs[i].Run
	}
	for _, stop := range stops {
		s.addLease(cmp.Or(byID[stop.Pool], &model.Run{ID: stop.Pool}), stop.AsLease(), now)
	}
}

// addLease splits a lease where this computer's days or months end, and its cost with it.
func (s *costSums) addLease(run *model.Run, l *model.Lease, now time.Time) {
	if s.by == BySweep && run.Job.InSweep.ID == "" {
		return
	}
	end := cmp.Or(l.Ended, now)
	for from := l.Began.In(now.Location()); from.Before(end) && l.Currency() != ""; {
		to := time.Date(from.Year(), from.Month()+1, 1, 0, 0, 0, 0, from.Location())
		if s.by == ByDay {
			to = time.Date(from.Year(), from.Month(), from.Day()+1, 0, 0, 0, 0, from.Location())
		}
		to = clock.Earlier(to, end)
		costBefore, onBefore := l.Cost(from)
		cost, on := l.Cost(to)
		row := Cost{GPUHours: (on - onBefore).Hours() * float64(l.GPUs), Cost: cost.Amount - costBefore.Amount, Currency: cost.Currency, AtMost: l.AtMost}
		switch s.by {
		case ByRun:
			row.Key, row.Name = run.ID, run.Name
		case BySweep:
			row.Key, row.Name = run.Job.InSweep.ID, run.Job.InSweep.Name
		case ByMonth:
			row.Key = MonthOf(from)
		case byMonthAndAccount:
			row.Key, row.Name = MonthOf(from), l.Account
		case ByAccount:
			row.Key = l.Account
		case ByDay:
			row.Key = from.Format(time.DateOnly)
		case ByGPU:
			row.Key = l.GPU
		}
		s.add(row)
		from = to
	}
}

func (s *costSums) add(row Cost) {
	key := [3]string{row.Key, row.Name, row.Currency}
	if at, ok := s.at[key]; ok {
		sum := &s.rows[at]
		sum.GPUHours, sum.Cost, sum.AtMost = sum.GPUHours+row.GPUHours, sum.Cost+row.Cost, sum.AtMost || row.AtMost
		return
	}
	if s.at == nil {
		s.at = map[[3]string]int{}
	}
	s.at[key], s.rows = len(s.rows), append(s.rows, row)
}

func (s *costSums) clone() costSums { return costSums{s.by, slices.Clone(s.rows), maps.Clone(s.at)} }

func (s *costSums) list() []Cost {
	rows := append([]Cost{}, s.rows...)
	if s.by != ByRun && s.by != BySweep {
		slices.SortStableFunc(rows, func(a, b Cost) int { return cmp.Compare(a.Key, b.Key) })
	}
	for i := range rows {
		rows[i].GPUHours = RoundHours(rows[i].GPUHours)
	}
	return rows
}

// RoundHours drops the digits that mean nothing.
func RoundHours(hours float64) float64 { return math.Round(hours*1e4) / 1e4 }

// MonthOf is the key of a time's month.
func MonthOf(at time.Time) string { return at.Format("2006-01") }
