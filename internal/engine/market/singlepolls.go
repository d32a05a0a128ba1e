package market

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file has the single polls of a run with a deadline, whose policy sets the pace.

// spotMarkets leaves out those where only an order tells the stock: nothing could be learnt of them while the job runs.
func (h *Hunter) spotMarkets() []*Market {
	return slices.DeleteFunc(slices.Clone(h.as.All), func(m *Market) bool { return !m.SpotFor(h.as.Request) || m.Traits().Blind })
}

// MaySpot reports whether any market may still rent this pool spot.
func (h *Hunter) MaySpot() bool { return len(h.spotMarkets()) > 0 && !h.spotDropped }

// DropSpot gives spot up for good, and says why.
func (h *Hunter) DropSpot(cause error) {
	h.spotDropped = true
	h.as.Log.Warn(msg.SpotDropped.With("detail", cause))
}

// PollOnDemand polls the open hunt once. The poll is shown only if shown is set.
func (h *Hunter) PollOnDemand(ctx context.Context, timeout time.Duration, shown bool) (hunt.Find, bool, error) {
	return h.pollOnce(ctx, h.main, timeout, shown)
}

// PollSpot polls for spot once, and gives it up if it is refused for good.
func (h *Hunter) PollSpot(ctx context.Context, timeout time.Duration, shown bool) (find hunt.Find, found bool) {
	err := h.openSpot(ctx, timeout)
	if err == nil {
		find, found, err = h.pollOnce(ctx, h.spot, timeout, shown)
	}
	if err != nil && ctx.Err() == nil && !transient(err) && !errors.Is(err, context.DeadlineExceeded) {
		h.DropSpot(err)
	}
	return find, found
}

func (h *Hunter) openSpot(ctx context.Context, timeout time.Duration) (err error) {
	if h.spot != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := *h.as.Request
	h.spot, _, err = h.newHunt(ctx, h.spotMarkets(), &request, nil)
	return cmp.Or(ctx.Err(), err)
}

func (h *Hunter) pollOnce(ctx context.Context, polled *hunt.Hunt, timeout time.Duration, shown bool) (hunt.Find, bool, error) {
	polled.Avoid, _ = h.avoided()
	polled.MaxPolls = 0
	polled.Emit = func(body event.Body) {
		if poll, ok := body.(*event.Poll); ok {
			poll.NextIn = 0 // the pace is not the hunt's
		}
		if _, warning := body.(*event.Warning); shown || warning {
			h.as.Log.Emit(body)
		}
	}
	find, found, err := polled.PollOnce(ctx, timeout)
	if found {
		find.Watch.Record()
	}
	return find, found, err
}
