package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// stop ends the bill, and returns only when the market shows that, or the user has been told that it does not.
func (c *controller) stop(ctx context.Context) error {
	a := c.Live()
	if a.Claim != 0 {
		c.closeShared()
		return nil
	}
	if err := c.lookAgain(ctx); err != nil {
		return c.leaveBilling(ctx, err)
	}
	if path := c.toSpare(ctx); ctx.Err() != nil {
		return ctx.Err()
	} else if path != "" {
		return c.spare(path)
	}
	if a.Lost {
		c.fence(ctx)
	}
	if !c.mayStop() && a.OffSince.IsZero() {
		return c.leaveOn(ctx)
	}
	c.disconnect()
	claim, err := c.endBill(ctx)
	if ctx.Err() != nil || err != nil {
		return c.leaveBilling(ctx, err)
	} else if !c.mayStop() && a.OffSince.IsZero() { // it was switched on again before it was seen off
		return c.leaveOn(ctx)
	}
	c.revokeKey(ctx)
	if a.Release || claim.ID == "" {
		a.Guarded = false
	}
	// A timer left behind would stop the owner's next session.
	if c.clearGuard(ctx); a.Guarded && ctx.Err() != nil {
		return ctx.Err()
	}
	c.closeAttempt(claim)
	c.sayWhatIsLeft(a, claim)
	return nil
}

// lookAgain is for a new process: the machine may have been off, and on again by its owner's hand.
func (c *controller) lookAgain(ctx context.Context) error {
	switch a := c.Live(); {
	case c.login != nil || !a.OffSince.IsZero() || a.SSH == "" && c.watched:
	case c.Job.Renews:
		return c.recogniseBoot(ctx)
	default:
		_ = c.observe(ctx) // powerOff meets the same trouble and reports it
	}
	return nil
}

// leaveBilling gives a stop up, and says so unless this process is ending.
func (c *controller) leaveBilling(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.warnOfBill(cause)
	return departure{msg.StatusFailed}
}

// endBill stops the live machine, and deletes it if that is due. It returns how the market last showed it.
func (c *controller) endBill(ctx context.Context) (provider.Claim, error) {
	a, m := c.Live(), c.market()
	if !c.mayStop() { // it was found off
		return provider.Claim{ID: a.Instance}, nil
	}
	// Where a machine can come back on, nothing is as sure as deleting it.
	if a.Release && m.traits().Wakes && m.release(ctx, a.Instance, 1, false) == nil {
		return provider.Claim{}, nil
	}
	claim, err := c.powerOff(ctx, m, a.Instance, a.SSH != "")
	// One that is stuck may take no stop, and yet be deleted.
	if err != nil && a.Release && ctx.Err() == nil && m.release(ctx, a.Instance, 3, true) == nil {
		return provider.Claim{}, nil
	}
	if err != nil || claim.ID == "" || m.traits().StopErases {
		a.Release = a.Release || err == nil && a.Erases
		return claim, err
	}
	if a.Release {
		if err := m.release(ctx, a.Instance, 3, true); err != nil {
			a.Release = false
			c.warn(msg.ReleaseFailed.With("instance", a.Instance, "detail", err))
		}
	}
	if !a.Release && a.Spot() {
		return claim, m.dropBid(ctx, claim)
	}
	return claim, nil
}

// powerOff repeats the request until the market shows the instance off or gone, and returns how it showed it.
// One that was never seen running may look off, or be missing, only because it is new.
func (c *controller) powerOff(ctx context.Context, m *market, id string, seenRunning bool) (off provider.Claim, err error) {
	s := &stopping{market: m, id: id}
	if s.ask(ctx, c.env.Now); s.refusal == nil {
		_ = clock.Sleep(ctx, m.pollEvery()*5/4) // no machine is off sooner; watchClaims checks the context
	}
	err = c.watchClaims(ctx, m, ratelimit.Reconcile, outagePatience, func(claims []provider.Claim, asked time.Time) (bool, error) {
		off, _ = findClaim(claims, id)
		old := seenRunning || c.settledBy(asked) || off.State == provider.Failed && asked.Sub(c.orderedAt) > staleFailure
		if s.proven(off, old) || c.Job.Renews && c.overtaken(off) {
			return true, nil
		}
		// A renewal's own boot is over once it has been seen running, so one that is under way is another's.
		if anothers := c.Job.Renews && seenRunning && off.State == provider.Pending; s.due(off, asked) && !anothers {
			s.ask(ctx, c.env.Now)
		}
		return false, nil
	})
	if a := c.Live(); a != nil && !s.accepted.IsZero() && off.StoppedAt.Before(a.Began) {
		off.StoppedAt = s.accepted
	}
	if msg.WaitedInVain.Is(err) && s.refusal != nil {
		err = m.Explain(s.refusal)
	}
	return off, err
}

// stopping is what is known of one stop.
type stopping struct {
	*market
	id string
	// asked is monotonic, and accepted by the wall clock.
	asked, accepted time.Time
	refusal         error
	// offs and misses count the latest listings that showed it off, and that lacked it.
	offs, misses int
}

func (s *stopping) ask(ctx context.Context, now clock.Clock) {
	s.asked = time.Now()
	if s.refusal = s.Provider.Stop(ratelimit.For(ctx, ratelimit.Stop), s.id); s.refusal == nil {
		s.accepted = now()
	}
}

