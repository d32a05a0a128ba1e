package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A run with a deadline changes machines as it does after a loss: the old one is seen off before the next is ordered.
// No choice binds a later step, which asks the policy again. Only the agent's word that the job has moved does.

const (
	// glancePatience lets a look wait its turn in the request budget.
	glancePatience = 70 * time.Second
	// asidePatience is all that a look may hold up the job's output.
	asidePatience = 8 * time.Second
	// priceLasts is how long the price of on-demand is believed.
	priceLasts = time.Hour
)

// steering is what this process has for a deadline. The controller's own hunter is the one for on-demand.
type steering struct {
	planner    *bidding.Planner
	spotHunter *hunt.Hunt
	// spotOut is set once no market will rent this run spot.
	spotOut bool
	// These are monotonic.
	reviewedAt, pricedAt time.Time
}

// spotMarkets leaves out those where only an order tells the stock: nothing could be learnt of them while the job runs.
func (c *controller) spotMarkets() []*market {
	return slices.DeleteFunc(slices.Clone(c.markets), func(m *market) bool { return !spotAt(&c.Job, m.Provider) || m.traits().Blind })
}

func (c *controller) maySpot() bool { return len(c.spotMarkets()) > 0 && !c.spotOut }

// hunterOf returns the hunt that made a find.
func (c *controller) hunterOf(find hunt.Find) *hunt.Hunt {
	if c.spotHunter != nil && slices.Contains(c.spotHunter.Watches, find.Watch) {
		return c.spotHunter
	}
	return c.hunter
}

// steer is one round of the hunt: it looks, asks the policy, and orders or waits a little.
func (c *controller) steer(ctx context.Context) error {
	if err := c.readyHunt(ctx); err != nil {
		return err
	}
	if err := c.priceOnDemand(ctx); err != nil {
		return err
	}
	spot, found := c.glanceSpot(ctx, glancePatience)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.choose(c.decide(c.situation()))
	switch c.watchDeadline(); c.Plan.Choice {
	case event.Spot:
		return c.takeSpot(ctx, spot)
	case event.OnDemand:
		if done, err := c.takeOnDemand(ctx); done || err != nil {
			return err
		} else if found { // any machine is better than none
			c.notice(msg.SpotInstead.With())
			return c.takeSpot(ctx, spot)
		}
	}
	c.watchForStrays(ctx)
	if c.Job.Eager {
		return clock.Sleep(ctx, c.markets[0].pollEvery())
	}
	return clock.Sleep(ctx, c.step()/2)
}

// priceOnDemand learns what spot has to beat. If there is nothing to fall back on, the user hears of that at the start.
func (c *controller) priceOnDemand(ctx context.Context) error {
	if !c.maySpot() || time.Since(c.pricedAt) < priceLasts {
		return nil
	}
	_, found, err := c.glanceOnDemand(ctx, false)
	if !found && err == nil && c.Plan.Choice == "" {
		c.warn(msg.NoFallback.With())
	}
	return err
}

// takeOnDemand reports whether there was anything to order.
func (c *controller) takeOnDemand(ctx context.Context) (bool, error) {
	find, found, err := c.glanceOnDemand(ctx, true)
	if found {
		err = c.takeFind(ctx, find)
	}
	if err != nil || found && (!find.Blind || c.Live() != nil || c.Unsettled()) { // a blind order that is refused was only a look
		return found, err
	}
	if c.Looks++; c.Job.MaxRetries > 0 && c.Looks >= c.Job.MaxRetries {
		return false, msg.OutOfRetries.With("looks", c.Looks)
	}
	if slack := c.Slack(c.env.Now()); slack < 2*c.changeover() {
		c.raise(msg.OnDemandSoldOut.With("time", c.dueAt(), "slack", max(slack, 0)))
	}
	return false, nil
}

func (c *controller) takeSpot(ctx context.Context, find hunt.Find) error {
	err := c.takeFind(ctx, find)
	if problem, ok := errors.AsType[*msg.Message](err); ok && ctx.Err() == nil && problem.Status() != msg.StatusGaveUp && !msg.LedgerWriteFailed.Is(err) {
		c.dropSpot(err) // another market may still have on-demand
		return nil
	}
	return err
}

func (c *controller) takeFind(ctx context.Context, find hunt.Find) error {
	if err := c.take(ctx, find); err != nil || c.Unsettled() {
		return err
	} else if c.Live() == nil { // the race was lost
		return clock.Sleep(ctx, c.marketNamed(find.Watch.Account.Name).pollEvery())
	}
	soldOut := func(code string) bool {
		return !c.Live().Preemptible() && msg.OnDemandSoldOut.Is(&msg.Message{Code: code})
	}
	c.Plan.Told = slices.DeleteFunc(c.Plan.Told, soldOut) // the next time is news again
	return nil
}

func (c *controller) dropSpot(err error) {
	c.spotOut = true
	c.warn(msg.SpotDropped.With("detail", err))
}

func (c *controller) glanceOnDemand(ctx context.Context, shown bool) (hunt.Find, bool, error) {
	find, found, err := c.glance(ctx, c.hunter, glancePatience, shown)
	if c.pricedAt = time.Now(); found && !find.Blind {
		c.Plan.OnDemandPrice = find.Price
	}
	return find, found, err
}

