package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// openInstances finds each of the user's instances on whichever market has it. It replaces
// their names in refs by ids, because a name may change during a long wait.
func (c *controller) openInstances(ctx context.Context, markets []*market, refs []string, first *firstLook) (map[*market]hunt.Source, error) {
	listings := make([][]provider.Claim, len(markets))
	passed, err := c.eachMarket(ctx, markets, func(ctx context.Context, m *market) (err error) {
		if ok := provider.Has[provider.Starter](m.Provider); !ok {
			return msg.Unsupported.With("account", m.Name, "flag", "--instance")
		}
		listings[slices.Index(markets, m)], err = account.Ask(ctx, m.Account, m.Provider.Claims)
		return err
	})
	if err != nil {
		return nil, err
	}
	sources := map[*market]hunt.Source{}
	for rank, ref := range refs {
		m, claim, err := findInstance(passed, ref, func(m *market) []provider.Claim { return listings[slices.Index(markets, m)] })
		if err == nil {
			claim = c.successor(m, claim, listings[slices.Index(markets, m)], first)
		}
		if err == nil && first != nil {
			err = c.checkInstance(ctx, m, claim, first.dryRun)
		} else if first == nil && msg.UnknownName.Is(err) {
			continue // it has been deleted since
		}
		var want hunt.Instance
		if err == nil {
			want, err = c.want(ctx, m, claim)
		}
		if err != nil {
			return nil, err
		}
		source, _ := sources[m].(*hunt.Instances)
		if refs[rank], want.Rank = claim.ID, rank; source == nil {
			source = &hunt.Instances{Provider: m.Provider}
		}
		source.Wanted, sources[m] = append(source.Wanted, want), source
	}
	if len(sources) == 0 {
		return nil, msg.InstancesGone.With()
	}
	return sources, nil
}

func findInstance(markets []*market, ref string, listing func(*market) []provider.Claim) (found *market, claim provider.Claim, err error) {
	for _, m := range markets {
		switch match, findErr := m.FindClaim(listing(m), ref); {
		case msg.UnknownName.Is(findErr):
			err = cmp.Or(err, findErr)
		case findErr != nil:
			return nil, claim, findErr
		case found != nil:
			return nil, claim, msg.AmbiguousInstance.With("name", ref, "ids", []string{claim.ID, match.ID})
		default:
			found, claim = m, match
		}
	}
	if found != nil {
		err = nil
	}
	return found, claim, err
}

// want says how an instance is waited for.
func (c *controller) want(ctx context.Context, m *market, claim provider.Claim) (hunt.Instance, error) {
	want := hunt.Instance{
		ID: claim.ID, Listed: claim, Model: provider.Model{Name: claim.Model}, AlreadyOn: slices.Contains(c.AlreadyOn, claim.ID),
		MayRestart: c.Job.AllowRestart || slices.Contains(c.MayRestart, claim.ID),
	}
	if starter, ok := provider.As[provider.CPUStarter](m.Provider); ok && c.isErrand() {
		want.DiskPrice = starter.CPUPrice()
		return want, nil
	}
	models, err := account.Ask(ctx, m.Account, m.Provider.Models)
	if err != nil {
		return want, err
	}
	if at := slices.IndexFunc(models, func(m provider.Model) bool { return gpu.Normalize(m.Name) == gpu.Normalize(claim.Model) }); at >= 0 {
		want.Model = models[at]
	}
	want.Price, err = account.Ask(ctx, m.Account, func(ctx context.Context) (bidding.Money, error) {
		return m.Provider.(provider.Starter).Quote(ctx, claim) //nolint:forcetypeassert // checked in openInstances
	})
	if limited := !c.Job.MaxPrice.IsZero() || !c.Job.Budget.IsZero() || c.Job.Tariff != "" || claim.Spot; err != nil && limited {
		return want, msg.PriceUnknown.With("instance", claim.ID, "detail", err)
	}
	return want, nil
}

