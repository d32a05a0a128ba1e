package market

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// copyTimerLead is how far ahead the timer is kept during a copy, which a stop may ruin. A copy outlasts this process by about that.
	copyTimerLead = 2 * time.Hour
	copyTimeout   = 12 * time.Hour
)

// copying is the wait for a clone's disks. Its times are monotonic.
type copying struct {
	*Rental
	// heard is when the market last said that the copy was under way, and offSince since when the clone has been whole and off.
	heard, offSince time.Time
	warnedOfTimer   bool
}

// AwaitCopy waits until the market shows a clone's disks whole. Nothing logs in before that.
func (r *Rental) AwaitCopy(ctx context.Context) error {
	l, c := r.Lease, &copying{Rental: r, heard: time.Now()}
	r.as.Log.Notice(msg.Copying.With("instance", l.Clone.Of, "clone", l.Instance, "price", l.Price))
	if l.Timer.Until.IsZero() {
		_ = c.keepTimerAhead(ctx) // it is tried again
	}
	err := r.as.awaitListing(ctx, r.Market, ratelimit.Poll, copyTimeout, func(instances []provider.Claim, _ time.Time) (bool, error) {
		instance, _ := findInstance(instances, l.Instance)
		l.Rebooted = Rebooted(l, instance, r.as.Env.Now())
		if err := r.checkPrice(instance); err != nil || l.TooDear {
			return true, err
		}
		if reason := c.fault(instance); reason != nil {
			r.Reject(reason)
			return true, nil
		}
		if err := r.as.Meter().CheckAffordable(l.Rental); err != nil {
			return true, err
		}
		return c.follow(ctx, instance), ctx.Err()
	})
	if msg.WaitedInVain.Is(err) {
		r.Reject(msg.CopyUnproven.With())
		return nil
	}
	return err
}

// fault returns why a clone is given up, or nil.
func (c *copying) fault(instance provider.Claim) *msg.Message {
	if instance.Copy != "" {
		c.heard = time.Now()
	}
	switch {
	case instance.Copy == provider.Copied:
	case instance.Copy == provider.CopyFailed:
		return msg.CopyFailed.With()
	case instance.State == provider.Failed:
		return msg.BootFailed.With("status", instance.Status)
	case time.Since(c.heard) > c.Market.bootTimeout():
		return msg.CopyUnproven.With()
	}
	return nil
}

// follow reports whether the wait is over.
func (c *copying) follow(ctx context.Context, instance provider.Claim) bool {
	l, log := c.Lease, c.as.Log
	on, whole := instance.ID != "" && IsOn(instance), instance.Copy == provider.Copied
	switch {
	case on && whole:
		_ = c.Timer().set(ctx, c.Market.startupTime()) // if this fails, the timer stays at its later time
		l.Clone.Whole = true
		log.MoveLease(model.Booting)
		log.Commit()
		return true
	case on:
		err := c.keepTimerAhead(ctx)
		if err != nil && !c.warnedOfTimer && instance.State == provider.Running && ctx.Err() == nil {
			c.warnedOfTimer = true
			log.Warn(msg.TimerNotSet.With("instance", l.Instance, "detail", err))
		}
	case !whole:
	case c.offSince.IsZero():
		c.offSince = time.Now()
	case time.Since(c.offSince) >= reconcileTime: // it is not about to boot by itself, so the hunt starts it like any instance
		l.Clone.Whole = true
		log.MoveLease(model.Stopping)
		if instance.State == provider.Failed {
			c.Reject(msg.BootFailed.With("status", instance.Status))
		} else {
			c.AdoptClone()
		}
		return true
	}
	return false
}

// keepTimerAhead keeps the timer copyTimerLead ahead, or just past the user's own limit.
func (c *copying) keepTimerAhead(ctx context.Context) error {
	const renewEvery = 10 * time.Minute
	ahead, until := copyTimerLead, c.Lease.Timer.Until
	if first := c.as.Meter().Of(c.Lease).First(); first.Reason != nil {
		ahead = min(ahead, max(first.Left, 0)+LimitMargin)
	}
	if !until.IsZero() && c.as.Env.Now().Add(ahead).Sub(until) < renewEvery {
		return nil
	}
	return c.Timer().set(ctx, ahead)
}

// AdoptClone puts the machine in its original's place, if it is a clone that is not there yet.
func (r *Rental) AdoptClone() {
	l := r.Lease
	if l.Ownership != model.Cloned || l.Clone.Adopted {
		return
	}
	l.Clone.Adopted, r.as.Request.Instances = true, []string{l.Instance}
	var before any = "?"
	if !l.Clone.Price.IsZero() {
		before = l.Clone.Price
	}
	r.as.Log.Notice(msg.Cloned.With("clone", l.Instance, "instance", l.Clone.Of, "price", l.Price, "before", before, "disk", diskTerms(l)))
}

// diskTerms says what a clone's disk, like its original's, costs while it is off.
func diskTerms(l *model.Lease) *msg.Message {
	switch size := event.Bytes(l.Clone.PaidDiskBytes); {
	case !l.Extra.IsZero():
		return msg.EachDiskCosts.With("cost", l.Extra.Cost(1, 24*time.Hour))
	case l.Clone.PaidDiskBytes > 0:
		return msg.EachDiskBills.With("size", size)
	}
	return msg.NoDiskBills.With()
}
