package market

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// pollPreferred reports whether the preferred machine can be started now. It asks only once, and any trouble counts as a no:
// the hunt for a new machine then meets that trouble too.
func (h *Hunter) pollPreferred(ctx context.Context) (find hunt.Find, found bool) {
	const timeout = 70 * time.Second // a poll may have to wait its turn within the rate limit
	earlier := h.Preferred
	if earlier == nil {
		return find, false
	}
	h.Preferred = nil
	m := h.as.Named(earlier.Account)
	if m == nil || !provider.Has[provider.Starter](m.Provider) {
		return find, false
	}
	if others, err := h.as.otherRunsOn(m, earlier.Instance); err != nil || len(others) > 0 {
		return find, false
	}
	request := h.as.Request.Clone()
	request.Instances, request.AllowRestart = []string{earlier.Instance}, false
	var err error
	if h.preferred, _, err = h.newHunt(ctx, []*Market{m}, &request, nil); err != nil {
		return find, false
	}
	find, found, _ = h.pollOnce(ctx, h.preferred, timeout, false)
	if found {
		h.as.Log.Notice(msg.Reusing.With("instance", earlier.Instance, "name", h.as.Name))
	}
	return find, found
}
