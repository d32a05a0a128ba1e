package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A renewal boots a stopped instance without a GPU and stops it again, so that the market keeps its disk.
// It never logs in: the market's timer is its only guard, and the listing its only way to tell whose a boot is.

// Renew sees a renewal through, and returns as [Start] does. The account must be a [provider.CPUStarter].
func Renew(ctx context.Context, env *engine.Env, configPath, account, instance string) (int, error) {
	agentless := *env
	agentless.PrepareAgent = func(context.Context) (warning *msg.Message, err error) { return warning, err }
	j := job.Job{Renews: true, Name: "keep-alive-" + instance, Fresh: true, Request: job.Request{On: []string{account}, Instances: []string{instance}, Timeout: usualBootTime}}
	return start(ctx, &agentless, j, false, configPath)
}

// onlyWaits reports whether a run waits for the instance's cards, and would let a boot without them pass.
func onlyWaits(run *model.State, instance string) bool {
	return run.Live() == nil && !run.Unsettled() && !run.Job.AllowRestart && !slices.Contains(run.MayRestart, instance)
}

// renewed ends the work of a renewal, which is done once the instance has run.
func (c *controller) renewed() {
	c.Outcome = &model.Outcome{}
	c.enter(model.Stopping)
}

// renewedUnseen concludes a renewal whose boot has come and gone while nobody watched.
func (c *controller) renewedUnseen(claim provider.Claim) bool {
	if a := c.Live(); claim.State == provider.Stopped && claim.StartedAt.After(a.Began) && claim.StoppedAt.After(claim.StartedAt) {
		a.Rebooted, a.OffSince = true, claim.StoppedAt // whichever boot comes next is not ours to stop
	} else if !c.overtaken(claim) {
		return false
	}
	c.renewed()
	return true
}

// overtaken reports, and notes, whether the instance runs in a boot that someone else began.
func (c *controller) overtaken(claim provider.Claim) bool {
	a := c.Live()
	if a == nil || claim.State != provider.Running {
		return false
	}
	// Cards in a boot that was watched all along mean that the market has ignored the mode. That boot is ours.
	anothers := claim.StartedAt.After(a.Began.Add(usualBootTime)) || !claim.WithoutGPU && !c.watched
	a.Rebooted = anothers || rebooted(a, claim, c.env.Now())
	return a.Rebooted
}

// recogniseBoot waits until the market shows whose boot the instance is in, if in any.
func (c *controller) recogniseBoot(ctx context.Context) error {
	a := c.Live()
	return c.watchClaims(ctx, c.market(), ratelimit.Reconcile, outagePatience, func(claims []provider.Claim, _ time.Time) (bool, error) {
		claim, _ := findClaim(claims, a.Instance)
		return c.overtaken(claim) || claim.State != provider.Pending || a.SSH == "", nil
	})
}

// sayRenewed tells the chat of a renewal that has worked, once its attempt is closed.
func (c *controller) sayRenewed(a *model.Attempt) {
	switch {
	case !c.Job.Renews || c.Outcome == nil || !c.Outcome.Succeeded():
	case a.LeftOn:
		c.warn(msg.RenewedLeftOn.With("instance", a.Instance))
	default:
		c.notice(msg.Renewed.With("instance", a.Instance, "time", a.Ended.Add(c.market().traits().DiskLasts).Local()))
	}
}
