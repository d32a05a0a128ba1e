package hunt

import (
	"context"
	"time"
)

// Glance looks once on each account, for a caller that sets its own pace. One that is failing is left its rest,
// and one that has not answered within patience counts as empty.
func (h *Hunt) Glance(parent context.Context, patience time.Duration) (find Find, found bool, err error) {
	ctx, r, end := h.open(parent)
	defer end()
	for _, w := range h.Watches {
		if !w.failing || time.Until(w.due) <= 0 {
			r.start(ctx, w)
		}
	}
	for began, came := time.Now(), true; came && len(r.busy) > 0; {
		if len(r.finds) > 0 && !r.best(r.finds).Blind {
			patience = min(patience, firstPatience)
		}
		if came, err = r.await(ctx, patience-time.Since(began)); err != nil {
			return Find{}, false, err
		}
	}
	if len(r.finds) == 0 {
		return Find{}, false, nil
	}
	return r.choose(), true, nil
}
