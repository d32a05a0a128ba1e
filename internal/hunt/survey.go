package hunt

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Survey looks without waiting for a card: once, or through up to that many pages of a market.
func (h *Hunt) Survey(ctx context.Context, pages int) (Find, error) {
	all, err := h.Gather(ctx, pages, func(seen []Candidate) bool { _, ok := h.best(seen); return ok })
	if err != nil {
		return Find{}, err
	}
	poll := &event.Poll{Account: h.Account.Name, Look: 1, Stock: summarize(all)}
	if best, ok := h.best(all); ok {
		return Find{best, poll}, nil
	}
	h.Emit(poll)
	h.sayIfOnlyPrice(all)
	return Find{}, msg.NothingToTake.With()
}

// Gather returns the judged candidates of up to that many pages, or fewer if enough says so.
func (h *Hunt) Gather(ctx context.Context, pages int, enough func([]Candidate) bool) ([]Candidate, error) {
	market, paged := h.Source.(*Market)
	if paged {
		market.inOrder = true
	}
	var all []Candidate
	for page := 1; ; page++ {
		candidates, err := account.Ask(ctx, h.Account, h.look)
		if all = append(all, candidates...); err != nil || !paged {
			return all, err
		}
		if page >= min(pages, market.pages) || enough(all) {
			slices.SortStableFunc(all, market.compare)
			return all, nil
		}
	}
}