// proven reports whether this listing ends the doubt. old is set if the instance is too old to be missing from one.
// A single listing may be stale, so it counts only after the market has taken the request.
func (s *stopping) proven(claim provider.Claim, old bool) bool {
	switch {
	case claim.ID == "":
		s.offs, s.misses = 0, s.misses+1
	case claim.State.Off():
		s.offs, s.misses = s.offs+1, 0
	default:
		s.offs, s.misses = 0, 0
	}
	if !s.accepted.IsZero() {
		return s.offs > 0 || s.misses >= 2 && old
	}
	return old && (s.misses >= 2 || s.offs >= 2 && !s.traits().Wakes && provider.Undone(s.refusal) && !passing(s.refusal))
}

func (s *stopping) due(claim provider.Claim, asked time.Time) bool {
	const askAgain = 20 * time.Second
	unanswered := s.refusal != nil && (claim.State == provider.Running || claim.State.Off() && (s.traits().Wakes || !provider.Undone(s.refusal) || passing(s.refusal)))
	return unanswered || claim.State != provider.Stopping && asked.Sub(s.asked) >= askAgain
}

func passing(err error) bool {
	_, ok := account.Transient(err)
	return ok
}

// release deletes an instance, and returns nil once a listing lacks it. One that was never listed may be unknown only because it is new.
func (m *market) release(ctx context.Context, id string, tries int, listed bool) (err error) {
	releaser, ok := provider.As[provider.Releaser](m.Provider)
	if !ok {
		return msg.Unsupported.With("account", m.Name, "flag", "--then release")
	}
	ctx = ratelimit.For(ctx, ratelimit.Reconcile)
	for try := 1; ; try++ {
		if err = releaser.Release(ctx, id); err == nil || listed && errors.Is(err, provider.ErrNotFound) {
			var claims []provider.Claim
			if claims, err = m.Provider.Claims(ctx); err == nil && !slices.ContainsFunc(claims, func(c provider.Claim) bool { return c.ID == id }) {
				return nil
			}
			err = cmp.Or[error](err, msg.StillListed.With())
		}
		if try == tries || clock.Sleep(ctx, time.Duration(try)*m.pollEvery()) != nil {
			return err
		}
	}
}

// closeAttempt records a machine that has been seen off.
func (c *controller) closeAttempt(off provider.Claim) {
	a := c.Live()
	if a.Ended = c.env.Now(); off.StoppedAt.After(a.Began) && off.StoppedAt.Before(a.Ended) {
		a.Ended = off.StoppedAt
	}
	if a.Release {
		c.checkWrite(c.env.Ledger.ForgetHostKey(a.Account, a.Instance))
	}
	e := c.stamp(c.stoppedEvent(a))
	a.Phase = model.Closed
	c.commit(e)
	c.sayRenewed(a)
}

func (c *controller) stoppedEvent(a *model.Attempt) *event.Stopped {
	cost, billed := a.Cost(a.Ended)
	return &event.Stopped{Instance: a.Instance, Released: a.Release, Seconds: event.SecondsOf(billed), Cost: cost.Amount, Currency: cost.Currency, AtMost: a.AtMost}
}

// sayWhatIsLeft speaks of a stopped machine that the user still has to think about.
func (c *controller) sayWhatIsLeft(a *model.Attempt, claim provider.Claim) {
	if a.Ownership == model.Cloned && !a.Clone.Adopted && claim.ID != "" {
		c.warn(msg.CloneUnused.With("clone", a.Instance, "instance", a.Clone.Of, "disk", diskTerms(a), "run", c.ID))
	}
	if a.Release || claim.ID == "" || a.Ownership != model.Created {
		return
	}
	if a.Lost && !c.onlyOnDisk() {
		c.warn(msg.LostKept.With("instance", a.Instance, "run", c.ID))
	}
	if bill := agent.DiskBill(a.Instance, c.ID, cmp.Or(claim.DiskPrice, a.Extra)); bill != nil {
		c.emit(&event.Billing{Instance: a.Instance, Intended: true, Reason: bill})
	}
}

// leaveOn ends this process's part with the machine running on purpose.
func (c *controller) leaveOn(ctx context.Context) error {
	a := c.Live()
	if (c.StopRequested || a.Spared != "") && c.mayStop() { // a spared machine's stop is still due
		c.enter(model.Stopping)
		return nil
	}
	c.relaxGuard(ctx)
	c.disconnect()
	billing := &event.Billing{Instance: a.Instance, Intended: true}
	switch {
	case !c.mayStop():
		c.revokeKey(ctx)
		billing.Reason = msg.NotOursToStop.With("instance", a.Instance)
		e := c.stamp(billing)
		a.Phase, a.Ended, a.LeftOn = model.Closed, c.env.Now(), true
		c.commit(e)
		c.sayRenewed(a)
		return nil
	case a.HoldUntil.IsZero():
		billing.Reason = msg.Kept.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	default:
		billing.Reason = msg.Held.With("instance", a.Instance, "price", a.Price, "until", a.HoldUntil.Local(), "run", c.Name)
	}
	c.emit(billing)
	return departure{c.Outcome.Status}
}

// warnOfBill says loudly what may still bill, when snipe has to go without having seen it off.
func (c *controller) warnOfBill(cause error) {
	if c.Unsettled() {
		what := cmp.Or(c.Intent.Name, c.Intent.Instance)
		c.emit(&event.Billing{Instance: what, Reason: msg.OrderUnsettled.With("instance", what, "run", c.Name, "detail", cause)})
	} else if a := c.Live(); a != nil && a.Claim == 0 {
		c.emit(&event.Billing{Instance: a.Instance, Reason: msg.StillBilling.With("instance", a.Instance, "run", c.Name, "detail", cause)})
	}
}
