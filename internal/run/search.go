package run

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/hunt"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// firstLook marks the opening of a hunt in preflight, when the user is there to be asked.
type firstLook struct{ dryRun bool }

// openHunt fetches everything that a look and an order need. first is nil for a resumed run.
func (c *controller) openHunt(ctx context.Context, first *firstLook) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	var source hunt.Source
	if len(c.Job.Instances) == 0 {
		market, err := OpenMarket(ctx, c.account, &c.Job)
		if err != nil {
			return err
		}
		source, c.search, c.models = market, market.Search, market.Models
		if first == nil || !first.dryRun {
			_, err = account.Ask(ctx, c.account, c.listClaims)
		}
		if err != nil {
			return err
		}
	} else if source, err = c.openInstances(ctx, first); err != nil {
		return err
	}

	c.hunter = &hunt.Hunt{
		Account: c.account, Source: source, Limit: limit, Eager: c.Job.Eager, MaxLooks: c.Job.MaxRetries, Looks: c.Looks,
		Now: c.env.Now, Random: c.env.Random, Emit: func(body event.Body) { c.emit(body) },
	}
	return nil
}

// OpenMarket checks a job's models, regions and image against a market.
func OpenMarket(ctx context.Context, a *account.Account, j *job.Job) (*hunt.Market, error) {
	models, err := a.Models(ctx, j.Types)
	if err != nil {
		return nil, err
	}
	request := provider.Request{Models: models, GPUs: j.Cards(), Regions: j.Regions, Image: j.Image, DiskBytes: j.Disk}
	search, err := account.Ask(ctx, a, func(ctx context.Context) (provider.Search, error) { return a.Provider.Search(ctx, request) })
	return &hunt.Market{Search: search, Models: models, GPUs: request.GPUs}, err
}

func (c *controller) openInstances(ctx context.Context, first *firstLook) (*hunt.Instances, error) {
	starter, ok := c.account.Provider.(provider.Starter)
	if !ok {
		return nil, msg.Unsupported.With("account", c.Account, "flag", "--instance")
	}
	claims, err := account.Ask(ctx, c.account, c.listClaims)
	if err != nil {
		return nil, err
	}
	models, err := account.Ask(ctx, c.account, c.account.Provider.Models)
	if err != nil {
		return nil, err
	}

	source := &hunt.Instances{Provider: c.account.Provider}
	for i, ref := range c.Job.Instances {
		claim, err := c.account.FindClaim(claims, ref)
		if err == nil && first != nil {
			err = c.checkInstance(ctx, claim, first.dryRun)
		}
		if err != nil {
			return nil, err
		}
		c.Job.Instances[i] = claim.ID // a name may change during a long wait
		want := hunt.Instance{ID: claim.ID, Model: provider.Model{Name: claim.Model}, AlreadyOn: slices.Contains(c.AlreadyOn, claim.ID)}
		if at := slices.IndexFunc(models, func(m provider.Model) bool { return gpu.Normalize(m.Name) == gpu.Normalize(claim.Model) }); at >= 0 {
			want.Model = models[at]
		}
		want.Price, err = account.Ask(ctx, c.account, func(ctx context.Context) (bidding.Money, error) { return starter.Quote(ctx, claim) })
		if limited := !c.Job.MaxPrice.IsZero() || !c.Job.Budget.IsZero() || c.Job.Tariff != ""; err != nil && limited {
			return nil, msg.PriceUnknown.With("instance", claim.ID, "detail", err)
		}
		want.MayRestart = c.Job.AllowRestart || slices.Contains(c.MayRestart, claim.ID)
		source.Wanted = append(source.Wanted, want)
	}
	return source, nil
}

// checkInstance checks one of the user's instances against the job, and gets the consent that it needs.
func (c *controller) checkInstance(ctx context.Context, claim provider.Claim, dryRun bool) error {
	j := &c.Job
	wrongModel := len(j.Types) > 0 && !slices.ContainsFunc(j.Types, func(t string) bool { return len(gpu.Match(t, []string{claim.Model})) > 0 })
	if wrongModel || claim.GPUs < j.Cards() || j.GPUs.Max > 0 && claim.GPUs > j.GPUs.Max {
		return msg.InstanceMismatch.With("instance", claim.ID, "gpus", claim.GPUs, "gpu", claim.Model)
	}
	others, err := c.runsOn(claim.ID)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Outcome == nil && Refresh(ctx, c.env, &other).Outcome == nil {
			return msg.InstanceInUse.With("instance", claim.ID, "run", other.ID)
		}
	}

	switch {
	case claim.State.Off() || claim.State == provider.Stopping:
	case !claim.WithoutGPU:
		c.AlreadyOn = append(c.AlreadyOn, claim.ID)
	case j.AllowRestart:
	case dryRun || c.env.Confirm == nil || !c.env.Confirm(ctx, msg.AskRestart.With("instance", claim.ID)):
		return msg.NeedsRestart.With("instance", claim.ID)
	default:
		c.MayRestart = append(c.MayRestart, claim.ID)
	}
	return nil
}

// runsOn returns the other open runs that use an instance or wait for it.
func (c *controller) runsOn(instance string) ([]ledger.State, error) {
	runs, err := c.env.Ledger.Recent(0)
	return slices.DeleteFunc(runs, func(run ledger.State) bool {
		uses := slices.Contains(run.Job.Instances, instance)
		if a := run.Live(); a != nil {
			uses = a.Instance == instance && a.Claim == 0
		}
		return run.ID == c.ID || run.Account != c.Account || !uses
	}), err
}
