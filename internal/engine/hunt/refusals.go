package hunt

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// MaxRefusals is how many orders in a row may fail before their hosts are given up, and how many hosts before the account is.
	MaxRefusals = 5
	// unknownCodePause is the time between the orders for a host that keeps being refused with an unknown code.
	unknownCodePause = time.Minute
)

// refusals are a watch's orders that have failed, other than by a lost race. Hosts and instances go by [Candidate.Key].
type refusals struct {
	// inARow has the host of each order since the last one that was won or lost fairly. givenUp are not tried again.
	inARow, givenUp []string
	// lastPoll is the poll that led to the latest of inARow.
	lastPoll int
	// unknownCodes counts the orders in a row that were refused for an unknown reason. warned is set once the user has heard.
	unknownCodes int
	warned       bool
	pausedUntil  map[string]time.Time
}

// bar reports whether a host is not to be ordered now.
func (r *refusals) bar(key string) bool {
	return slices.Contains(r.givenUp, key) || time.Now().Before(r.pausedUntil[key])
}

// Answered tells the hunt of an order that was won, or lost to a rival. Either shows that the account can order.
func (h *Hunt) Answered(find Find) {
	r := &find.Watch.refusals
	r.inARow, r.unknownCodes = nil, 0
}

// RefusedWithUnknownCode tells the hunt of a refusal that may be a new way of saying sold out. Such refusals never end the hunt:
// after several, the user is warned, and the orders are spaced out.
func (h *Hunt) RefusedWithUnknownCode(find Find, err error) {
	r := &find.Watch.refusals
	if r.unknownCodes++; r.unknownCodes < MaxRefusals {
		return
	}
	if !r.warned {
		r.warned, r.pausedUntil = true, map[string]time.Time{}
		h.Emit(&event.Warning{Message: msg.KeepsRefusing.With("account", find.Watch.Account.Name, "count", r.unknownCodes, "detail", err)})
	}
	r.pausedUntil[find.Key()] = time.Now().Add(unknownCodePause)
}

// Refused tells the hunt of an order that would be refused again. It counts as in [Hunt.Void].
func (h *Hunt) Refused(find Find, err error) error {
	// A full host may refuse in generic words. If a poll since has found nothing to order, it was a race.
	if r := &find.Watch.refusals; find.Poll != nil && find.Poll.Look != r.lastPoll+1 {
		r.inARow = nil
	}
	return h.Void(find, err)
}

// Void tells the hunt of an order that has had no effect. After several in a row it gives their hosts up.
// It drops the account, with that error, if there is nothing else to wait for, or if the fault is evidently not the hosts'.
func (h *Hunt) Void(find Find, err error) error {
	w, r := find.Watch, &find.Watch.refusals
	r.inARow, r.lastPoll = append(r.inARow, find.Key()), w.Polls
	if len(r.inARow) < MaxRefusals {
		return nil
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(r.inARow)))
	r.inARow, r.givenUp = nil, append(r.givenUp, hosts...)
	if len(r.givenUp) >= MaxRefusals || !slices.ContainsFunc(w.latest, r.worthWaitingFor) {
		return h.Drop(w, err)
	}
	h.Emit(&event.Warning{Message: msg.OffersGivenUp.With("account", w.Account.Name, "count", MaxRefusals, "detail", err, "hosts", hosts)})
	return nil
}

// worthWaitingFor reports whether a candidate can be ordered now, or once it has cards at the right price.
func (r *refusals) worthWaitingFor(c Candidate) bool {
	transient := []event.Refusal{"", event.TooFew, event.TooDear, event.Changing, event.InUse, event.OrdersRefused}
	return slices.Contains(transient, c.Refused) && !slices.Contains(r.givenUp, c.Key())
}
