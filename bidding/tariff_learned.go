package bidding

import (
	"math"
	"slices"
	"sync"
	"time"
)

// Observation is what one poll of a market found of one model.
type Observation struct {
	At time.Time
	// Price is the lowest on offer, or the lowest bid that won. It counts only if cards were in stock.
	Price   Money
	InStock bool
}

// Plan is the job that [Learn] makes a tariff for. It has nothing to do with a [Planner].
type Plan struct {
	// Start is when the hunt begins. Only what was observed in the four weeks before is learned from.
	Start time.Time
	// Length is how long the job will run.
	Length time.Duration
	// Bids is set where the tariff's price is a bid, and not the most to pay.
	Bids bool
	// Patience is how long from Start a job that does not bid holds out for a good price.
	Patience time.Duration
}

// Basis says which part of the history a learned price rests on.
type Basis string

// The values of Basis. With the last three, the current price is used.
const (
	SameWeekday Basis = "week"   // the same hours of the week
	SameHours   Basis = "day"    // the same hours of any day
	AllHours    Basis = "all"    // every hour
	Thin        Basis = "thin"   // too little was observed
	Scarce      Basis = "scarce" // cards are too rare to pass one up
	Waited      Basis = "waited" // the plan's patience is over
)

// Reasons say how a learned tariff came by its rule for an hour.
type Reasons struct {
	Basis Basis
	// Observations counts the ten-minute slots that were used.
	Observations int
	// Hours is how many hours were looked at, beginning with the one asked about.
	Hours int
	// Quantile, from 0 to 1, is the rule's base among the observations.
	Quantile float64
	// Floor and Ceiling hold a bid between those multiples of the minimum bid. They are zero for other rules.
	Floor, Ceiling Decimal
}

const (
	// memory is short because markets move: in the public traces, levels last for weeks and not months.
	memory = 4 * 7 * 24 * time.Hour
	// slotLength is the unit of evidence: many polls within one count once.
	slotLength = 10 * time.Minute

	hoursInDay, hoursInWeek = 24, 7 * 24
	// fewestHours must have been observed for any of the history to count.
	fewestHours = 6

	// A bid stays winningMargin above the minimum, and thinMargin when nothing better is known.
	winningMargin, thinMargin = One * 102 / 100, One * 110 / 100
	// driftMargin is a saving too small to wait for: it is about how far a real market's level moves in a week.
	driftMargin = One * 105 / 100
	// usualRise is the quantile of past rises that a bid provides for.
	usualRise = 0.9
	// fairChance is how often a limit must have been met within the plan's patience.
	fairChance = 0.75

	soldOut = Decimal(math.MaxInt64)
)

type slot struct {
	start time.Time
	price Decimal // soldOut if nothing was in stock
	// rise is the highest price within the job's length as a multiple of price, and low the lowest within its patience.
	// Each is zero unless enough of that time was observed.
	rise, low Decimal
}

func hourOf(at time.Time) int64 { return at.Unix() / 3600 }

type lesson struct {
	rule Rule
	why  Reasons
}

type learning struct {
	Plan
	currency string
	slots    []slot
	// byHour works out an hour of the week when it is first asked for.
	byHour [hoursInWeek]func() lesson
}

// Learn returns the tariff that one model's history on one market suggests for a plan. Of several currencies, only the latest counts.
// Its rules depend on the price of the moment: pass that to [Rule.Price] or [Limit.At].
func Learn(history []Observation, plan Plan) *Tariff {
	l := &learning{Plan: plan}
	l.Length = max(l.Length, slotLength)
	l.fillSlots(history)
	l.lookAhead()
	for hour := range l.byHour {
		l.byHour[hour] = sync.OnceValue(func() lesson {
			if l.Bids {
				return l.bid(int64(hour))
			}
			return l.limit(int64(hour))
		})
	}
	return &Tariff{zone: plan.Start.Location(), learned: l}
}

// Explain returns the reasons for a learned tariff's rule at that instant. For another tariff they are zero.
func (t *Tariff) Explain(at time.Time) Reasons {
	if t.learned == nil {
		return Reasons{}
	}
	return t.learned.at(at).why
}

func (l *learning) at(at time.Time) lesson {
	if !l.Bids && !at.Before(l.Start.Add(l.Patience)) {
		return lesson{Rule{Factor: One}, Reasons{Basis: Waited}}
	}
	return l.byHour[(hourOf(at)%hoursInWeek+hoursInWeek)%hoursInWeek]()
}

// fillSlots keeps, of each slot, the price that a bid had to beat or that a buyer could have had.
func (l *learning) fillSlots(history []Observation) {
	history = slices.DeleteFunc(slices.Clone(history), func(o Observation) bool {
		outOfRange := o.At.After(l.Start) || l.Start.Sub(o.At) > memory
		unpriced := o.InStock && o.Price.Amount <= 0
		return outOfRange || unpriced
	})
	slices.SortStableFunc(history, func(a, b Observation) int { return a.At.Compare(b.At) })
	for _, o := range history {
		if o.InStock {
			l.currency = o.Price.Currency
		}
	}
	for _, o := range history {
		s := slot{start: o.At.Truncate(slotLength), price: soldOut}
		if o.InStock {
			s.price = o.Price.Amount
		}
		switch last := len(l.slots) - 1; {
		case o.InStock && o.Price.Currency != l.currency, l.Bids && !o.InStock:
		case last < 0 || !l.slots[last].start.Equal(s.start):
			l.slots = append(l.slots, s)
		case l.Bids:
			l.slots[last].price = max(l.slots[last].price, s.price)
		default:
			l.slots[last].price = min(l.slots[last].price, s.price)
		}
	}
}

