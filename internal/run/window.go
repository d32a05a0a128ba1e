package run

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c *controller) huntBegan() time.Time {
	if worked := lastWorked(c.State); worked != nil {
		return worked.Ended
	}
	return c.Created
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
			at = later(c.huntBegan(), c.Plan.Since).Add(c.Job.Timeout)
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
