package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// seatAll gives the run a seat at each site, with the claim that it had there.
func (c *controller) seatAll(sites []account.Site) {
	for _, site := range sites {
		if c.Pinned == nil || *c.Pinned == (model.Pin{Account: site.Account, Host: site.Host}) {
			c.seats = append(c.seats, &seat{Site: site, c: c})
		}
	}
	c.loadClaims()
}

func (c *controller) loadClaims() {
	for _, claim := range c.Claims {
		c.claimCount.Store(int64(claim.Number))
		for _, s := range c.seats {
			if s.Account == claim.Account && s.Host == claim.Host {
				s.claim = &claim
			}
		}
	}
}

// seatOf returns the seat that an attempt came from, or nil.
func (c *controller) seatOf(a *model.Attempt) *seat {
	for _, s := range c.seats {
		if a != nil && a.Claim != 0 && s.Account == a.Account && s.Host == a.Host {
			return s
		}
	}
	return nil
}

// committed returns the seat whose claim may start the job at any moment, or nil.
func (c *controller) committed() *seat {
	for _, s := range c.seats {
		if !s.leaving && s.open() && s.claim.Go {
			return s
		}
	}
	return nil
}

// field returns who may compete. A run stays where its only checkpoints are.
func (c *controller) field() (seats []*seat, market bool) {
	if s := c.committed(); s != nil {
		return []*seat{s}, false
	}
	portable := c.Job.Checkpoint == "" && c.Job.DoneFile == ""
	if store, _ := c.store(); store != nil && store.Dir() == "" {
		portable = true
	}
	if s := c.seatOf(lastWorked(c.State)); s != nil && !portable {
		return []*seat{s}, false
	} else if c.boundTo() != nil {
		return nil, true
	}
	return slices.DeleteFunc(slices.Clone(c.seats), func(s *seat) bool { return s.out != nil }), len(c.markets) > 0 && c.Pinned == nil
}

// finish is how a competitor's part in a contest ended.
type finish struct {
	seat     *seat // nil for the market
	verified agent.Update
	find     hunt.Find
	err      error
}

// compete waits at all sites at once, and after --rent-after on the market too. Only the winner is told to go.
func (c *controller) compete(ctx context.Context) error {
	c.awaitWithdrawals()
	seats, market := c.field()
	if len(seats) == 0 && market {
		return c.hunt(ctx)
	}
	r, err := c.rules(len(seats) == 1 && !market, market)
	if err != nil {
		return err
	}
	result := c.race(ctx, seats, market, r)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(result.err, errCaughtUp) && r.stopping:
		return c.abort(ctx)
	case errors.Is(result.err, errClaimOver):
		return clock.Sleep(ctx, time.Second) // so that claims that lapse at once are not made in a flood
	case errors.Is(result.err, errQueued):
		return c.detach(ctx, 0)
	case result.err != nil:
		return result.err
	case result.seat != nil:
		c.beginShared(result.seat, result.verified)
	case result.find.Poll != nil:
		return c.take(ctx, result.find)
	}
	return nil
}

func (c *controller) rules(sole, market bool) (rules, error) {
	spec, err := c.baseSpec(c.nextAttempt())
	c.chooseInterval(&spec, model.Attempt{})
	spec.Limits = c.limits(model.Rental{})
	spec.Shared = &agent.Shared{Want: c.Job.Want(), Container: c.Job.Container, StopAt: c.Job.StopAt}
	if worked := lastWorked(c.State); worked != nil {
		spec.Shared.Want.Min, spec.Shared.Want.Max = worked.GPUs, worked.GPUs
	} else {
		spec.Shared.Deadline, _ = c.huntEnds()
		if !market { // else the looks that count are the market's
			spec.Shared.MaxLooks = c.Job.MaxRetries
		}
	}
	return rules{sole: sole, detach: c.Job.Detach, stopping: c.StopRequested && !c.peeking, strikes: strikes(c.Attempts), spec: spec}, err
}

// race returns the first finish that decides anything, once all competitors have stood down.
// One without seat, find or error means that the field has changed.
func (c *controller) race(parent context.Context, seats []*seat, market bool, r rules) finish {
	ctx, cancel := context.WithCancel(parent)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	finishes := make(chan finish, len(seats)+2)
	// A claim that was told to go may have begun long ago; its seat minds the deadline once it knows.
	committed := c.committed() != nil
	for _, s := range seats {
		running.Go(func() {
			verified, err := s.contend(ctx, r)
			finishes <- finish{seat: s, verified: verified, err: err}
		})
	}
	if deadline := r.spec.Shared.Deadline; !deadline.IsZero() && !committed {
		_, why := c.huntEnds()
		running.Go(func() {
			if c.sleepUntil(ctx, deadline) == nil {
				finishes <- finish{err: cmp.Or(why, msg.TimedOut.With())}
			}
		})
	}
	if market {
		// Meanwhile this goroutine alone touches the run's state.
		joins := c.huntBegan().Add(c.Job.RentAfter)
		running.Go(func() {
			if c.sleepUntil(ctx, joins) == nil {
				find, err := c.look(ctx)
				finishes <- finish{find: find, err: err}
			}
		})
	}

	for left := len(seats); ; {
		var f finish
		select {
		case f = <-finishes:
		case <-ctx.Done():
			return finish{err: ctx.Err()}
		}
		if f.seat == nil || !definite(f.err) || errors.Is(f.err, errCaughtUp) || ctx.Err() != nil {
			return f
		}
		if left--; left == 0 && !market {
			return finish{err: atSite(f.seat, f.err)}
		}
		if f.seat.out = f.err; msg.From(f.err).Status() != msg.StatusGaveUp {
			c.alarm(msg.SiteDropped.With("place", f.seat, "detail", f.err))
		}
		if left == 0 {
			return finish{}
		}
	}
}

