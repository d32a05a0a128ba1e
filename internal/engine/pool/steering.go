package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

const (
	// pollTimeout lets a poll wait its turn within the rate limit.
	pollTimeout = 70 * time.Second
	// asideTimeout is all that a poll may hold up the job's output.
	asideTimeout = 8 * time.Second
	// priceLasts is how long the price of on-demand is believed.
	priceLasts = time.Hour
)

// steering chooses between spot, on-demand and waiting for a run with a deadline. Such a run changes machines as after a loss:
// the old one is confirmed stopped before the next is ordered. Each step asks the policy again, and a move is final
// only once the agent reports that it has stopped the job.
type steering struct {
	*policy
	// These are monotonic.
	reviewedAt, pricedAt time.Time
}

// hunt is one round of the hunt: it polls, asks the policy, and orders or waits a little.
func (s *steering) hunt(ctx context.Context) error {
	if err := s.hunter.Ready(ctx); err != nil {
		return err
	}
	if err := s.priceOnDemand(ctx); err != nil {
		return err
	}
	spot, found := s.pollSpot(ctx, pollTimeout)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.choose(s.decide(s.situation()))
	s.watchDeadline()
	switch s.run.Pool.Plan.Choice {
	case event.Spot:
		return s.takeSpot(ctx, spot)
	case event.OnDemand:
		if done, err := s.takeOnDemand(ctx); done || err != nil {
			return err
		}
		if found { // on-demand is sold out, so take spot rather than nothing
			s.log.Notice(msg.SpotInstead.With())
			return s.takeSpot(ctx, spot)
		}
	}
	s.accounts.Leaks().Watch(ctx)
	if s.run.Job.Eager {
		return clock.Sleep(ctx, s.accounts.All[0].PollInterval())
	}
	return clock.Sleep(ctx, s.interval()/2)
}

// priceOnDemand learns what spot has to beat. If there is nothing to fall back on, the user hears of that at the start.
func (s *steering) priceOnDemand(ctx context.Context) error {
	if !s.hunter.MaySpot() || time.Since(s.pricedAt) < priceLasts {
		return nil
	}
	_, found, err := s.pollOnDemand(ctx, false)
	if !found && err == nil && s.run.Pool.Plan.Choice == "" {
		s.log.Warn(msg.NoFallback.With())
	}
	return err
}

// takeOnDemand reports whether there was anything to order.
func (s *steering) takeOnDemand(ctx context.Context) (bool, error) {
	pool := &s.run.Pool
	find, found, err := s.pollOnDemand(ctx, true)
	if found {
		err = s.take(ctx, find)
	}
	onlyAPoll := find.Blind && pool.MayOrder() // where only an order reveals the stock, a refused order is just an empty poll
	if err != nil || found && !onlyAPoll {
		return found, err
	}
	pool.Polls++
	if limit := s.run.Job.MaxRetries; limit > 0 && pool.Polls >= limit {
		return false, msg.OutOfRetries.With("looks", pool.Polls)
	}
	if slack := s.run.Slack(s.env.Now()); slack < 2*s.changeover() {
		s.raise(msg.OnDemandSoldOut.With("time", s.dueAt(), "slack", max(slack, 0)))
	}
	return false, nil
}

func (s *steering) takeSpot(ctx context.Context, find hunt.Find) error {
	err := s.take(ctx, find)
	problem, explained := errors.AsType[*msg.Message](err)
	if explained && ctx.Err() == nil && problem.Status() != msg.StatusGaveUp && !ledger.IsWriteFailure(err) {
		s.hunter.DropSpot(err) // another market may still have on-demand
		return nil
	}
	return err
}

func (s *steering) take(ctx context.Context, find hunt.Find) error {
	pool := &s.run.Pool
	if err := s.hunter.Orders().Take(ctx, find); err != nil || pool.HasPendingOrder() {
		return err
	}
	if pool.Live() == nil { // the race was lost
		return clock.Sleep(ctx, s.accounts.Named(find.Watch.Account.Name).PollInterval())
	}
	if !pool.Live().Preemptible() { // warn again the next time that on-demand is sold out
		pool.Plan.Told = slices.DeleteFunc(pool.Plan.Told, func(code string) bool { return msg.OnDemandSoldOut.Is(&msg.Message{Code: code}) })
	}
	return nil
}

