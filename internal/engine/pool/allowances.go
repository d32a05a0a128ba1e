package pool

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/allowance"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// allowances takes a run's part of the limits that it shares with others, in one market's currency.
type allowances struct {
	*session
	currency string
}

func (a allowances) book() allowance.Book {
	return allowance.Book{Ledger: a.env.Ledger, Limits: a.config.Limits(), Rates: a.config.Rates(), Now: a.env.Now(), Currency: a.currency}
}

// sharesLimits reports whether the run is subject to limits that it shares with other runs.
// A fetch or a keep-alive never is, so that no limit can cost the user their results or a disk.
func (s *session) sharesLimits() bool {
	binds := s.accounts.Purpose == market.Work || s.accounts.Purpose == market.Prepare
	return binds && (s.accounts.SharesBudget || s.config.Limits().Machines > 0)
}

// admit is [market.Owner.Admit].
func (a allowances) admit(ctx context.Context, rental model.Rental, record func() error) error {
	if !a.sharesLimits() {
		return record()
	}
	err := a.tryAdmit(ctx, rental, record)
	if msg.TooManyMachines.Is(err) || msg.MonthlySpent.Is(err) {
		a.refreshOthers(ctx)
		err = a.tryAdmit(ctx, rental, record)
	}
	return err
}

// refreshOthers finds the machines that have stopped themselves while nobody watched.
func (a allowances) refreshOthers(ctx context.Context) {
	open, _ := a.env.Ledger.Recent(0) // if the ledger cannot be read, the run is still refused
	for _, other := range open {
		if other.ID != a.run.ID && other.Pool.MayBill() {
			Refresh(ctx, a.env, &other)
		}
	}
}

func (a allowances) tryAdmit(ctx context.Context, rental model.Rental, record func() error) error {
	lock, err := allowance.Lock(ctx, a.env.Ledger)
	if err != nil {
		return err
	}
	defer lock.Close()
	book := a.book()
	offer, err := book.OfferTo(a.run, rental.Instance, a.sweepBudget)
	if err = cmp.Or(book.CheckMachines(a.run, rental.Instance), err); err != nil {
		return err
	}
	least := max(bidding.Money{Amount: rental.PerHour()}.ExactCost(1, lease.MinUsefulTime).Amount, bidding.One/100)
	switch {
	case offer.Reason == nil || offer.Left >= least:
	case msg.MonthlyShare.Is(offer.Reason):
		month, _ := book.Month(func(*model.State) bool { return false }) // it has just been counted
		return month.Refusal()
	case offer.Share >= least:
		return market.ErrNotYet
	default:
		return msg.LimitSpent.With("reason", offer.Reason)
	}
	a.run.Pool.Allowance = a.allowanceOf(offer)
	if err := record(); err != nil {
		return err
	}
	if msg.MonthlyShare.Is(offer.Reason) && a.log.Recording() {
		amount := allowance.Rounded(bidding.Money{Amount: offer.Left, Currency: a.currency})
		a.log.AppendNotice(msg.MonthlyGiven.With("limit", offer.Reason.Fields["limit"], "amount", amount))
	}
	return nil
}

// takeMore takes what is due to a live rental whose own limits have been raised. It needs the lock.
func (a allowances) takeMore(instance string) error {
	offer, err := a.book().OfferTo(a.run, instance, a.sweepBudget)
	before := a.run.Pool.Allowance
	if err == nil && (before.Reason == nil || offer.Reason == nil || offer.Left > before.Amount.Amount-a.book().Spent(a.run)) {
		a.run.Pool.Allowance = a.allowanceOf(offer)
	}
	return err
}

func (a allowances) allowanceOf(offer allowance.Offer) model.Allowance {
	if offer.Reason == nil {
		return model.Allowance{}
	}
	return model.Allowance{Amount: bidding.Money{Amount: a.book().Spent(a.run) + offer.Left, Currency: a.currency}, Reason: offer.Reason}
}

