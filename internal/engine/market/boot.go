package market

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// staleFailure is how long a listing may still show the failure of an earlier boot.
	staleFailure = 20 * time.Second
	// priceTimeout is how long after the order a machine that has started may be listed without a price.
	priceTimeout = 3 * time.Minute
)

var errBootFailed = errors.New("the boot failed")

// boot is the wait for a rental to come up.
type boot struct {
	*Rental
	// status is the market's last word for the machine, and wasOn is set once it has been listed as on.
	status string
	wasOn  bool
}

// AwaitBoot waits until the market shows the machine running with its cards, or rejects it.
func (r *Rental) AwaitBoot(ctx context.Context) error {
	b := &boot{Rental: r, status: "?"}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	err := r.as.awaitListing(ctx, r.Market, ratelimit.Paid, r.Market.bootTimeout(), func(instances []provider.Claim, asked time.Time) (bool, error) {
		instance, _ := findInstance(instances, r.Lease.Instance)
		return b.follow(ctx, instance, asked)
	})
	if errors.Is(err, errBootFailed) || msg.WaitedInVain.Is(err) {
		r.Reject(msg.BootFailed.With("status", b.status))
		return nil
	}
	return err
}

// prepare sets the timer, installs the key, and waits until the first listing is worth its request.
//
// After a quick win the minute may have only three requests left. The job needs exactly those: the timer set, a listing that
// shows the machine running, and the timer cleared. Then none is spent on a call that is likely to come too early.
func (b *boot) prepare(ctx context.Context) error {
	const (
		withEarlyTimer   = 5 // a timer that fails, a listing, the timer, a listing, and the timer cleared
		withEarlyListing = 3 // two listings, and the timer cleared
	)
	l, every := b.Lease, b.Market.bootPollInterval()
	lacksRoom := func(requests int) bool {
		return b.contact.Ordered && b.Timer().usable() && b.Market.Limiter.Room(b.untilAge(2*every)) < requests
	}
	if lag := b.Market.Traits().ListingLag; lag > 0 && l.Ownership == model.Created && lacksRoom(withEarlyTimer) {
		if err := clock.Sleep(ctx, b.untilAge(lag+time.Second)); err != nil {
			return err
		}
	}
	// Leave alone a keep-alive that another process began: the instance's owner may be using it by now.
	if b.as.Purpose != KeepAlive || b.contact.Ordered {
		_, _ = b.Timer().setForBoot(ctx), b.installKey(ctx) // both are tried again
	}
	switch {
	case !l.StartedByUs():
		return nil
	case !l.Timer.Until.IsZero() && lacksRoom(withEarlyListing):
		return clock.Sleep(ctx, b.untilAge(2*every))
	}
	return clock.Sleep(ctx, b.untilAge(every))
}

// untilAge is the time until the lease is that old. It is no longer than that age, even if the clock was set back.
func (b *boot) untilAge(age time.Duration) time.Duration {
	return min(b.Lease.Began.Add(age).Sub(b.as.Env.Now()), age)
}

// follow takes one listing of the machine, which is zero if it is not listed, and reports whether the wait is over.
func (b *boot) follow(ctx context.Context, instance provider.Claim, asked time.Time) (done bool, err error) {
	l := b.Lease
	l.Rebooted = Rebooted(l, instance, b.as.Env.Now())
	if b.as.Purpose == KeepAlive && b.keepAlive().doneUnseen(instance) {
		return true, nil
	}
	if err := b.checkPrice(instance); err != nil || l.TooDear {
		return true, err
	}
	var timerErr error
	on := instance.ID != "" && !instance.State.Off()
	b.status = cmp.Or(instance.Status, b.status)
	if on {
		timerErr = b.Timer().setForBoot(ctx)
	} else if l.Ownership == model.Created && l.Timer.MayBeSet { // our own timer may have stopped it early, so learn the market's time before setting the next
		b.Market.Clock.Reached(instance.StoppedAt)
	}
	switch {
	case ctx.Err() != nil:
		return true, ctx.Err()
	case isUp(l, instance):
		if timerErr != nil {
			b.as.Log.Warn(msg.TimerNotSet.With("instance", l.Instance, "detail", timerErr))
		}
		b.up(instance)
		return true, nil
	// A market may show the lowest winning bid just above our own, so a boot that has failed can look outbid too.
	case instance.State.Off() && instance.State != provider.Failed && Outbid(instance):
		return true, step.MachineOff{Instance: instance}
	case b.failed(instance, asked):
		if l.TakesOver != "" && instance.State.Off() {
			b.MarkOff(instance, time.Time{}, true)
		}
		return true, errBootFailed
	}
	b.wasOn = b.wasOn || on
	return false, nil
}

