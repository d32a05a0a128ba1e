package pool

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// rented is the placement on a market. This file has its steps up to the job, and delivery.go those after it.
type rented struct {
	h      *holding
	sup    *supervisor
	rental *market.Rental
	// askedGuard is set once this process has asked whether the machine may be stopped.
	askedGuard bool
	// facts are set if they came with the connection.
	facts *protocol.Facts
	// reviewedAt is when the allowance was last reviewed, by the monotonic clock.
	// limitsTold is set once the agent is known to have the allowance.
	reviewedAt time.Time
	limitsTold bool
}

// onMarket is a placement on a rental.
type onMarket interface {
	rentedPart() *rented
	// foundOff acts on a machine that has gone off by another hand.
	foundOff(context.Context, provider.Claim) error
}

func (r *rented) rentedPart() *rented { return r }

func (r *rented) foundOff(ctx context.Context, instance provider.Claim) error {
	return r.recovery().foundOff(ctx, instance)
}

// adopt takes on the connection that a warm start has made.
func (r *rented) adopt(warm *market.Warm) {
	r.h.keeper, r.facts = lease.NewKeeper(r.rental, r.h.log, r.rental.Adopt(warm)), &warm.Facts
}

func (r *rented) hello(ctx context.Context, client agent.Client) (protocol.Facts, error) {
	if known := r.facts; known != nil {
		r.facts = nil // the facts are used once, so that a new connection asks again
		return *known, nil
	}
	return client.Hello(ctx, r.rental.DataDir())
}

func newRented(sup *supervisor, h *holding) *rented {
	rental := sup.accounts.Rental(h.lease, h.contact)
	h.keeper = lease.NewKeeper(rental, h.log, agent.Client{})
	return &rented{h: h, sup: sup, rental: rental}
}

func (r *rented) holding() *holding { return r.h }
func (r *rented) letGo()            { r.h.keeper.Disconnect() }
func (r *rented) disks() disks      { return disks{r.h.session, r.rental} }

func (r *rented) next() stepFunc {
	switch r.h.lease.State {
	case model.Copying:
		return r.awaitCopy
	case model.Booting:
		return r.rental.AwaitBoot
	case model.Connecting:
		return r.startAgent
	case model.Verifying:
		return r.sup.follow
	case model.Idle, model.Retained:
		return r.leaveOn
	case model.Stopping:
		return r.stop
	}
	switch {
	case r.h.attempt.State == model.Running:
		return r.sup.follow
	case r.h.attempt.State == model.Ended:
		return r.deliver
	case r.h.accounts.Purpose == market.Fetch:
		return retrieval{r.h, r.rental}.run
	}
	return r.stage
}

func (r *rented) awaitCopy(ctx context.Context) error {
	r.sup.hunter.StartOver() // a later hunt is built without cloning: a pool clones at most once
	return r.rental.AwaitCopy(ctx)
}

// startAgent starts the agent before anything else is sent: it checks the cards first,
// and from then on ends the bill if this process goes away.
func (r *rented) startAgent(ctx context.Context) error {
	h := r.h
	err := h.keeper.Call(ctx, lease.SSHTimeout, func(client agent.Client) error {
		facts, err := r.hello(ctx, client)
		if err != nil {
			return err
		}
		r.allowanceReview().beforeAgent(ctx)
		spec, err := r.spec(facts)
		if err != nil {
			return err
		}
		h.attempt.Dir, h.attempt.StoreOutlives = spec.Dir, h.work.Store.Outlives(spec.SharedDir)
		h.log.Commit()
		h.work.SayInterval(spec)
		return client.Start(ctx, spec)
	})
	if msg.Unreachable.Is(err) && !h.isGuest() {
		r.rental.Reject(msg.From(err))
		return nil
	} else if err != nil {
		return err
	}
	if h.accounts.Purpose == market.Work && !h.isGuest() {
		h.log.MoveLease(model.Verifying)
	} else { // there are no cards to verify, or they are verified when the job's turn comes
		h.log.MoveLease(model.Ready)
		h.log.MoveAttempt(model.Staging)
	}
	h.log.Commit()
	// If none of this market's machines can stop itself, the user was warned at the start of the run.
	if !h.lease.SelfStopping && !h.keepsAfterJob() && r.rental.Market.StopsItself() {
		h.log.Warn(msg.CannotSelfStop.With("instance", h.lease.Instance, "run", h.run.Name))
	}
	return nil
}