// checkSharedLimits refuses at once a run that could only rent, and that those limits would refuse now.
func (p preflight) checkSharedLimits(ctx context.Context) error {
	currencies, monthly := p.accounts.Currencies(), p.config.Limits().Monthly
	if len(currencies) > 1 && !monthly.IsZero() && monthly.Currency == "" && p.sharesLimits() {
		return msg.LimitNeedsRate.With("what", "limits.monthly", "currency", currencies[0])
	}
	mayNeedNoMachine := p.warm != nil || len(p.places.All) > 0 || len(p.run.Job.Instances) > 0
	if mayNeedNoMachine || len(currencies) == 0 {
		return nil
	}
	defer func() { p.run.Pool.Allowance = model.Allowance{} }()
	return allowances{p.session, currencies[0]}.admit(ctx, model.Rental{}, func() error { return nil })
}

// allowanceReview keeps a live rental's allowance in step with what the others take and give back.
type allowanceReview struct {
	allowances
	rented *rented
}

func (r *rented) allowanceReview() allowanceReview {
	return allowanceReview{allowances{r.h.session, r.rental.Market.Traits().Currency}, r}
}

// beforeAgent updates the allowance before the agent is started, when there is nobody on the machine to tell.
func (r allowanceReview) beforeAgent(ctx context.Context) {
	if r.applies() && r.rented.h.lease.Boot == "" {
		r.adjust(ctx, func(model.Allowance) error { return nil })
	}
}

func (r allowanceReview) applies() bool {
	return r.sharesLimits() && r.accounts.SharesBudget && r.rented.h.lease.Bills() && !r.run.StopRequested
}

// whileRunning is called often, and acts now and then.
func (r allowanceReview) whileRunning(ctx context.Context, client agent.Client) {
	every := time.Minute
	if !r.sweepBudget.IsZero() { // a machine that has just been won may be waiting for its share
		every = 5 * time.Second
	}
	if !r.applies() || !r.run.At(model.Running) || time.Since(r.rented.reviewedAt) < every {
		return
	}
	r.rented.reviewedAt = time.Now()
	l := r.rented.h.lease
	tell := func(given model.Allowance) error {
		pool, meter := r.run.Pool, r.accounts.Meter()
		pool.Allowance, meter.Pool = given, &pool
		return client.SetLimits(ctx, meter.Of(l))
	}
	change := r.adjust(ctx, tell)
	if change > 0 || change < 0 && !l.SelfStopping { // after a cut, a timer that is too late does no harm if the agent stops the machine first
		r.rented.rental.Timer().Follow(ctx)
	}
	if change > 0 || !r.rented.limitsTold {
		r.rented.limitsTold = tell(r.run.Pool.Allowance) == nil
	}
}

// adjust returns 1 if it has raised the allowance, and -1 if it has lowered it. The machine is told of a lower one before that is written down.
// Small changes are passed over, because each may cost a request.
func (r allowanceReview) adjust(ctx context.Context, tell func(model.Allowance) error) int {
	lock, err := allowance.Lock(ctx, r.env.Ledger)
	if err != nil {
		return 0
	}
	unlock := sync.OnceValue(lock.Close)
	defer unlock() //nolint:errcheck // it ends with the process at the latest
	offer, err := r.book().OfferTo(r.run, r.rented.h.lease.Instance, r.sweepBudget)
	before := r.run.Pool.Allowance
	left := max(before.Amount.Amount-r.book().Spent(r.run), 0)
	switch {
	case err != nil, before.Reason == nil && offer.Reason == nil:
		return 0
	case before.Reason != nil && (offer.Reason == nil || offer.Left > left+left/4):
		r.run.Pool.Allowance = r.allowanceOf(offer)
		if r.log.Save() != nil {
			r.run.Pool.Allowance = before
			return 0
		}
		return 1
	case before.Reason != nil && (offer.Share == 0 || offer.Share > left-left/50):
		return 0
	case before.Reason != nil:
		offer.Left = offer.Share
	}
	_ = unlock() // giving money back needs no lock, and telling the machine may be slow
	if tell(r.allowanceOf(offer)) != nil {
		return 0
	}
	r.run.Pool.Allowance = r.allowanceOf(offer)
	r.log.Commit()
	return -1
}