func isUp(l *model.Lease, instance provider.Claim) bool {
	return instance.State == provider.Running && instance.Login.Port != 0 && (!instance.WithoutGPU || l.GPUs == 0)
}

func (b *boot) failed(instance provider.Claim, asked time.Time) bool {
	if instance.State == provider.Failed {
		return b.wasOn || asked.Sub(b.as.orderedAt) > staleFailure
	}
	// A new instance passes through states that look stopped, and may not be listed yet.
	notOn := instance.ID == "" || instance.State == provider.Stopped || instance.WithoutGPU && b.Lease.GPUs > 0
	return notOn && b.as.mustShowOrder(asked)
}

func (b *boot) up(instance provider.Claim) {
	l, log := b.Lease, b.as.Log
	b.expectNewHostKey()
	b.useLogin(instance.Login)
	l.SSH, l.StartedAt = b.Market.commandLine(instance.Login), instance.StartedAt
	l.Volume, l.Region = instance.Volume, cmp.Or(l.Region, instance.Region)
	if b.as.Purpose == KeepAlive {
		b.keepAlive().done()
		return
	}
	if l.GPUs == 0 || b.as.Purpose == Fetch {
		log.MoveLease(model.Connecting)
		log.Commit()
		return
	}
	l.Price, l.Extra = instance.Price.Or(l.Price), instance.DiskPrice.Or(l.Extra)
	if l.Spot() && !instance.Spot {
		b.Reject(msg.NotABid.With())
		return
	}
	if instance.StopsAt.After(b.Market.Clock.Now()) && (l.Timer.UsersOwn || l.Ownership == model.Borrowed) {
		log.Warn(msg.OwnTimerSet.With("instance", l.Instance, "time", instance.StopsAt))
	}
	log.MoveLease(model.Connecting)
	log.Emit(&event.Acquired{Machine: l.Describe(l.Account), SSH: l.SSH})
}

// checkPrice rejects a machine as soon as a listing shows it above the limit, or up with no price at all.
// Otherwise it notes a price that was not known.
func (r *Rental) checkPrice(instance provider.Claim) error {
	l := r.Lease
	if !l.StartedByUs() || l.GPUs == 0 || r.as.Purpose == Fetch {
		return nil
	}
	hidden, rose := r.priceHidden(instance), priceRose(l, instance)
	if !hidden && !rose {
		return nil
	}
	// The limit is that of the moment of the order: a rental outlives a change of tariff.
	switch limit, err := r.limit(); {
	case err != nil:
		l.Price = l.Price.Or(instance.Price)
		return err
	case rose && !limit.Allows(l.Began, instance.Price):
		l.Price, l.TooDear = instance.Price, true
		r.Reject(msg.PriceRose.With("price", l.Price, "limit", limit.At(l.Began, l.Price)))
	case hidden && (!limit.Allows(l.Began, instance.Price) || r.as.hasBudget()):
		l.TooDear = true
		r.Reject(msg.PriceHidden.With())
	}
	l.Price = l.Price.Or(instance.Price)
	return nil
}

func (r *Rental) priceHidden(instance provider.Claim) bool {
	longStarted := !instance.StartedAt.IsZero() && !instance.State.Off() && time.Since(r.as.orderedAt) > priceTimeout
	return r.Lease.Price.IsZero() && instance.Price.IsZero() && (isUp(r.Lease, instance) || longStarted)
}

func priceRose(l *model.Lease, instance provider.Claim) bool {
	billsForCards := !instance.State.Off() && !instance.WithoutGPU
	return instance.Price.Amount > l.Price.Amount && billsForCards && instance.Spot == l.Spot()
}