func (r *rented) spec(facts protocol.Facts) (protocol.Spec, error) {
	h := r.h
	spec, err := h.spec(h.attempt.Number, *h.lease)
	if err != nil {
		return spec, err
	}
	r.rental.Fit(&spec, facts)
	spec.Dir, spec.LogDir, spec.Data, spec.Keep = h.work.Dir(facts), facts.LogDir(), h.run.Staged, h.run.Job.Then == job.Keep
	spec.Holds, spec.ReplacesLimits = h.run.Job.Then == job.Hold, h.run.Job.NewLimits
	spec.Need.MayBeInUse = h.isGuest() || h.run.Job.Named && !h.lease.StartedByUs()
	if h.isGuest() {
		spec.Queue = turnOn(h)
	}
	if h.lease.Wakes {
		spec.Key = r.keys().own()
	}
	if facts.DataDir != facts.Home {
		spec.CacheDir = facts.Resolve(".cache")
	}
	return spec, nil
}

// stage sends the files and lets the job begin.
func (r *rented) stage(ctx context.Context) error {
	h := r.h
	r.rental.AdoptClone()
	r.takeOverMachine(ctx)
	r.rental.Timer().MoveAside(ctx)
	if !r.sentBefore() {
		if err := h.send(ctx, false, h.run.Staged); err != nil {
			return err
		}
	}
	hasWork := h.run.Job.HasWork()
	if hasWork && !h.attempt.Go {
		if err := r.recordGo(ctx); err != nil {
			return err
		}
	}
	if err := h.keeper.Call(ctx, lease.SSHTimeout, func(client agent.Client) error { return client.Ask(ctx, protocol.Go) }); err != nil {
		return err
	}
	if hasWork {
		h.markRunning()
		return nil
	}
	if h.lease.SelfStopping && !h.keepsAfterJob() {
		h.lease.HoldUntil = h.env.Now().Add(h.run.Job.Hold)
	}
	h.log.Conclude(model.Outcome{})
	h.log.MoveAttempt(model.Done)
	h.log.MoveLease(model.Idle)
	h.log.Commit()
	return nil
}

// sentBefore reports whether an earlier attempt has worked on this disk. Sending again would undo what its job has changed.
func (r *rented) sentBefore() bool {
	h := r.h
	return h.run.LastAttempt(func(a *model.Attempt, l *model.Lease) bool {
		return a.Number < h.attempt.Number && a.Go && l.Instance == h.lease.Instance && a.Dir == h.attempt.Dir
	}) != nil
}

// recordGo must succeed before the job may begin: a later process that did not know of it could run it twice.
func (r *rented) recordGo(ctx context.Context) error {
	h := r.h
	h.attempt.Go = true
	forFiveMinutes := retry.Policy{Tries: 62, Pause: 5 * time.Second, Failed: func(err error, _ time.Duration) { h.log.CheckWrite(err) }}
	err := forFiveMinutes.Do(ctx, h.log.Save)
	h.attempt.Go = err == nil
	return err
}

func (r *rented) onEvent(e event.Event) {
	h := r.h
	lease.Apply(h.log, h.lease, e)
	r.rental.NoteMachineTime(e.Time)
	switch e.Body.(type) {
	case *event.Rejected:
		h.lease.Delete = h.accounts.Owner.NeverUsed(h.lease.Instance)
	case *event.Started:
		// Measure only if this process ordered the machine, or the time would include waiting for snipe.
		if h.attempt.Startup == 0 && h.contact.Ordered {
			h.attempt.Startup = max(r.rental.Market.Clock.Local(e.Time).Sub(h.lease.Began), 0)
		}
	}
}

func (r *rented) afterUpdate(ctx context.Context, client agent.Client, update protocol.Update) {
	if update.Quiet() {
		r.sup.steering.review(ctx, client)
		r.allowanceReview().whileRunning(ctx, client)
	}
	if update.Event == nil {
		return
	}
	if _, woke := update.Event.Body.(*event.Woke); woke {
		r.rental.Bid().SendLimits(ctx, client)
	}
}

func (r *rented) afterFeed(ctx context.Context, feed *attempt.Feed, gone error) error {
	if gone != nil {
		return agentGoneFrom(ctx, r.rental.Watch, feed, gone)
	}
	if r.h.lease.Rejected {
		r.h.takeOver(ctx)
	}
	return nil
}

func (r *rented) detach(ctx context.Context) {
	h, l := r.h, r.h.lease
	r.rental.Timer().MoveAside(ctx)
	if client, connected := h.keeper.Client(); connected {
		sayLeaving(ctx, client)
	}
	reason := msg.Detached.With("instance", l.Instance, "price", l.Price, "run", h.run.Name)
	if !l.SelfStopping || h.keepsAfterJob() {
		reason = msg.DetachedUnguarded.With("instance", l.Instance, "price", l.Price, "run", h.run.Name)
	}
	if h.run.Job.HasDeadline() {
		h.log.Warn(msg.DeadlineAlone.With("run", h.run.Name))
	}
	if l.Spot() {
		h.log.Notice(msg.SpotAlone.With("run", h.run.Name))
	}
	h.log.Emit(&event.Billing{Instance: l.Instance, Intended: l.SelfStopping || h.keepsAfterJob(), Reason: reason})
}
