package hunt

import (
	"context"
	"time"
)

// PollOnce polls once on each account, for a caller that sets its own pace. An account that is backing off after an error
// is skipped, and one that has not answered within the timeout counts as empty.
func (h *Hunt) PollOnce(parent context.Context, timeout time.Duration) (find Find, found bool, err error) {
	ctx, r, end := h.open(parent)
	defer end()
	for _, w := range h.Watches {
		if !w.failing || time.Until(w.due) <= 0 {
			r.start(ctx, w)
		}
	}
	for began, came := time.Now(), true; came && len(r.busy) > 0; {
		if len(r.finds) > 0 && !r.best(r.finds).Blind {
			timeout = min(timeout, firstTimeout)
		}
		if came, err = r.await(ctx, timeout-time.Since(began)); err != nil {
			return Find{}, false, err
		}
	}
	if len(r.finds) == 0 {
		return Find{}, false, nil
	}
	return r.choose(), true, nil
}
