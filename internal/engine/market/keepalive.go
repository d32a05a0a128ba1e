package market

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/provider"
)

// keepAlive is a rental that only boots an instance without a GPU and stops it again, so that the market keeps its disk.
// It never logs in: the market's timer is its only protection, and the listing its only way to tell whose a boot is.
type keepAlive struct{ r *Rental }

func (r *Rental) keepAlive() keepAlive { return keepAlive{r} }

// done concludes the keep-alive, which has succeeded once the instance has run.
func (k keepAlive) done() {
	log := k.r.as.Log
	log.Conclude(model.Outcome{})
	log.MoveAttempt(model.Done)
	log.MoveLease(model.Stopping)
	log.Commit()
}

// doneUnseen concludes the keep-alive if the instance has booted and stopped while nobody watched, and reports whether it did so.
func (k keepAlive) doneUnseen(instance provider.Claim) bool {
	l, local := k.r.Lease, k.r.Market.Clock.Local
	cameAndWent := instance.State == provider.Stopped && local(instance.StartedAt).After(l.Began) && instance.StoppedAt.After(instance.StartedAt)
	if cameAndWent {
		l.Rebooted, l.OffSince = true, local(instance.StoppedAt) // whichever boot comes next is not ours to stop
	} else if !k.overtaken(instance) {
		return false
	}
	k.done()
	return true
}

// overtaken reports, and notes, whether the instance runs in a boot that someone else began.
func (k keepAlive) overtaken(instance provider.Claim) bool {
	if instance.State != provider.Running {
		return false
	}
	l := k.r.Lease
	startedLate := k.r.Market.Clock.Local(instance.StartedAt).After(l.Began.Add(UsualBootTime))
	// The keep-alive asked for no GPU, so a boot with one is someone else's.
	// But if this process has watched since the order, the market ignored that request, and the instance is still ours to stop.
	anothersCards := !instance.WithoutGPU && !k.r.contact.Ordered
	l.Rebooted = startedLate || anothersCards || Rebooted(l, instance, k.r.as.Env.Now())
	return l.Rebooted
}

// recogniseBoot waits until the market shows whose boot the instance is in, if in any.
func (k keepAlive) recogniseBoot(ctx context.Context) error {
	l := k.r.Lease
	return k.r.as.awaitListing(ctx, k.r.Market, ratelimit.Reconcile, outageTimeout, func(instances []provider.Claim, _ time.Time) (bool, error) {
		instance, _ := findInstance(instances, l.Instance)
		return k.overtaken(instance) || instance.State != provider.Pending || l.SSH == "", nil
	})
}
