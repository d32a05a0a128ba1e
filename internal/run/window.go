package run

import (
	"cmp"
	"time"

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
	if c.Job.Timeout > 0 {
		at = c.huntBegan().Add(c.Job.Timeout)
	}
	closes := c.Job.Firing.Closes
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