func (s *steering) pollOnDemand(ctx context.Context, shown bool) (hunt.Find, bool, error) {
	find, found, err := s.hunter.PollOnDemand(ctx, pollTimeout, shown)
	s.pricedAt = time.Now()
	if found && !find.Blind {
		s.run.Pool.Plan.OnDemandPrice = find.Price
	}
	return find, found, err
}

// pollSpot polls for spot, and records for the planner whether it is available.
// An offer that is no cheaper than on-demand is returned, but recorded as unavailable.
func (s *steering) pollSpot(ctx context.Context, timeout time.Duration) (find hunt.Find, found bool) {
	if !s.hunter.MaySpot() {
		return find, false
	}
	plan := &s.run.Pool.Plan
	find, found = s.hunter.PollSpot(ctx, timeout, s.run.Live() == nil && plan.Choice == event.Wait)
	if ctx.Err() != nil {
		return find, false
	}
	plan.SpotPrice = find.Bid.Or(find.Price).Or(plan.SpotPrice)
	s.learn(found && !s.dearerThanOnDemand(plan.SpotPrice))
	return find, found
}

func (s *steering) dearerThanOnDemand(bid bidding.Money) bool {
	return s.run.Pool.Plan.DearerThanOnDemand(bid, s.config.Rates())
}

// review asks the policy, while the job runs, whether it should move to another kind of machine.
func (s *steering) review(ctx context.Context, client agent.Client) {
	run, l := s.run, s.run.Live()
	if !run.Job.HasDeadline() || !run.At(model.Running) || run.StopRequested || time.Since(s.reviewedAt) < s.interval() {
		return
	}
	s.reviewedAt = time.Now()
	s.watchDeadline()
	defer s.log.Commit()

	held, on := event.OnDemand, bidding.UseOnDemand
	if l.Preemptible() {
		held, on = event.Spot, bidding.UseSpot
		if run.Pool.Plan.Since.Before(l.Began) {
			s.choose(event.Spot, msg.ForSoldOut.With()) // this changes the choice only if spot was ordered because on-demand was sold out
		}
	}
	if !s.seesOtherKind(ctx) || !s.mayLeave() {
		return
	}
	switch choice, reason := s.decide(s.situationAfterLeaving(on)); {
	case choice == held:
		s.choose(choice, reason)
	case s.checkpointIsSafe(ctx):
		s.choose(choice, reason)
		_ = client.Ask(ctx, protocol.Move) // if this fails, the next review decides again
	}
}

// situationAfterLeaving describes the run as it would be once the live machine is gone.
// Deciding on that ensures that the hunt which follows comes to the same choice.
func (s *steering) situationAfterLeaving(on bidding.Move) bidding.Situation {
	at, now := s.situation(), s.env.Now()
	unsaved := min(s.run.Unsaved(now), at.WorkDone)
	at.On, at.OnFor = on, now.Sub(s.run.Live().Began)
	at.WorkDone, at.WorkLeft = at.WorkDone-unsaved, at.WorkLeft+unsaved
	at.Elapsed, at.TimeLeft = at.Elapsed+s.leavingTime(), max(at.TimeLeft-s.leavingTime(), 0)
	return at
}

// seesOtherKind reports whether there is a machine for the live job to move to: spot from on-demand, or on-demand from spot.
// From spot it polls only once the bid has passed the price of on-demand.
func (s *steering) seesOtherKind(ctx context.Context) bool {
	l := s.run.Live()
	if !l.Preemptible() {
		_, found := s.pollSpot(ctx, asideTimeout)
		return found
	}
	s.run.Pool.Plan.SpotPrice = l.Price
	s.learn(true)
	ctx, cancel := context.WithTimeout(ctx, asideTimeout)
	defer cancel()
	if !s.dearerThanOnDemand(l.Price) || !s.hunter.IsOpen() && s.hunter.Open(ctx, nil) != nil {
		return false
	}
	find, found, _ := s.pollOnDemand(ctx, false) // if this fails, the job stays where it is
	return found && !find.Blind && s.dearerThanOnDemand(l.Price)
}

// mayLeave reports whether little would be lost with the live machine, even by a job that does not save when it is stopped.
func (s *steering) mayLeave() bool {
	run, now := s.run, s.env.Now()
	justSaved := run.Attempt().Saves > 0 && run.Unsaved(now) <= 2*s.interval()+protocol.LeaseTime
	return run.Live().MayStop() && justSaved && run.WorkDone(now) < run.Job.Work
}
