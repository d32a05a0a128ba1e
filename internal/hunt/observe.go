package hunt

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Observe looks once for the history's sake, so that, unlike a hunt, it fails if the look cannot be recorded.
func (w *Watch) Observe(ctx context.Context, now clock.Clock) ([]event.Stock, error) {
	r := &report{by: w}
	r.reply, r.err = w.Source.fetch(ctx)
	candidates, err := w.takeIn(r, now(), nil)
	if err != nil {
		return nil, err
	}
	w.Looks++
	if err := w.Account.Budget.Ledger.RecordLook(w.unrecorded); err != nil {
		return nil, msg.LedgerWriteFailed.With("detail", err)
	}
	return summarize(candidates), nil
}
