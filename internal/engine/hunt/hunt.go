// Package hunt watches accounts until one has something to take within the user's limit.
// It spends no money: package market places the orders.
package hunt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Hunt is one run's search. It is not safe for concurrent use, and calls Emit only from its caller's goroutine.
type Hunt struct {
	// Watches are in the user's order, which decides between prices that cannot be compared.
	Watches []*Watch
	Rates   bidding.Rates
	Eager   bool
	// MaySuggestEager is set for a user who has not chosen a pace. The hunt clears it once it has made the suggestion.
	MaySuggestEager bool
	// MaxPolls, for each watch, and Deadline may be zero for no limit.
	MaxPolls int
	Deadline time.Time
	// Avoid lists the keys of bad machines.
	Avoid []string
	// SharedPolls is nil for a hunt that is alone in its process.
	SharedPolls *SharedPolls

	Now    clock.Clock
	Random func() float64
	Emit   func(event.Body)

	began time.Time
}

// Find is something to take now.
type Find struct {
	Candidate
	Watch *Watch
	// Poll is the event of the poll that showed it. It has not been emitted, so as not to delay the order.
	Poll *event.Poll
}

// Polls returns the most polls that any watch has made.
func (h *Hunt) Polls() (count int) {
	for _, w := range h.Watches {
		count = max(count, w.Polls)
	}
	return count
}

// Next polls until it finds something. When a limit is reached, the error is a message with that status.
func (h *Hunt) Next(parent context.Context) (Find, error) {
	ctx := parent
	if !h.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.Deadline.Sub(h.Now()))
		defer cancel()
	}
	find, err := h.play(ctx)
	switch {
	case parent.Err() != nil:
		return Find{}, parent.Err()
	case ctx.Err() != nil, h.overdue():
		return Find{}, msg.OutOfTime.With("looks", h.Polls())
	}
	return find, err
}

// overdue reports whether the deadline has passed. It uses the wall clock, because timers stand still while a laptop sleeps.
func (h *Hunt) overdue() bool { return !h.Deadline.IsZero() && h.Now().After(h.Deadline) }

func (h *Hunt) outOfPolls(w *Watch) bool { return h.MaxPolls > 0 && w.Polls >= h.MaxPolls }

// best returns the find that the user would choose.
func (h *Hunt) best(finds []Find) Find {
	slices.SortFunc(finds, func(a, b Find) int { return slices.Index(h.Watches, a.Watch) - slices.Index(h.Watches, b.Watch) })
	return slices.MinFunc(finds, func(a, b Find) int {
		if a.Blind != b.Blind { // a card that has been seen is the better bet
			return map[bool]int{true: 1, false: -1}[a.Blind]
		}
		byPrice := 0
		if price, ok := h.Rates.Convert(b.cost(), a.Price.Currency); ok {
			byPrice = cmp.Compare(a.cost().Amount, price.Amount)
		}
		return cmp.Or(cmp.Compare(a.Watch.missed[a.Key()], b.Watch.missed[b.Key()]), cmp.Compare(a.Rank, b.Rank), byPrice)
	})
}

// Missed tells the hunt that a find could not be taken.
func (h *Hunt) Missed(find Find) {
	w := find.Watch
	w.missed[find.Key()]++
	w.pace.errors.Reset()
}

// Unanswered tells the hunt of an order that failed for now. On a blind market, where the order is the poll, it is not counted as one.
func (h *Hunt) Unanswered(find Find, err error, retryAfter time.Duration) {
	if find.Blind {
		find.Watch.Polls--
	}
	h.Failed(find.Watch, err, retryAfter)
}

// Failed tells the hunt of a request that may work later.
func (h *Hunt) Failed(w *Watch, err error, retryAfter time.Duration) {
	wait := w.pace.afterError(time.Now(), retryAfter)
	w.waitFor(wait)
	w.failing = true
	h.Emit(&event.Warning{Message: msg.MarketHiccup.With("account", w.Account.Name, "detail", err, "wait", wait)})
}

// Drop goes on without an account that has failed for good. If it is the last, its error is returned.
func (h *Hunt) Drop(w *Watch, err error) error {
	if err = w.Account.Explain(err); len(h.Watches) == 1 {
		return err
	}
	h.Watches = slices.DeleteFunc(h.Watches, func(other *Watch) bool { return other == w })
	h.Emit(&event.Warning{Message: msg.SharedDropped.With("place", w.Account.Name, "detail", err)})
	return nil
}

func (h *Hunt) warnOfSkipped(w *Watch) {
	for _, warning := range w.Warnings() {
		h.Emit(&event.Warning{Message: warning})
	}
}

// sayIfOnlyPrice tells the user, once for each limit, that cards are free and only their price is too high.
func (h *Hunt) sayIfOnlyPrice(w *Watch, candidates []Candidate) {
	tooDear := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Refused != event.TooDear })
	if len(tooDear) == 0 {
		return
	}
	cheapest := slices.MinFunc(tooDear, func(a, b Candidate) int { return cmp.Compare(a.Price.Amount, b.Price.Amount) })
	if limit := w.Limit.For(cheapest.Model.Name).At(h.Now(), cheapest.Price); limit != w.saidLimit {
		w.saidLimit = limit
		h.Emit(&event.Notice{Message: msg.OnlyThePrice.With("gpu", cheapest.Model.Name, "price", cheapest.Price, "limit", limit)})
	}
}