// atSite says where an error happened, and keeps its exit status.
func atSite(s *seat, err error) error {
	switch msg.From(err).Status() {
	case msg.StatusUsage:
		return msg.SiteCannot.With("place", s, "detail", err)
	case msg.StatusFailed:
		return msg.SiteFailed.With("place", s, "detail", err)
	}
	return err
}

// sleepUntil goes by the wall clock.
func (c *controller) sleepUntil(ctx context.Context, at time.Time) (err error) {
	for err == nil && c.env.Now().Before(at) {
		err = clock.Sleep(ctx, min(at.Sub(c.env.Now()), 10*time.Second))
	}
	return err
}

func (c *controller) nextAttempt() int {
	if a := c.Attempt(); a != nil {
		return a.Number + 1
	}
	return 1
}

// beginShared makes a claim that has its cards the run's attempt.
func (c *controller) beginShared(s *seat, update agent.Update) {
	verified, _ := update.Event.Body.(*event.Verified)
	acquired := verified.Acquired(s.Account)
	if s.Host != "" && !s.IsCluster() {
		acquired.Instance, acquired.SSH = s.Host, remote.CommandLineFor(s.Host)
	}
	s.claim.Won, s.watch, s.voids = true, jobWatch{}, 0
	s.save(s.claim.State)

	c.Attempts = append(c.Attempts, model.Attempt{
		Number: max(update.Event.Attempt, c.nextAttempt()), Phase: model.Verifying, Account: s.Account, Claim: s.claim.Number, Ownership: model.Shared,
		Rental: model.Rental{Instance: acquired.Instance, Host: s.Host, GPU: acquired.GPU, GPUs: acquired.GPUs},
		Began:  update.Event.Time, SSH: acquired.SSH, Dir: s.claim.Dir, EventsRead: s.claim.EventsRead,
	})
	c.disconnect()
	c.contact, s.link = contact{link: s.link}, nil
	e := c.stamp(acquired)
	e.Time = update.Event.Time
	if c.commit(e); !update.Told {
		c.chat.Tell(e)
	}
}

// closeShared ends an attempt at a site, and hands its claim back to the seat.
func (c *controller) closeShared() *seat {
	a := c.Live()
	s := c.seatOf(a)
	s.disconnect()
	s.link, c.link, s.watch = c.link, nil, jobWatch{}
	s.claim.EventsRead = a.EventsRead
	s.save(s.claim.State)
	a.Phase, a.Ended = model.Closed, cmp.Or(a.Ended, c.env.Now())
	c.commit()
	return s
}

// withdrawLosers withdraws, in the background, every claim but the live attempt's. A dead host then delays nothing.
func (c *controller) withdrawLosers(ctx context.Context) {
	const patience = 45 * time.Second
	for _, s := range c.seats {
		if s.leaving || !s.open() || s == c.seatOf(c.Live()) {
			continue
		}
		s.leaving = true
		c.withdrawals.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			err := s.withdraw(ctx)
			if err != nil && !definite(err) && ctx.Err() == nil { // its connection may have gone stale
				s.disconnect()
				err = s.withdraw(ctx)
			}
			if err != nil {
				c.alarm(msg.NotWithdrawn.With("place", s, "detail", err))
			}
			s.disconnect()
		})
	}
}

func (c *controller) awaitWithdrawals() {
	c.withdrawals.Wait()
	for _, s := range c.seats {
		s.leaving = false
	}
}

// vetSites returns as soon as one site is known to be able to serve: a dead host delays no other.
// With a market to fall back on, none has to.
func (c *controller) vetSites(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	finishes := make(chan finish, len(c.seats))
	for _, s := range c.seats {
		running.Go(func() { finishes <- finish{seat: s, err: s.vet(ctx)} })
	}
	for left := len(c.seats) - 1; left >= 0; left-- {
		f := <-finishes
		switch {
		case f.err == nil || ctx.Err() != nil:
			return ctx.Err()
		case left == 0 && len(c.markets) == 0:
			return atSite(f.seat, f.err)
		case definite(f.err):
			f.seat.out = f.err
			c.warn(msg.SiteDropped.With("place", f.seat, "detail", f.err))
		default:
			c.warn(msg.SiteHiccup.With("place", f.seat, "detail", f.err))
		}
	}
	return nil
}
