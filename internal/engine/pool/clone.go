package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A clone is an order like any other, but for three things: its boot lasts until the market shows the copy whole,
// it then takes its original's place, and it is never deleted unasked. So a run makes at most one.

const (
	// copyGuard is how far ahead the timer is kept during a copy, which a stop may ruin, and so how long one outlasts this process.
	copyGuard    = 2 * time.Hour
	copyPatience = 12 * time.Hour
	// mostCloneFailures is below mostRefusals, so that they do not end the wait for the instance's own host.
	mostCloneFailures = 3
)

// openClones has the source that watches that instance look for a host for its clone too.
func (c *controller) openClones(ctx context.Context, sources map[*market]hunt.Source, id string, first *firstLook) error {
	if slices.ContainsFunc(c.Attempts, func(a model.Attempt) bool { return a.Ownership == model.Cloned }) {
		return nil
	}
	for m, source := range sources {
		own, _ := source.(*hunt.Instances)
		if own.Wanted[0].ID != id {
			continue
		}
		clones, err := c.clonesOf(ctx, m, own)
		switch {
		case err == nil:
			if sources[m] = clones; first != nil {
				c.notice(msg.WillClone.With("instance", id, "duration", c.Job.CloneAfter))
			}
		case first != nil, passing(err), ctx.Err() != nil:
			return err
		default:
			c.warn(msg.CloningGivenUp.With("instance", id, "detail", err))
		}
	}
	return nil
}

func (c *controller) clonesOf(ctx context.Context, m *market, own *hunt.Instances) (*hunt.Clones, error) {
	original := own.Wanted[0]
	cloner, ok := provider.As[provider.Cloner](m.Provider)
	if !ok {
		return nil, msg.Unsupported.With("account", m.Name, "flag", "--clone-after")
	}
	var refusal error
	search, err := account.Ask(ctx, m.Account, func(ctx context.Context) (search provider.Search, err error) {
		search, refusal = cloner.SearchClones(ctx, original.Listed)
		return search, refusal
	})
	if errors.Is(refusal, provider.ErrRefused) {
		err = msg.CannotClone.With("instance", original.ID, "detail", refusal)
	}
	return &hunt.Clones{
		Instances: own, Original: original, Due: func() bool { return c.env.Now().Sub(c.huntBegan()) >= c.Job.CloneAfter },
		Hosts: &hunt.Market{Search: search, Request: provider.Request{GPUs: original.Listed.GPUs}, Unwanted: c.Job.Avoid},
	}, err
}

func (c *controller) orderClone(ctx context.Context, m *market, find hunt.Find) (string, error) {
	clones, _ := find.Watch.Source.(*hunt.Clones)
	id, err := clones.Hosts.Search.Acquire(ctx, find.Offer, c.Intent.Name)
	if err == nil || errors.Is(err, provider.ErrNoCapacity) || provider.Undone(err) && passing(err) {
		return id, err
	}
	if clones.Failures++; clones.Failures >= mostCloneFailures {
		clones.Over, m.refusals = true, 0
		c.warn(msg.CloningGivenUp.With("instance", find.Original.ID, "detail", err))
	}
	return id, err
}

// copyWatch is what one process has seen of a copy, by the monotonic clock.
type copyWatch struct {
	// heard is when the market last said that it was under way, and offSince since when it has been whole and off.
	heard, offSince time.Time
	unguarded       bool
}

// awaitCopy waits until the market shows the clone's disks whole. Nothing logs in before that.
func (c *controller) awaitCopy(ctx context.Context) error {
	a, w := c.Live(), &copyWatch{heard: time.Now()}
	c.hunter, c.unattended = nil, true // a further hunt is another: it makes no clone
	c.notice(msg.Copying.With("instance", a.Clone.Of, "clone", a.Instance, "price", a.Price))
	if a.GuardedUntil.IsZero() {
		_ = c.guardCopy(ctx) // it is tried again
	}
	err := c.watchClaims(ctx, c.market(), ratelimit.Poll, copyPatience, func(claims []provider.Claim, _ time.Time) (bool, error) {
		claim, _ := findClaim(claims, a.Instance)
		a.Rebooted = rebooted(a, claim, c.env.Now())
		if err := c.checkPrice(claim); err != nil || a.TooDear {
			return true, err
		}
		if reason := c.copyFault(w, claim); reason != nil {
			c.reject(reason)
			return true, nil
		}
		if err := c.checkAffordable(a.Rental); err != nil {
			return true, err
		}
		return c.followCopy(ctx, w, claim), ctx.Err()
	})
	if msg.WaitedInVain.Is(err) {
		c.reject(msg.CopyUnproven.With())
		return nil
	}
	return err
}

// copyFault returns why a clone is given up, or nil.
func (c *controller) copyFault(w *copyWatch, claim provider.Claim) *msg.Message {
	if claim.Copy != "" {
		w.heard = time.Now()
	}
	switch {
	case claim.Copy == provider.Copied:
	case claim.Copy == provider.CopyFailed:
		return msg.CopyFailed.With()
	case claim.State == provider.Failed:
		return msg.BootFailed.With("status", claim.Status)
	case time.Since(w.heard) > c.market().bootPatience():
		return msg.CopyUnproven.With()
	}
	return nil
}