// lookAhead notes what followed each slot, where the observations reach at least half way.
func (l *learning) lookAhead() {
	horizon := l.Patience
	if l.Bids {
		horizon = min(l.Length, memory/4)
	}
	end := 0
	for i := range l.slots {
		s := &l.slots[i]
		for end = max(end, i+1); end < len(l.slots) && l.slots[end].start.Sub(s.start) <= horizon; {
			end++
		}
		if l.slots[end-1].start.Sub(s.start)+slotLength < horizon/2 {
			continue
		}
		low, high := s.price, s.price
		for _, next := range l.slots[i:end] {
			low, high = min(low, next.price), max(high, next.price)
		}
		s.low = low
		if l.Bids {
			s.rise = high.scale(int64(One), int64(s.price))
		}
	}
}

// cycle is the period with which a basis takes the market to repeat itself, in hours.
func (b Basis) cycle() int64 {
	return max(map[Basis]int64{SameWeekday: hoursInWeek, SameHours: hoursInDay}[b], 1)
}

// sample returns, sorted, the known values of the slots in that many hours from hour on, and in how many different hours they lie.
func (l *learning) sample(basis Basis, hour, hours int64, value func(slot) Decimal) (values []Decimal, seen int64) {
	cycle, last := basis.cycle(), int64(-1)
	for _, s := range l.slots {
		at, v := hourOf(s.start), value(s)
		if v == 0 || (at-hour)%cycle >= hours {
			continue
		}
		values = append(values, v)
		if at != last {
			seen, last = seen+1, at
		}
	}
	slices.Sort(values)
	return values, seen
}

// closest samples on the most specific basis for which those hours were observed at least twice.
func (l *learning) closest(hour, hours int64, value func(slot) Decimal) (basis Basis, values []Decimal) {
	for _, basis = range []Basis{SameWeekday, SameHours, AllHours} {
		var seen int64
		values, seen = l.sample(basis, hour, hours, value)
		enoughOverall := basis == AllHours && seen >= fewestHours
		seenTwice := hours < basis.cycle() && seen >= 2*hours
		if enoughOverall || seenTwice {
			return basis, values
		}
	}
	return Thin, values
}

func quantile(sorted []Decimal, q float64) Decimal {
	return sorted[max(int(math.Ceil(q*float64(len(sorted))))-1, 0)]
}

// bid is the price that the market, in the hours that the job will run, passes about once in the job's length.
// The minimum bid of the moment bounds it on both sides, since the market's level may have moved.
func (l *learning) bid(hour int64) lesson {
	hours := int64((l.Length+time.Hour-1)/time.Hour) + 1 // it may start at the end of this one
	basis, prices := l.closest(hour, hours, func(s slot) Decimal { return s.price })
	why := Reasons{Basis: basis, Observations: len(prices), Hours: int(hours)}
	if basis == Thin {
		return lesson{Rule{Factor: thinMargin}, why}
	}
	why.Quantile = max(1-float64(slotLength)/float64(l.Length), 0.5)
	why.Floor, why.Ceiling = winningMargin, thinMargin
	if known, rises := l.closest(hour, 1, func(s slot) Decimal { return s.rise }); known != Thin {
		const hundredth = One / 100
		why.Ceiling = quantile(rises, usualRise).scale(int64(winningMargin), int64(One)) / hundredth * hundredth
	}
	base := Money{quantile(prices, why.Quantile), l.currency}
	return lesson{Rule{Factor: winningMargin, Base: base, floor: why.Floor, ceiling: why.Ceiling}, why}
}

// limit is the price that a hunt begun in this hour has had a fair chance of getting before its patience ran out.
func (l *learning) limit(hour int64) lesson {
	basis, lows := l.closest(hour, 1, func(s slot) Decimal { return s.low })
	why := Reasons{Basis: basis, Observations: len(lows), Hours: 1}
	if basis == Thin {
		return lesson{Rule{Factor: One}, why}
	}
	why.Quantile = fairChance
	price := quantile(lows, fairChance)
	if price == soldOut {
		why.Basis = Scarce
		return lesson{Rule{Factor: One}, why}
	}
	return lesson{Rule{Factor: driftMargin, Base: Money{max(price, l.lowestLately()), l.currency}}, why}
}

// lowestLately is the lowest price of the last day, if most of that was watched with cards in stock.
// An older price below it is taken to be no longer available.
func (l *learning) lowestLately() Decimal {
	prices, seen := l.sample(AllHours, 0, 1, func(s slot) Decimal {
		if s.price == soldOut || l.Start.Sub(s.start) > hoursInDay*time.Hour {
			return 0
		}
		return s.price
	})
	if seen < hoursInDay/2 {
		return 0
	}
	return prices[0]
}
