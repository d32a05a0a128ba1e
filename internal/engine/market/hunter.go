package market

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// maxBadMachines ends a hunt whose trouble is evidently not the machines', before it has paid for many.
const maxBadMachines = 3

// Hunter waits for something to take. It spends nothing.
type Hunter struct {
	// Unattended makes it ride out an outage when it opens a hunt. Someone who has just resumed the run is told instead.
	Unattended bool
	// Preferred, if set, is an earlier run's lease. Its machine is polled once before the hunt for a new one begins.
	Preferred *model.Lease
	// Others, if set, returns other pools' leases whose bad machines are avoided too.
	Others func() []*model.Lease

	as *Accounts
	// main is nil until a hunt is open. In a run with a deadline it is for on-demand, and spot is the other.
	main, spot *hunt.Hunt
	// preferred is the hunt that has polled for the preferred machine.
	preferred *hunt.Hunt
	// spotDropped is set once no market will rent this pool spot.
	spotDropped bool
	// tokenRefusedAt is monotonic.
	tokenRefusedAt time.Time
	// unanswered is the latest order, if this process has sent it and got no clear answer.
	unanswered *failedOrder
	// sameDisk is as in [Preflight].
	sameDisk *model.Lease
}

// NewHunter returns a hunter on those markets.
func NewHunter(as *Accounts) *Hunter { return &Hunter{as: as} }

// Preflight is for the first opening of a hunt, when the user is there to be asked.
type Preflight struct {
	DryRun bool
	// Rehearse is set if the job's setup is to be tried without a GPU first.
	Rehearse bool
	// UploadBytes is the room that the job's files need.
	UploadBytes int64
	// SameDisk, if set, is an earlier run's lease whose disk has the checkpoints to carry on from.
	SameDisk *model.Lease
}

// IsOpen reports whether this process has opened a hunt.
func (h *Hunter) IsOpen() bool { return h.main != nil }

// StartOver drops the hunt, so that the next one is built anew. By then nobody may be there.
func (h *Hunter) StartOver() { h.main, h.Unattended = nil, true }

// Open fetches everything that a poll and an order need. first is nil for a pool that is under way.
func (h *Hunter) Open(ctx context.Context, first *Preflight) (err error) {
	markets, request := h.as.All, *h.as.Request
	if request.HasDeadline() {
		request = request.OnDemand()
	}
	if scope := h.as.Owner.Scope(); scope.Bound != nil {
		markets = []*Market{h.as.Named(scope.Bound.Account)}
		if scope.OnlyOnDisk {
			request.Instances = []string{scope.Bound.Instance}
		} else if len(request.Instances) == 0 {
			request.Regions = []string{scope.Bound.Region}
		}
	}
	if first != nil {
		h.sameDisk = first.SameDisk
	}
	h.main, markets, err = h.newHunt(ctx, markets, &request, first)
	if err == nil && first != nil {
		h.as.Keep(markets...)
	}
	return err
}

// newHunt also returns the markets that take part.
func (h *Hunter) newHunt(ctx context.Context, markets []*Market, request *job.Request, first *Preflight) (_ *hunt.Hunt, _ []*Market, err error) {
	as := h.as
	var sources map[*Market]hunt.Source
	if len(request.Instances) == 0 {
		sources, err = offerSearch{as, request, first}.open(ctx, markets)
	} else {
		sources, err = ownInstances{as, first, h.sameDisk}.open(ctx, markets, request)
	}
	if err != nil {
		return nil, nil, err
	}
	markets = slices.DeleteFunc(slices.Clone(markets), func(m *Market) bool { return sources[m] == nil })
	opened := &hunt.Hunt{
		Rates: as.Config.Rates(), Eager: request.Eager, MaxPolls: request.MaxRetries, MaySuggestEager: first != nil && request.LeavesPaceOpen(),
		SharedPolls: as.Env.SharedPolls, Now: as.Env.Now, Random: as.Env.Random, Emit: func(body event.Body) { as.Log.Emit(body) },
	}
	for _, m := range markets {
		limit, err := as.Limit(m, request.Spot)
		if err != nil {
			return nil, nil, err
		}
		watch := &hunt.Watch{Account: m.Account, Source: sources[m], Limit: limit, Polls: as.Pool.Polls}
		// A fast start would use up a number of polls several times sooner than the user expects.
		if request.LeavesPaceOpen() && request.MaxRetries == 0 && len(request.Instances) == 0 {
			watch.Contested = pricehistory.Contested(as.Env.Ledger, m.Name, request.Types, request.BidsAt(m.Provider), as.Env.Now())
		}
		opened.Watches = append(opened.Watches, watch)
	}
	return opened, markets, nil
}

// Survey returns what would be taken now.
func (h *Hunter) Survey(ctx context.Context) (hunt.Find, error) {
	const pages = 3 // nearly all free hosts are on the first pages
	return h.main.Survey(ctx, pages)
}

