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
		c.startWorker(ctx, id, nil)
	}
	if c.detach && !c.leaving && !c.stopping && c.mayDetach() {
		c.leave(engine.Hangup)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.spareWorker(); w != nil {
		w.dismissed = true
		w.seeking()
		c.wake()
	}
	return len(c.workers)
}

// spare returns how many more trials the machines could run at once than there are. Those that cannot be reached are left out, with their trials.
// It needs the lock.
func (c *coordinator) spare() int {
	d := c.deal()
	spare := -d.unbegun - d.running
	for _, w := range c.workers {
		if !w.dismissed && (w.post != nil || len(c.on(w.holder, unsettled...)) == 0) {
			spare += w.slots()
		}
	}
	return spare
}

// lacking counts the trials on unreachable machines beyond what those can run at once. The caller holds the lock.
func (c *coordinator) lacking() (count int) {
	for _, w := range c.workers {
		if w.post == nil && w.expectedBack {
			count += max(len(c.on(w.holder, model.TrialAssigned, model.TrialRunning))-w.slots(), 0)
		}
	}
	return count
}

func (c *coordinator) needsAnother() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.workers) < c.width && c.spare()+c.soonBegun() < 0
}

// spareWorker returns a holder that is on its way to a machine for which there is no work, or nil. One that has cost nothing goes first. It needs the lock.
func (c *coordinator) spareWorker() (found *worker) {
	spare := c.spare() - c.lacking() // a connection that breaks for a moment must not end the other hunts
	for _, w := range c.workers {
		unneeded := w.slots() <= spare || !w.paid && w.slots() <= spare+c.soonBegun() || c.width == 0
		if w.seeking != nil && !w.dismissed && unneeded && len(c.on(w.holder, unsettled...)) == 0 && (found == nil || found.paid || !w.paid) {
			found = w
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
	return !slices.ContainsFunc(c.workers, func(w *worker) bool {
		if w.post != nil {
			return d.surplus[w] != 0 || !w.delivered
		}
		return w.seeking == nil || w.paid || time.Since(c.firstPost) < detachWithin
	})
}

// soonBegun estimates how many trials the machines at work will begin, before a new rental would be ready. It needs the lock.
func (c *coordinator) soonBegun() (count int) {
	if c.longestTrial == 0 {
		return 0
	}
	for _, w := range c.workers {
		if w.post != nil && !w.post.Queued && !w.dismissed {
			count += w.slots() * int(c.quickestStart/c.longestTrial)
		}
	}
	return count
}
