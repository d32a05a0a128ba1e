package backtest

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// tariffStride shares no factor with 24 hours, so that jobs start at every hour of the day.
	tariffStride = 5 * time.Hour
	// longestGap is how long a row's price is taken to hold. A window with a longer gap is left out.
	longestGap = 6 * time.Hour
)

// Contender is a tariff in a comparison.
type Contender struct {
	Name string
	// For returns the limit of a job, given the rows up to and with its first.
	For func(past []bidding.Observation) bidding.Limit
}

// TariffResult is how a tariff did over all windows.
type TariffResult struct {
	Tariff string `json:"tariff"`
	// Price is all that was billed over all the hours of work done, and zero if none was.
	Price    bidding.Decimal `json:"price,omitempty"`
	Currency string          `json:"currency,omitempty"`
	// WaitHours and Interruptions are means for a job.
	WaitHours     float64 `json:"wait_hours"`
	Interruptions float64 `json:"interruptions"`
	Missed        int     `json:"missed"`
	Windows       int     `json:"windows"`
}

// tally adds up jobs.
type tally struct {
	billed                         float64 // in millionths
	worked, waited                 float64 // in hours
	interruptions, missed, windows int
}

// CompareTariffs plays the job under every tariff in every window of the traces, which are in one currency.
// With bids, a tariff's price is a bid, and else the most to pay for a rental at a fixed price.
func CompareTariffs(traces []Trace, job Job, bids bool, contenders []Contender, progress Progress) ([]TariffResult, error) {
	var currency string
	starts, windows := make([][]int, len(traces)), 0
	for i, trace := range traces {
		currency = cmp.Or(currency, trace.Currency())
		if !trace.priced() {
			return nil, msg.TraceUnpriced.With("trace", trace.Name)
		}
		starts[i] = trace.starts(job)
		if len(starts[i]) == 0 {
			return nil, msg.TraceTooShort.With("trace", trace.Name, "length", trace.longestStretch(), "deadline", job.Deadline)
		}
		windows += len(starts[i])
	}
	tallies, replayed := make([]tally, len(contenders)), progress.counter(len(contenders)*windows)
	for i, trace := range traces {
		for _, start := range starts[i] {
			for j, c := range contenders {
				tallies[j].play(trace.Rows[start:], job, bids, c.For(trace.Rows[:start+1]))
				replayed()
			}
		}
	}
	results := make([]TariffResult, len(contenders))
	for i, t := range tallies {
		jobs := float64(t.windows)
		results[i] = TariffResult{contenders[i].Name, 0, currency, hundredths(t.waited / jobs), hundredths(float64(t.interruptions) / jobs), t.missed, t.windows}
		if t.worked > 0 {
			results[i].Price = bidding.Decimal(math.Round(t.billed/t.worked/100)) * 100
		}
	}
	return results, nil
}

// reaches returns, for each row, how far the trace goes on from it without a gap.
func (t Trace) reaches() []time.Duration {
	reach := make([]time.Duration, len(t.Rows))
	for i := len(t.Rows) - 2; i >= 0; i-- {
		if step := t.Rows[i+1].At.Sub(t.Rows[i].At); step <= longestGap {
			reach[i] = reach[i+1] + step
		}
	}
	return reach
}

func (t Trace) longestStretch() time.Duration { return slices.Max(t.reaches()) }

// starts returns the rows at which a window starts.
func (t Trace) starts(job Job) []int {
	var starts []int
	var next time.Time
	for i, reach := range t.reaches() {
		if at := t.Rows[i].At; reach >= job.Deadline && !at.Before(next) {
			starts, next = append(starts, i), at.Add(cmp.Or(job.Stride, tariffStride))
		}
	}
	return starts
}

// play adds a job that starts at the first row. The rows reach its deadline.
func (t *tally) play(rows []bidding.Observation, job Job, bids bool, limit bidding.Limit) {
	t.windows++
	var paying bidding.Decimal // zero while it waits
	var rule bidding.Rule
	var starting time.Duration
	left, due := job.Work, rows[0].At.Add(job.Deadline)
	for i := 0; left > 0 && rows[i].At.Before(due); i++ {
		row, span := rows[i], min(rows[i+1].At.Sub(rows[i].At), due.Sub(rows[i].At))
		before := rule
		if limit.Tariff != nil {
			rule = limit.Tariff.At(row.At)
		}
		outbid := !row.InStock || row.Price.Amount > paying
		if bids && paying > 0 && outbid {
			paying = 0
			t.interruptions++
		}
		switch offer := offerAt(row, bids, limit); {
		case paying == 0:
			paying, starting = offer, job.Changeover
		case bids && rule != before && offer > 0:
			paying = offer
		}
		if paying == 0 {
			t.waited += span.Hours()
			continue
		}
		span = min(span, starting+left)
		worked := max(span-starting, 0)
		starting, left = max(starting-span, 0), left-worked
		t.billed, t.worked = t.billed+float64(paying)*span.Hours(), t.worked+worked.Hours()
	}
	if left > 0 {
		t.missed++
	}
}

// offerAt returns what a machine taken at this row would cost an hour, or zero if the limit gets none.
func offerAt(row bidding.Observation, bids bool, limit bidding.Limit) bidding.Decimal {
	if !row.InStock || row.Price.IsZero() {
		return 0
	}
	switch most := limit.At(row.At, row.Price).Amount; {
	case most > 0 && most < row.Price.Amount:
		return 0
	case most > 0 && bids && limit.Tariff != nil:
		return most
	}
	return row.Price.Amount
}