// Next waits for something to take. A token that expires only interrupts it.
func (h *Hunter) Next(ctx context.Context) (hunt.Find, error) {
	for {
		find, err := h.nextWithTheseTokens(ctx)
		if errors.Is(err, errNewToken) {
			continue
		}
		if !h.AwaitsToken(err) {
			return find, err
		}
		if err := h.AwaitToken(ctx, err); err != nil {
			return hunt.Find{}, err
		}
	}
}

func (h *Hunter) nextWithTheseTokens(ctx context.Context) (hunt.Find, error) {
	if err := h.Ready(ctx); err != nil {
		return hunt.Find{}, err
	}
	if find, found := h.pollPreferred(ctx); found {
		return find, nil
	}
	scope := h.as.Owner.Scope()
	h.main.Avoid, _ = h.avoided()
	h.main.Avoid = append(h.main.Avoid, h.as.hostsOfOwnBids()...)
	if h.Others != nil {
		theirs, _ := h.badAmong(h.Others())
		h.main.Avoid = append(h.main.Avoid, theirs...)
	}
	h.main.Deadline = scope.Ends
	hunting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	h.main.Emit = func(body event.Body) {
		h.as.Pool.Polls = h.main.Polls()
		h.as.Log.Emit(body)
		h.as.Leaks().Watch(ctx)
		if h.mindTokens(body) {
			interrupt()
		}
	}
	find, err := h.main.Next(hunting)
	h.as.Pool.Polls = h.main.Polls()
	switch {
	case msg.OutOfTime.Is(err) && scope.Why != nil:
		return find, scope.Why
	case errors.Is(err, context.Canceled) && ctx.Err() == nil:
		return find, errNewToken
	}
	return find, err
}

// Ready opens the hunt, unless it is time to give up.
func (h *Hunter) Ready(ctx context.Context) error {
	avoid, rejected := h.avoided()
	usable := func(instance string) bool { return !slices.Contains(avoid, instance) }
	instances, scope := h.as.Request.Instances, h.as.Owner.Scope()
	noneLeft := len(instances) > 0 && !slices.ContainsFunc(instances, usable) || scope.OnlyOnDisk && !usable(scope.Bound.Instance)
	if rejected >= maxBadMachines || noneLeft {
		return msg.TooManyBadMachines.With("count", rejected)
	}
	if err := h.checkInTime(); err != nil {
		return err
	}
	return h.reopen(ctx)
}

func (h *Hunter) reopen(ctx context.Context) error {
	if h.as.tokenChanged {
		h.main, h.spot, h.spotDropped, h.as.tokenChanged = nil, nil, false, false
	}
	for h.main == nil {
		err := h.Open(ctx, nil)
		if !transient(err) {
			return err
		}
		h.as.Log.Warn(msg.From(err))
		if !h.Unattended {
			return step.Detach{Status: msg.StatusFailed}
		}
		if err := h.checkInTime(); err != nil {
			return err
		}
		if err := clock.Sleep(ctx, time.Minute); err != nil {
			return err
		}
	}
	return nil
}

// avoided returns the instances and hosts that were rejected, and how many bad machines that makes.
func (h *Hunter) avoided() (keys []string, machines int) { return h.badAmong(h.as.Pool.Leases) }

func (h *Hunter) badAmong(leases []*model.Lease) (keys []string, machines int) {
	for _, l := range leases {
		if !l.Rejected || !l.Rented() || h.as.Named(l.Account) == nil {
			continue
		}
		traits := h.as.Named(l.Account).Traits()
		// Where only an order tells the price, that is how each pool of hosts is asked for it once.
		if askedPrice := traits.Blind && l.TooDear && l.Ownership == model.Created; !askedPrice {
			machines++
		}
		// The user's own instance has no substitute, and a failed boot is often a lost race. One that was on may just have gone off.
		existed := slices.Contains([]model.Ownership{model.PoweredOn, model.Borrowed, model.Inherited}, l.Ownership)
		if existed && l.SSH == "" {
			continue
		}
		keys = append(keys, l.Instance)
		if l.TooDear || !traits.Pooled { // where the market picks the host, the next machine is another
			keys = append(keys, l.Host)
		}
	}
	return keys, machines
}

// checkInTime gives up a hunt whose time is over.
func (h *Hunter) checkInTime() error {
	if scope := h.as.Owner.Scope(); !scope.Ends.IsZero() && h.as.Env.Now().After(scope.Ends) {
		return cmp.Or(scope.Why, msg.OutOfTime.With("looks", h.as.Pool.Polls))
	}
	return nil
}

// huntOf returns the hunt that made a find.
func (h *Hunter) huntOf(find hunt.Find) *hunt.Hunt {
	for _, other := range []*hunt.Hunt{h.spot, h.preferred} {
		if other != nil && slices.Contains(other.Watches, find.Watch) {
			return other
		}
	}
	return h.main
}