// checkInstance checks one of the user's instances against the job, and gets the consent that it needs.
func (c *controller) checkInstance(ctx context.Context, m *market, claim provider.Claim, dryRun bool) error {
	if err := cmp.Or(c.checkFit(m, claim), c.checkWhole(m, claim), c.checkRehearsable(m)); err != nil {
		return err
	}
	others, err := c.runsOn(m, claim.ID)
	if err != nil {
		return err
	}
	for _, other := range others {
		if c.Job.Renews && onlyWaits(&other, claim.ID) {
			continue
		}
		if other.Outcome == nil && Refresh(ctx, c.env, &other).Outcome == nil {
			return msg.InstanceInUse.With("instance", claim.ID, "run", other.ID)
		}
		finishCleanup(ctx, c.env, other.ID)
	}
	switch {
	case claim.State.Off() || claim.State == provider.Stopping:
	case c.Job.Renews:
		return msg.OnAgain.With("instance", claim.ID)
	case !claim.WithoutGPU:
		c.AlreadyOn = append(c.AlreadyOn, claim.ID)
	case c.Job.AllowRestart || c.Job.Fetches != "" || c.Job.Rehearses != nil:
	case dryRun || c.env.Confirm == nil || !c.env.Confirm(ctx, msg.AskRestart.With("instance", claim.ID)):
		return msg.NeedsRestart.With("instance", claim.ID)
	default:
		c.MayRestart = append(c.MayRestart, claim.ID)
	}
	return nil
}

func (c *controller) checkFit(m *market, claim provider.Claim) error {
	j := &c.Job
	wrongModel := len(j.Types) > 0 && !slices.ContainsFunc(j.Types, func(t string) bool { return len(gpu.Match(t, []string{claim.Model})) > 0 })
	_, memory := gpu.Memory(claim.Model, 0)
	switch {
	case wrongModel || memory > 0 && !gpu.Enough(memory, j.MinVRAM) || claim.GPUs < j.Cards() || j.GPUs.Max > 0 && claim.GPUs > j.GPUs.Max:
		return msg.InstanceMismatch.With("instance", claim.ID, "gpus", claim.GPUs, "gpu", claim.Model)
	case claim.DiskBytes > 0 && c.uploadBytes >= claim.DiskBytes:
		return msg.TooLargeForInstance.With("size", event.Bytes(c.uploadBytes), "instance", claim.ID, "disk", event.Bytes(claim.DiskBytes))
	case stopErases(m.traits(), claim.Discounted):
		return msg.InstanceErases.With("instance", claim.ID)
	case m.traits().Ephemeral && claim.Volume == "":
		return msg.NoVolume.With("instance", claim.ID)
	case claim.Spot != j.BidsAt(m.Provider):
		return msg.SpotMismatch.With("instance", claim.ID)
	}
	return nil
}

// runsOn returns the other open runs that use an instance or wait for it.
func (c *controller) runsOn(m *market, instance string) ([]model.State, error) {
	runs, err := c.env.Ledger.Recent(0)
	return slices.DeleteFunc(runs, func(run model.State) bool {
		uses := slices.Contains(run.Job.Instances, instance)
		if a := run.Live(); a != nil {
			uses = a.Instance == instance && a.Claim == 0 || a.Clone.Of == instance && !a.Clone.Adopted
		}
		return run.ID == c.ID || !slices.Contains(run.Markets, m.Name) || !uses
	}), err
}

// borrow uses an instance that was already on. It is snipe's to stop only if an earlier run is still holding it.
func (c *controller) borrow(find hunt.Find) error {
	if c.Job.Renews {
		return msg.OnAgain.With("instance", find.Claim.ID)
	}
	attempt := model.Attempt{Phase: model.Booting, Account: find.Watch.Account.Name, Rental: rentalOf(find), Ownership: model.Borrowed, Began: c.env.Now()}
	others, err := c.runsOn(c.marketNamed(attempt.Account), attempt.Instance)
	if err != nil {
		return err
	}
	for _, other := range others {
		if held := handOn(c.env, other.ID, *find.Claim); held {
			attempt.Ownership = model.Inherited
		}
	}
	c.emit(find.Poll)
	c.begin(attempt, &event.Notice{Message: msg.AlreadyOn.With("instance", attempt.Instance)})
	return nil
}

// handOn closes an earlier run that left the instance on, so that stopping it cannot end this one's job.
// It reports whether that run was only holding the instance.
func handOn(env *engine.Env, run string, claim provider.Claim) (held bool) {
	lock, _ := env.Ledger.TryLock(run) // without it the instance is merely borrowed
	if lock == nil {
		return false
	}
	defer lock.Close()
	state, err := env.Ledger.Find(run)
	if err != nil {
		return false
	}
	a, now := state.Live(), env.Now()
	if a == nil || a.Phase != model.Kept {
		return false
	}
	held = now.Before(a.HoldUntil) && !rebooted(a, claim, now)
	a.Phase, a.Ended, a.LeftOn, state.Closed = model.Closed, now, true, now
	return errors.Join(env.Ledger.Save(state), env.Ledger.DropPrivate(run)) == nil && held
}
