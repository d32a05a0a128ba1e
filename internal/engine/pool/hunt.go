package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// mostBadMachines ends a run whose trouble is evidently not the machines', before it has paid for many.
const mostBadMachines = 3

// hunt waits for something to take, and tries to take it.
func (c *controller) hunt(ctx context.Context) error {
	find, err := c.look(ctx)
	if err != nil {
		return err
	}
	return c.take(ctx, find)
}

// look waits for something to take. A token that expires only interrupts it.
func (c *controller) look(ctx context.Context) (hunt.Find, error) {
	for {
		find, err := c.lookWithTheseTokens(ctx)
		if errors.Is(err, errNewToken) {
			continue
		} else if !c.awaitsToken(err) {
			return find, err
		}
		if err := c.awaitToken(ctx, err); err != nil {
			return hunt.Find{}, err
		}
	}
}

// readyHunt opens the hunt, unless it is time to give up.
func (c *controller) readyHunt(ctx context.Context) error {
	avoid, rejected := c.avoided()
	usable := func(instance string) bool { return !slices.Contains(avoid, instance) }
	if rejected >= mostBadMachines || len(c.Job.Instances) > 0 && !slices.ContainsFunc(c.Job.Instances, usable) ||
		c.onlyOnDisk() && !usable(c.boundTo().Instance) {
		return msg.TooManyBadMachines.With("count", rejected)
	}
	if err := c.checkInTime(); err != nil {
		return err
	}
	return c.reopenHunt(ctx)
}

func (c *controller) lookWithTheseTokens(ctx context.Context) (hunt.Find, error) {
	if err := c.readyHunt(ctx); err != nil {
		return hunt.Find{}, err
	}
	avoid, _ := c.avoided()
	deadline, why := c.huntEnds()
	c.hunter.Avoid, c.hunter.Deadline = avoid, deadline
	hunting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	c.hunter.Emit = func(body event.Body) {
		c.Looks = c.hunter.Looks()
		c.emit(body)
		if c.watchForStrays(ctx); c.mindTokens(body) {
			interrupt()
		}
	}
	find, err := c.hunter.Next(hunting)
	if c.Looks = c.hunter.Looks(); msg.OutOfTime.Is(err) && why != nil {
		err = why
	} else if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = errNewToken
	}
	return find, err
}

// reopenHunt rides out an outage after a loss, when nobody may be there. Someone who has just resumed the run is told instead.
func (c *controller) reopenHunt(ctx context.Context) error {
	if c.huntsOutdated {
		c.hunter, c.spotHunter, c.spotOut, c.huntsOutdated = nil, nil, false, false
	}
	for c.hunter == nil {
		err := c.openHunt(ctx, nil)
		if _, passing := account.Transient(err); !passing {
			return err
		}
		if c.warn(msg.From(err)); !c.unattended {
			return departure{msg.StatusFailed}
		}
		if err := c.checkInTime(); err != nil {
			return err
		}
		if err := clock.Sleep(ctx, time.Minute); err != nil {
			return err
		}
	}
	return nil
}

func (c *controller) avoided() (keys []string, machines int) {
	for _, a := range c.Attempts {
		if !a.Rejected || a.Claim != 0 {
			continue
		}
		traits := c.marketNamed(a.Account).traits()
		// An order is how a blind market is asked its price, once for each pool.
		if asked := traits.Blind && a.TooDear && a.Ownership == model.Created; !asked {
			machines++
		}
		// The user's own instance has no substitute, and a failed boot is often a lost race.
		if a.Ownership != model.PoweredOn || a.SSH != "" {
			keys = append(keys, a.Instance)
			if a.TooDear || !traits.Pooled { // a pool's next machine is another
				keys = append(keys, a.Host)
			}
		}
	}
	return keys, machines
}

func (c *controller) huntBegan() time.Time {
	if worked := lastWorked(c.State); worked != nil {
		return clock.Later(worked.Ended, c.Reopened)
	}
	return clock.Later(c.Created, c.Reopened)
}

// huntEnds returns when the run no longer takes a machine, or zero. why is nil if that is for --timeout.
func (c *controller) huntEnds() (at time.Time, why *msg.Message) {
	closes := c.Job.Firing.Closes
	if c.Job.Timeout > 0 {
		at = c.huntBegan().Add(c.Job.Timeout)
	}
	if c.Job.HasDeadline() { // it waits by choice, so only a search for on-demand can be in vain
		at, closes = time.Time{}, time.Time{}
		if c.Job.Timeout > 0 && c.Plan.Choice == event.OnDemand {
			at = clock.Later(c.huntBegan(), c.Plan.Since).Add(c.Job.Timeout)
		}
	}
	if closes.IsZero() && !c.Job.StopAt.IsZero() {
		closes = job.LastOrder(c.Created, c.Job.StopAt)
	}
	if !closes.IsZero() && (at.IsZero() || closes.Before(at)) {
		return closes, msg.WindowClosed.With("time", closes.In(c.Job.Zone()))
	}
	return at, nil
}

// checkInTime gives up a hunt whose time is over.
func (c *controller) checkInTime() error {
	if at, why := c.huntEnds(); !at.IsZero() && c.env.Now().After(at) {
		return cmp.Or(why, msg.OutOfTime.With("looks", c.Looks))
	}
	return nil
}
