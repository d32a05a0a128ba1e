package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// staff starts the holders that would find work and dismisses those that would not. It returns how many there are.
func (c *coordinator) staff(ctx context.Context) int {
	for ctx.Err() == nil && !c.stopping && !c.leaving && c.needsAnother() {
		id, err := pool.AddHolder(c.env, c.sweep)
		if err != nil {
			c.narrow(0, msg.From(err))
			break
		}
		c.seat(ctx, id, nil)
	}
	if c.detach && !c.leaving && !c.stopping && c.mayDetach() {
		c.leave(engine.Hangup)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.spareSeat(); s != nil {
		s.dismissed = true
		s.seeking()
		c.wake()
	}
	return len(c.seats)
}

// spare returns how many more trials the machines could run at once than there are. Those that cannot be reached are left out, with their trials.
// It needs the lock.
func (c *coordinator) spare() int {
	d := c.deal()
	spare := -d.unbegun - d.running
	for _, s := range c.seats {
		if !s.dismissed && (s.post != nil || len(c.on(s.holder, unsettled...)) == 0) {
			spare += s.slots()
		}
	}
	return spare
}

// lacking counts the trials on unreachable machines beyond what those can run at once. The caller holds the lock.
func (c *coordinator) lacking() (count int) {
	for _, s := range c.seats {
		if s.post == nil && s.expectedBack {
			count += max(len(c.on(s.holder, model.TrialAssigned, model.TrialRunning))-s.slots(), 0)
		}
	}
	return count
}

func (c *coordinator) needsAnother() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.seats) < c.width && c.spare()+c.soonBegun() < 0
}

// spareSeat returns a holder that is on its way to a machine for which there is no work, or nil. One that has cost nothing goes first. It needs the lock.
func (c *coordinator) spareSeat() (found *seat) {
	spare := c.spare() - c.lacking() // a connection that breaks for a moment must not end the other hunts
	for _, s := range c.seats {
		unneeded := s.slots() <= spare || !s.paid && s.slots() <= spare+c.soonBegun() || c.width == 0
		if s.seeking != nil && !s.dismissed && unneeded && len(c.on(s.holder, unsettled...)) == 0 && (found == nil || found.paid || !s.paid) {
			found = s
		}
	}
	return found
}

// mayDetach reports whether every trial is where it should be, and no further machine is about to come.
func (c *coordinator) mayDetach() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.deal()
	if len(d.surplus) == 0 {
		return false
	}
	if c.firstPost.IsZero() {
		c.firstPost = time.Now()
	}
	return !slices.ContainsFunc(c.seats, func(s *seat) bool {
		if s.post != nil {
			return d.surplus[s] != 0 || !s.delivered
		}
		return s.seeking == nil || s.paid || time.Since(c.firstPost) < detachWithin
	})
}

// soonBegun estimates how many trials the machines at work will begin, before a new rental would be ready. It needs the lock.
func (c *coordinator) soonBegun() (count int) {
	if c.longestTrial == 0 {
		return 0
	}
	for _, s := range c.seats {
		if s.post != nil && !s.post.Queued && !s.dismissed {
			count += s.slots() * int(c.quickestStart/c.longestTrial)
		}
	}
	return count
}
