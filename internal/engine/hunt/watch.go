package hunt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Source is what a watch polls: a [Market], [Instances] or [Clones].
type Source interface {
	// topic is the same for sources on one account that can use each other's replies.
	topic() string
	// fetch makes one request.
	fetch(ctx context.Context) (reply, error)
	// read returns what a reply shows, best first. It leaves the reply as it is.
	read(reply) ([]Candidate, error)
	// stock returns what the reply that was last read adds to the market's history.
	stock(reply) ledger.Poll
}

// reply is a page of a market, with its number, or an account's instances.
type reply struct {
	page      provider.Page
	number    int
	instances []provider.Claim
}

// Candidate is a host on the market, or one of the user's instances.
type Candidate struct {
	provider.Offer
	// GPUs is 0 for an instance that is wanted for its disk alone.
	GPUs int
	// Rank is the place of its model, or of the instance, among those that the user named.
	Rank int
	// Blind is set if only an order, or a start, can tell whether it is there.
	Blind bool
	// Claim is set for the user's own instance.
	Claim *provider.Claim
	// Original is set for a host that would get a clone of that instance.
	Original *provider.Claim
	// Refused is empty if it can be taken.
	Refused event.Refusal
}

// Key is what a hunt avoids when this candidate turns out bad.
func (c Candidate) Key() string {
	if c.Claim != nil {
		return c.Claim.ID
	}
	return c.Host
}

// Running reports whether the candidate is an instance that is already on as it is wanted.
func (c Candidate) Running() bool {
	return c.Claim != nil && c.Claim.State == provider.Running && (!c.Claim.WithoutGPU || c.GPUs == 0)
}

// Unpriced reports whether only an order can tell what it costs.
func (c Candidate) Unpriced() bool { return c.Blind && c.Claim == nil }

// cost is what a GPU-hour would be charged at.
func (c Candidate) cost() bidding.Money { return c.Bid.Or(c.Price) }

// Watch is a hunt's part on one account.
type Watch struct {
	Account *account.Account
	Source  Source
	Limit   bidding.Limit
	// Polls counts those made so far.
	Polls int
	// Contested makes the watch begin at the eager pace, for [FastStart].
	Contested bool

	pace *pace
	// started is when the last poll began, due is when the next should, and period is the time between the two.
	started, due time.Time
	period       time.Duration
	failing      bool
	missed       map[string]int
	saidLimit    bidding.Money
	refusals     refusals
	skipped      skippedParts
	// latest are the candidates of the last poll.
	latest []Candidate

	// feed is where the watch shares its polls during a round. seen is the last report that it has read.
	feed *feed
	seen *report
	// unrecorded is its own last poll, until that is in the history.
	unrecorded ledger.Poll
}

func (w *Watch) waitFor(wait time.Duration) {
	w.due = time.Now().Add(wait)
	w.period = min(w.due.Sub(w.started), max(wait, longestWait))
}

// blind reports whether the order is the watch's only poll.
func (w *Watch) blind() bool {
	market, ok := w.Source.(*Market)
	return ok && market.Blind
}

// sameOffers reports whether two watches see the same offers.
func (w *Watch) sameOffers(other *Watch) bool {
	_, isMarket := w.Source.(*Market)
	a, b := w.Account.Config, other.Account.Config
	return w == other || isMarket && a.Provider == b.Provider && a.BaseURL == b.BaseURL
}

// poll asks the market now, and judges what it sees.
func (w *Watch) poll(ctx context.Context, now clock.Clock) ([]Candidate, error) {
	r := &report{by: w}
	r.reply, r.err = w.Source.fetch(ctx)
	defer w.Record()
	return w.takeIn(r, now(), nil)
}

// takeIn judges a report without the cards that other hunts have reserved, and reserves the best of the rest.
func (w *Watch) takeIn(r *report, now time.Time, avoid []string) ([]Candidate, error) {
	w.seen = r
	if r.err != nil {
		return nil, r.err
	}
	candidates, err := w.Source.read(r.reply)
	w.latest = candidates
	w.skipped.note(r.page.Skipped...)
	if r.by == w {
		w.unrecorded = w.Source.stock(r.reply)
		w.unrecorded.Account, w.unrecorded.At = w.Account.Name, now
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range candidates {
		c := &candidates[i]
		c.Idle -= r.reserved[c.Key()]
		c.Refused = w.judge(*c, now)
		if slices.Contains(avoid, c.Key()) {
			c.Refused = event.Avoided
		}
		if c.Spot && !c.Running() {
			c.Bid = w.Limit.For(c.Model.Name).At(now, c.Price)
		}
	}
	if r.reserved != nil {
		w.reserveBest(r, candidates)
	}
	return candidates, err
}

// reserveBest reserves the cards of the best candidate, after refusing those that other processes have reserved.
func (w *Watch) reserveBest(r *report, candidates []Candidate) {
	for best, ok := w.best(candidates); ok; best, ok = w.best(candidates) {
		if w.reserveAcrossProcesses(r, best) {
			r.reserved[best.Key()] += best.GPUs
			return
		}
		for i, c := range candidates {
			if c.Key() == best.Key() && c.Refused == "" {
				candidates[i].Idle, candidates[i].Refused = 0, event.TooFew
			}
		}
	}
}

// Record adds the watch's last poll to the market's history. After a find, it is called only once the order has left.
func (w *Watch) Record() {
	if book := w.Account.Limiter.Ledger; book != nil && len(w.unrecorded.Stock) > 0 {
		_ = book.History().RecordPoll(w.unrecorded) // a hunt does not depend on it
	}
	w.unrecorded = ledger.Poll{}
}

func (w *Watch) judge(c Candidate, now time.Time) event.Refusal {
	switch {
	case c.Refused != "", c.Running(), c.GPUs == 0:
		return c.Refused
	case c.Idle < c.GPUs:
		return event.TooFew
	case !c.Unpriced() && !w.Limit.For(c.Model.Name).Allows(now, c.Price):
		return event.TooDear
	case w.refusals.bar(c.Key()):
		return event.OrdersRefused
	}
	return ""
}

// best prefers the host that has refused the fewest orders, so that one that only seems free cannot starve the rest.
func (w *Watch) best(candidates []Candidate) (Candidate, bool) {
	open := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Refused != "" })
	if len(open) == 0 {
		return Candidate{}, false
	}
	return slices.MinFunc(open, func(a, b Candidate) int { return cmp.Compare(w.missed[a.Key()], w.missed[b.Key()]) }), true
}

// summarize adds up idle cards by model and by why they are refused. The user's instances are listed one by one, also when their hosts are full.
func summarize(candidates []Candidate) []event.Stock {
	stock := []event.Stock{}
	for _, c := range candidates {
		line := event.Stock{GPU: c.Model.Name, Idle: c.Idle, Price: event.Price(c.Price), Refused: c.Refused}
		same := slices.IndexFunc(stock, func(s event.Stock) bool { return s.GPU == line.GPU && s.Refused == line.Refused })
		switch {
		case c.Blind: // its cards are a guess
		case c.Claim != nil:
			line.Instance = cmp.Or(c.Claim.Name, c.Claim.ID)
			stock = append(stock, line)
		case c.Idle == 0:
		case same < 0:
			stock = append(stock, line)
		default:
			stock[same].Idle += line.Idle
			stock[same].Amount = min(stock[same].Amount, line.Amount)
		}
	}
	return stock
}