// followCopy reports whether the wait is over.
func (c *controller) followCopy(ctx context.Context, w *copyWatch, claim provider.Claim) bool {
	a, whole := c.Live(), claim.Copy == provider.Copied
	switch on := claim.ID != "" && !claim.State.Off() && claim.State != provider.Stopping; {
	case on && whole:
		_ = c.setTimer(ctx, c.market().guardTime()) // else it stands further off
		a.Clone.Whole = true
		c.commit()
		return true
	case on:
		if err := c.guardCopy(ctx); err != nil && !w.unguarded && claim.State == provider.Running && ctx.Err() == nil {
			w.unguarded = true
			c.warn(msg.TimerNotSet.With("instance", a.Instance, "detail", err))
		}
	case !whole:
	case w.offSince.IsZero():
		w.offSince = time.Now()
	case time.Since(w.offSince) >= settleTime: // it is not about to boot by itself, so the hunt starts it like any instance
		a.Clone.Whole, a.Phase = true, model.Stopping
		if claim.State == provider.Failed {
			c.reject(msg.BootFailed.With("status", claim.Status))
		} else {
			c.adoptClone()
		}
		return true
	}
	return false
}

// guardCopy keeps the timer copyGuard ahead, or just past the run's own limit.
func (c *controller) guardCopy(ctx context.Context) error {
	const renewEvery = 10 * time.Minute
	a, ahead := c.Live(), copyGuard
	if first := c.limitsOf(a).First(); first.Reason != nil {
		ahead = min(ahead, max(first.Left, 0)+backstopMargin)
	}
	if !a.GuardedUntil.IsZero() && c.env.Now().Add(ahead).Sub(a.GuardedUntil) < renewEvery {
		return nil
	}
	return c.setTimer(ctx, ahead)
}

// adoptClone puts the live machine in its original's place, if it is a clone that is not there yet.
func (c *controller) adoptClone() {
	a := c.Live()
	if a.Ownership != model.Cloned || a.Clone.Adopted {
		return
	}
	a.Clone.Adopted, c.Job.Instances = true, []string{a.Instance}
	var before any = "?"
	if !a.Clone.Price.IsZero() {
		before = a.Clone.Price
	}
	c.notice(msg.Cloned.With("clone", a.Instance, "instance", a.Clone.Of, "price", a.Price, "before", before, "disk", diskTerms(a)))
}

// diskTerms says what a clone's disk, like its original's, costs while it is off.
func diskTerms(a *model.Attempt) *msg.Message {
	switch size := event.Bytes(a.Clone.PaidDiskBytes); {
	case !a.Extra.IsZero():
		return msg.EachDiskCosts.With("cost", a.Extra.Cost(1, 24*time.Hour))
	case a.Clone.PaidDiskBytes > 0:
		return msg.EachDiskBills.With("size", size)
	}
	return msg.NoDiskBills.With()
}

// knownClones calls visit for each clone that a run has made on that market, the latest first.
func (c *controller) knownClones(m *market, visit func(*model.State, *model.Attempt)) {
	if !provider.Has[provider.Cloner](m.Provider) {
		return
	}
	runs, _ := c.env.Ledger.All() // then only this run's are known
	for _, run := range slices.Insert(slices.DeleteFunc(runs, func(run model.State) bool { return run.ID == c.ID }), 0, *c.State) {
		for _, a := range run.Attempts {
			if a.Account == m.Name && a.Ownership == model.Cloned {
				visit(&run, &a)
			}
		}
	}
}

// successor returns the clone in which this run, or one of its name or schedule, has left an instance's work, or else the instance.
func (c *controller) successor(m *market, claim provider.Claim, listing []provider.Claim, first *firstLook) provider.Claim {
	if c.isErrand() {
		return claim
	}
	heirs, others := map[string]string{}, map[string]string{}
	c.knownClones(m, func(run *model.State, a *model.Attempt) {
		kin := run.Name == c.Name || c.Job.Firing.Schedule != "" && run.Job.Firing.Schedule == c.Job.Firing.Schedule
		switch of := a.Clone.Of; {
		case !a.Clone.Adopted:
		case first == nil && run.ID != c.ID: // preflight has chosen among the others
		case kin:
			heirs[of] = cmp.Or(heirs[of], a.Instance)
		default:
			others[of] = cmp.Or(others[of], a.Instance)
		}
	})
	named := claim.ID
	for id := heirs[named]; id != ""; id = heirs[id] { // one in between may have been deleted
		if clone, listed := findClaim(listing, id); listed && (c.sameDisk == nil || c.hasDiskOf(c.sameDisk, id)) {
			claim = clone
		}
	}
	if first != nil && claim.ID != named {
		c.notice(msg.FollowsClone.With("instance", named, "clone", claim.ID))
	}
	if other, listed := findClaim(listing, others[claim.ID]); first != nil && listed {
		c.warn(msg.HasClone.With("instance", claim.ID, "clone", other.ID))
	}
	return claim
}

// hasDiskOf reports whether an instance has what an attempt left on its disk: it is that machine, or descends from a later copy.
func (c *controller) hasDiskOf(worked *model.Attempt, instance string) bool {
	if m := c.marketNamed(worked.Account); m != nil {
		c.knownClones(m, func(_ *model.State, a *model.Attempt) {
			if a.Instance == instance && a.Clone.Whole && a.Began.After(worked.Began) {
				instance = a.Clone.Of // which, if it is a clone too, is visited later
			}
		})
	}
	return instance == worked.Instance
}

// checkWhole keeps a job off a disk that is being copied, or whose copy snipe has never seen end.
func (c *controller) checkWhole(m *market, claim provider.Claim) error {
	partial := claim.Copy == provider.Copying
	c.knownClones(m, func(_ *model.State, a *model.Attempt) {
		partial = partial || a.Instance == claim.ID && a.Clone.Unfinished() && claim.Copy != provider.Copied
	})
	if partial && c.Job.Fetches == "" {
		return msg.HalfCopied.With("clone", claim.ID)
	}
	return nil
}