// glanceSpot looks for spot, and learns from what it sees. An offer that is no cheaper than on-demand is found, but is not what the policy means.
func (c *controller) glanceSpot(ctx context.Context, patience time.Duration) (find hunt.Find, found bool) {
	if !c.maySpot() {
		return find, false
	}
	err := c.openSpotHunt(ctx, patience)
	if err == nil {
		find, found, err = c.glance(ctx, c.spotHunter, patience, c.Live() == nil && c.Plan.Choice == event.Wait)
	}
	if ctx.Err() != nil {
		return find, false
	}
	if _, passing := account.Transient(err); err != nil && !passing && !errors.Is(err, context.DeadlineExceeded) {
		c.dropSpot(err)
	}
	c.Plan.SpotPrice = cmp.Or(find.Bid, find.Price, c.Plan.SpotPrice)
	c.learn(found && !c.dearerThanOnDemand(c.Plan.SpotPrice))
	return find, found
}

func (c *controller) openSpotHunt(ctx context.Context, patience time.Duration) (err error) {
	if c.spotHunter == nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		c.spotHunter, _, err = c.newHunt(ctx, c.spotMarkets(), c.Job, nil)
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// glance shows its looks only if the run is waiting for what they are after.
func (c *controller) glance(ctx context.Context, hunter *hunt.Hunt, patience time.Duration, shown bool) (hunt.Find, bool, error) {
	hunter.Avoid, _ = c.avoided()
	hunter.MaxLooks, hunter.Emit = 0, func(body event.Body) {
		if poll, ok := body.(*event.Poll); ok {
			poll.NextIn = 0 // the pace is not the hunt's
		}
		if _, warning := body.(*event.Warning); shown || warning {
			c.emit(body)
		}
	}
	find, found, err := hunter.Glance(ctx, patience)
	if found {
		find.Watch.Record()
	}
	return find, found, err
}

// review is the policy's turn while the job runs.
func (c *controller) review(ctx context.Context, client agent.Client) {
	a := c.Live()
	if !c.Job.HasDeadline() || a.Phase != model.Running || c.StopRequested || time.Since(c.reviewedAt) < c.step() {
		return
	}
	c.reviewedAt = time.Now()
	c.watchDeadline()
	defer c.commit()
	held, on := event.OnDemand, bidding.UseOnDemand
	if a.Preemptible() {
		held, on = event.Spot, bidding.UseSpot
		if c.Plan.Since.Before(a.Began) {
			c.choose(event.Spot, msg.ForSoldOut.With()) // news only if it was ordered for want of on-demand
		}
	}
	if !c.seesOtherKind(ctx) || !c.mayLeave() {
		return
	}
	// It is asked as of the moment when the machine would be gone, so that the next step comes to the same choice.
	s, now := c.situation(), c.env.Now()
	unsaved := min(a.Unsaved(now), s.WorkDone)
	s.On, s.OnFor = on, now.Sub(a.Began)
	s.WorkDone, s.WorkLeft = s.WorkDone-unsaved, s.WorkLeft+unsaved
	s.Elapsed, s.TimeLeft = s.Elapsed+c.leavingTime(), max(s.TimeLeft-c.leavingTime(), 0)
	if choice, reason := c.decide(s); choice == held {
		c.choose(choice, reason)
	} else if c.checkpointIsSafe(ctx) {
		c.choose(choice, reason)
		_ = client.Ask(ctx, agent.Move) // else the next review decides again
	}
}

// seesOtherKind looks for what the live job might move to. From spot that is worth a request only once the bid has passed the price of on-demand.
func (c *controller) seesOtherKind(ctx context.Context) bool {
	a := c.Live()
	if !a.Preemptible() {
		_, found := c.glanceSpot(ctx, asidePatience)
		return found
	}
	c.Plan.SpotPrice = a.Price
	c.learn(true)
	ctx, cancel := context.WithTimeout(ctx, asidePatience)
	defer cancel()
	if !c.dearerThanOnDemand(a.Price) || c.hunter == nil && c.openHunt(ctx, nil) != nil {
		return false
	}
	find, found, _ := c.glanceOnDemand(ctx, false) // then the job stays where it is
	return found && !find.Blind && c.dearerThanOnDemand(a.Price)
}

// mayLeave reports whether little would be lost with the live machine, even by a job that does not save when it is stopped.
func (c *controller) mayLeave() bool {
	a, now := c.Live(), c.env.Now()
	return c.mayStop() && a.Saves > 0 && a.Unsaved(now) <= 2*c.step()+agent.LeaseTime && c.WorkDone(now) < c.Job.Work
}

// hasMoved reports whether the live job has stopped so as to go on elsewhere, and still is to.
func (c *controller) hasMoved() bool { return c.Live().Moved() && !c.StopRequested }

// moveOn gives up a machine whose job snipe has pre-empted itself, to move it to a cheaper one.
func (c *controller) moveOn(ctx context.Context) {
	a := c.Live()
	a.Evicted = true
	release, _ := c.mayDelete(ctx, a.Instance, preempted)
	if ctx.Err() == nil {
		a.Lost, a.Release, c.unattended = true, release, true
		c.enter(model.Stopping)
	}
}

// countUnseenWork takes the store's word for checkpoints that were saved while nobody watched.
func (c *controller) countUnseenWork(ctx context.Context) {
	if a, notes := c.Live(), c.notes(); c.Job.HasDeadline() && notes != nil {
		if safe, _ := notes.Safe(ctx); safe > a.Safe { // without it the run is only more careful
			if a.Saves > 0 && a.Safe > 0 {
				a.Saves = int(float64(a.Saves) * float64(safe) / float64(a.Safe))
			}
			a.Safe = safe
		}
	}
}
