package hunt

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Survey polls without waiting for a card: once on each account, or through up to that many pages of a market.
func (h *Hunt) Survey(ctx context.Context, pages int) (Find, error) {
	var finds []Find
	for _, w := range slices.Clone(h.Watches) {
		all, err := w.Gather(ctx, h.Now, pages, func(seen []Candidate) bool { _, ok := w.best(seen); return ok })
		if err != nil {
			if err = h.Drop(w, err); err != nil {
				return Find{}, err
			}
			continue
		}
		h.warnOfSkipped(w)
		if !slices.ContainsFunc(all, func(c Candidate) bool { return c.Blind }) {
			h.Emit(&event.Poll{Account: w.Account.Name, Look: 1, Stock: summarize(all), OneOfMany: len(h.Watches) > 1})
		}
		if best, ok := w.best(all); ok {
			finds = append(finds, Find{Candidate: best, Watch: w})
		} else {
			h.sayIfOnlyPrice(w, all)
		}
	}
	if len(finds) == 0 {
		return Find{}, msg.NothingToTake.With()
	}
	return h.best(finds), nil
}

// Gather returns the judged candidates of up to that many pages, or fewer if enough says so.
func (w *Watch) Gather(ctx context.Context, now clock.Clock, pages int, enough func([]Candidate) bool) ([]Candidate, error) {
	market, paged := w.Source.(*Market)
	if paged {
		market.inOrder = true
	}
	var all []Candidate
	for page := 1; ; page++ {
		candidates, err := account.Ask(ctx, w.Account, func(ctx context.Context) ([]Candidate, error) { return w.poll(ctx, now) })
		all = append(all, candidates...)
		if failure := w.seen.err; paged && ctx.Err() == nil && market.onlyThePageFailed(failure) {
			w.skipped.note(provider.Skipped{Part: fmt.Sprint("page ", page), Detail: failure.Error()})
			market.skipPage()
		} else if err != nil || !paged {
			return all, err
		}
		if page >= min(pages, market.pages) || enough(all) {
			slices.SortStableFunc(all, compare)
			return all, nil
		}
	}
}

// Observe polls once for the history's sake, so that, unlike a hunt, it fails if the poll cannot be recorded.
func (w *Watch) Observe(ctx context.Context, now clock.Clock) ([]event.Stock, error) {
	r := &report{by: w}
	r.reply, r.err = w.Source.fetch(ctx)
	candidates, err := w.takeIn(r, now(), nil)
	if err != nil {
		return nil, err
	}
	w.Polls++
	if err := w.Account.Limiter.Ledger.History().RecordPoll(w.unrecorded); err != nil {
		return nil, ledger.WriteFailure(err)
	}
	return summarize(candidates), nil
}
