package pool

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Where stopping a machine deletes its disk, one that has the only copy of something is spared.

// wouldErase returns a path whose only copy may go if the live machine is stopped now, or "".
func (c *controller) wouldErase(ctx context.Context) string {
	a, why := c.Live(), stopErasesIt
	if !a.Erases || !a.OffSince.IsZero() {
		return ""
	}
	if state, err := c.env.Ledger.Find(c.ID); err == nil && state.MayErase {
		why = forced
	}
	_, obstacle := c.mayDelete(ctx, a.Instance, why)
	return obstacle.path
}

// toSpare is wouldErase, once the market has been asked whether there still is a disk to spare.
func (c *controller) toSpare(ctx context.Context) string {
	path := c.wouldErase(ctx)
	if path == "" {
		return ""
	}
	if off, gone := errors.AsType[machineOff](c.observe(ctx)); gone {
		c.markOff(off.claim, time.Time{})
		return ""
	}
	return path
}

// NeedsAHand returns a reminder of a run that stays open, or a machine that bills, until the user does something, or nil.
func (s Sighting) NeedsAHand() *msg.Message {
	switch a := s.Live(); {
	case !s.Driven && s.Closed.IsZero() && s.Attempt() != nil && s.Attempt().CleanupDue:
		return msg.CleanupDue.With("instance", s.Attempt().Instance, "run", s.ID)
	case !s.Driven && a != nil && a.Claim != 0 && a.Phase == model.Delivering:
		return msg.ResultsUncollected.With("run", s.ID, "instance", a.Instance)
	case s.Driven || a == nil || a.Claim != 0 || !a.OffSince.IsZero() || a.Ownership != model.Created:
	case a.Phase != model.Kept && !a.SelfStopping:
		return msg.NobodyAttached.With("instance", a.Instance, "run", s.ID)
	case a.Phase == model.Kept && a.Spared != "" && !collected(s.State, a.Spared):
		return msg.KeptUnsafe.With("instance", a.Instance, "path", a.Spared, "run", s.ID)
	case a.Phase == model.Kept && a.Spared != "":
		return msg.SafeToStop.With("instance", a.Instance, "run", s.ID)
	}
	return nil
}

// spare leaves a machine on whose stop would erase that path.
func (c *controller) spare(path string) error {
	a := c.Live()
	reason := msg.KeptUnsafe.With("instance", a.Instance, "path", path, "run", c.ID)
	a.Phase, a.Spared, a.Lost, a.Release = model.Kept, path, false, false
	if c.Outcome == nil || c.Outcome.Status == 0 {
		c.Outcome = &model.Outcome{Status: msg.StatusFailed, Reason: reason}
	}
	c.checkWrite(c.env.Ledger.RefuseStop(c.ID))
	c.emit(&event.Billing{Instance: a.Instance, Reason: reason})
	return departure{c.Outcome.Status}
}
