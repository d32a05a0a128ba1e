// Package hunt watches one account until there is something to take within the user's limit.
// It spends no money: taking is the life cycle's business.
package hunt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Source is what a hunt watches.
type Source interface {
	// Look makes one request, and returns what it shows, best first.
	Look(ctx context.Context) ([]Candidate, error)
}

// Candidate is a host on the market, or one of the user's instances.
type Candidate struct {
	provider.Offer
	GPUs int
	// Claim is set for the user's own instance.
	Claim *provider.Claim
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

// Running reports whether the candidate is an instance that is already on with its cards.
func (c Candidate) Running() bool {
	return c.Claim != nil && c.Claim.State == provider.Running && !c.Claim.WithoutGPU
}

// Hunt is one run's search. It is not safe for concurrent use.
type Hunt struct {
	Account *account.Account
	Source  Source
	Limit   bidding.Limit
	Eager   bool
	// MaxLooks and Deadline may be zero for no limit. Looks counts those made so far.
	MaxLooks, Looks int
	Deadline        time.Time
	// Avoid lists the keys of bad machines.
	Avoid []string

	Now    clock.Clock
	Random func() float64
	Emit   func(event.Body)

	pace      *pace
	wait      time.Duration
	missed    map[string]int
	saidLimit bidding.Money
}

// Find is something to take now.
type Find struct {
	Candidate
	// Poll is the look that showed it. It is not yet emitted: the order goes first.
	Poll *event.Poll
}

// Next looks until it finds something. When a limit is reached, the error is a message with that status.
func (h *Hunt) Next(ctx context.Context) (Find, error) {
	if h.pace == nil {
		h.pace, h.missed = newPace(h.Account.Budget.Spacing(), h.Eager, h.Random), map[string]int{}
	}
	for {
		candidates, err := h.lookWhenDue(ctx)
		if retryAfter, passing := account.Passing(err); passing {
			h.Failed(err, retryAfter)
			continue
		} else if err != nil {
			return Find{}, err
		}

		h.Looks++
		poll := &event.Poll{Account: h.Account.Name, Look: h.Looks, MaxLooks: h.MaxLooks, Stock: summarize(candidates)}
		if best, ok := h.best(candidates); ok {
			h.wait = 0
			return Find{best, poll}, nil
		}
		if h.wait = h.pace.afterEmpty(time.Now()); !h.outOfLooks() {
			poll.NextIn = event.SecondsOf(h.wait)
		}
		h.Emit(poll)
		h.sayIfOnlyPrice(candidates)
	}
}

func (h *Hunt) outOfLooks() bool { return h.MaxLooks > 0 && h.Looks >= h.MaxLooks }

func (h *Hunt) lookWhenDue(parent context.Context) ([]Candidate, error) {
	if h.outOfLooks() {
		return nil, msg.OutOfRetries.With("looks", h.Looks)
	}
	ctx := parent
	if !h.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.Deadline.Sub(h.Now()))
		defer cancel()
	}
	err := clock.Sleep(ctx, h.wait)
	var slot context.Context
	if err == nil {
		slot, err = h.Account.Budget.Reserve(ctx, budget.Look)
	}
	var candidates []Candidate
	if err == nil {
		h.pace.looking(time.Now())
		candidates, err = h.look(slot)
	}
	switch {
	case parent.Err() != nil:
		return nil, parent.Err()
	// The wall clock too: timers stand still while a laptop sleeps.
	case ctx.Err() != nil, !h.Deadline.IsZero() && h.Now().After(h.Deadline):
		return nil, msg.OutOfTime.With("looks", h.Looks)
	}
	return candidates, err
}

// look looks once, at once, and judges what it sees.
func (h *Hunt) look(ctx context.Context) ([]Candidate, error) {
	candidates, err := h.Source.Look(ctx)
	now := h.Now()
	for i := range candidates {
		candidates[i].Refused = h.judge(candidates[i], now)
	}
	return candidates, err
}

func (h *Hunt) judge(c Candidate, now time.Time) event.Refusal {
	switch {
	case slices.Contains(h.Avoid, c.Key()):
		return event.Avoided
	case c.Refused != "", c.Running():
		return c.Refused
	case c.Idle < c.GPUs:
		return event.TooFew
	case !h.Limit.Allows(now, c.Price):
		return event.TooDear
	}
	return ""
}

// best prefers what has refused us least, so that one host that only seems free cannot starve the rest.
func (h *Hunt) best(candidates []Candidate) (Candidate, bool) {
	open := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Refused != "" })
	if len(open) == 0 {
		return Candidate{}, false
	}
	return slices.MinFunc(open, func(a, b Candidate) int { return cmp.Compare(h.missed[a.Key()], h.missed[b.Key()]) }), true
}

// Missed tells the hunt that its last find could not be taken.
func (h *Hunt) Missed(find Find) {
	h.missed[find.Key()]++
	h.pace.sawCard()
	h.wait = h.pace.afterEmpty(time.Now())
}

// Failed tells the hunt of a request that may work later.
func (h *Hunt) Failed(err error, retryAfter time.Duration) {
	h.wait = h.pace.afterError(time.Now(), retryAfter)
	h.Emit(&event.Warning{Message: msg.MarketHiccup.With("account", h.Account.Name, "detail", err, "wait", h.wait)})
}

// sayIfOnlyPrice says, once for each limit, that nothing else keeps the user waiting.
func (h *Hunt) sayIfOnlyPrice(candidates []Candidate) {
	dear := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Refused != event.TooDear })
	if len(dear) == 0 {
		return
	}
	cheapest := slices.MinFunc(dear, func(a, b Candidate) int { return cmp.Compare(a.Price.Amount, b.Price.Amount) })
	if limit := h.Limit.At(h.Now(), cheapest.Price); limit != h.saidLimit {
		h.saidLimit = limit
		h.Emit(&event.Notice{Message: msg.OnlyThePrice.With("gpu", cheapest.Model.Name, "price", cheapest.Price, "limit", limit)})
	}
}

// summarize adds up idle cards by model and fate. The user's instances are listed one by one, also when their hosts are full.
func summarize(candidates []Candidate) []event.Stock {
	stock := []event.Stock{}
	for _, c := range candidates {
		line := event.Stock{GPU: c.Model.Name, Idle: c.Idle, Price: event.Price(c.Price), Refused: c.Refused}
		same := slices.IndexFunc(stock, func(s event.Stock) bool { return s.GPU == line.GPU && s.Refused == line.Refused })
		switch {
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
