package pool

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// dryRunPages bounds a dry run's search; nearly all free hosts are on the first pages.
const dryRunPages = 3

// survey shows what would be taken now.
func (c *controller) survey(ctx context.Context) error {
	if found, err := c.surveySites(ctx); found || err != nil {
		return err
	}
	find, err := c.hunter.Survey(ctx, dryRunPages)
	if err == nil {
		err = c.checkAffordable(rentalOf(find))
	}
	if err == nil {
		if c.Job.Spot && !find.Spot && !find.Discounted && !c.Job.HasDeadline() {
			c.notice(msg.NoSpotThere.With("account", find.Watch.Account.Name))
		}
		c.announceTerms(c.marketNamed(find.Watch.Account.Name))
		c.emit(&event.Offer{Machine: machineOf(find.Watch.Account.Name, rentalOf(find)), Host: find.Host, Image: find.Image})
	}
	return err
}

// surveySites shows the first site that could take the job now.
func (c *controller) surveySites(ctx context.Context) (found bool, err error) {
	for _, s := range c.seats {
		if s.out != nil || s.vet(ctx) != nil {
			continue
		}
		if s.IsCluster() {
			c.notice(msg.WouldSubmit.With("place", s))
			return true, nil
		}
		want := c.Job.Want()
		survey, err := s.client(s.link).Survey(ctx, want.Idleness)
		if idle := survey.Idle(want); err == nil && len(idle) >= want.Min {
			idle = idle[:min(len(idle), cmp.Or(want.Max, len(idle)))]
			c.emit(&event.Offer{Machine: event.Machine{Account: s.Account, Instance: cmp.Or(s.Host, s.Account), GPU: idle[0].Name, GPUs: len(idle)}, Host: s.Host})
			return true, nil
		}
	}
	if len(c.markets) == 0 {
		return false, msg.NothingToTake.With()
	}
	return false, nil
}
