package market

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// ownInstances opens a hunt for room on the hosts of the user's own instances.
type ownInstances struct {
	as       *Accounts
	first    *Preflight
	sameDisk *model.Lease
}

// open finds each of the request's instances on whichever market has it. It replaces
// their names in the request by ids, because a name may change during a long wait.
// Preflight takes those that other runs are using out of the request, and fails if that leaves none.
func (o ownInstances) open(ctx context.Context, markets []*Market, request *job.Request) (map[*Market]hunt.Source, error) {
	listings, err := o.list(ctx, markets)
	if err != nil {
		return nil, err
	}
	sources := map[*Market]hunt.Source{}
	var inUse []error
	for rank, ref := range request.Instances {
		m, want, err := o.find(ctx, listings, ref)
		switch {
		case o.first == nil && msg.UnknownName.Is(err): // it has been deleted since
			continue
		case msg.InstanceInUse.Is(err):
			inUse, request.Instances[rank] = append(inUse, err), ""
			continue
		case err != nil:
			return nil, err
		}
		source, _ := sources[m].(*hunt.Instances)
		if source == nil {
			source = &hunt.Instances{Provider: m.Provider, Taken: func(instance provider.Claim) bool { return o.as.takenByAnother(m, instance) }}
		}
		request.Instances[rank], want.Rank = want.ID, rank
		source.Wanted, sources[m] = append(source.Wanted, want), source
	}
	if len(sources) == 0 {
		return nil, cmp.Or[error](cmp.Or(inUse...), msg.InstancesGone.With())
	}
	for _, err := range inUse {
		fields := msg.From(err).Fields
		o.as.Log.Notice(msg.InstanceLeftOut.With("instance", fields["instance"], "run", fields["run"]))
	}
	if len(inUse) > 0 {
		request.Instances = slices.DeleteFunc(request.Instances, func(id string) bool { return id == "" })
		o.as.Request.Instances = request.Instances
	}
	if request.CloneAfter > 0 {
		err = o.addClones(ctx, sources, request.Instances[0])
	}
	return sources, err
}

// listing is one market's instances.
type listing struct {
	market    *Market
	instances []provider.Claim
}

func (o ownInstances) list(ctx context.Context, markets []*Market) ([]listing, error) {
	// Preflight needs a fresh listing, because it decides which instances are on.
	// A later hunt needs only their names and polls next, so a shared listing will do.
	var maxAge time.Duration
	if o.first == nil && o.as.Pool.Order == nil {
		maxAge = 10 * time.Second
	}
	all := make([]listing, len(markets))
	passed, err := o.as.checkEach(ctx, markets, func(ctx context.Context, m *Market) error {
		if err := m.checkStarts(); err != nil {
			return err
		}
		instances, err := m.sharedListing(ctx, maxAge)
		all[slices.Index(markets, m)] = listing{m, instances}
		return err
	})
	return slices.DeleteFunc(all, func(l listing) bool { return !slices.Contains(passed, l.market) }), err
}

func (o ownInstances) find(ctx context.Context, listings []listing, ref string) (*Market, hunt.Instance, error) {
	where, instance, err := findAmong(listings, ref)
	if err != nil {
		return nil, hunt.Instance{}, err
	}
	instance = o.successor(where, instance)
	if o.first != nil {
		o.as.instanceIDs(where.market).Put(ref, []byte(instance.ID))
		if err := o.check(ctx, where.market, instance); err != nil {
			return nil, hunt.Instance{}, err
		}
	}
	want, err := o.want(ctx, where.market, instance)
	return where.market, want, err
}

func findAmong(listings []listing, ref string) (where listing, instance provider.Claim, err error) {
	for _, l := range listings {
		switch match, findErr := l.market.FindInstance(l.instances, ref); {
		case msg.UnknownName.Is(findErr):
			err = cmp.Or(err, findErr)
		case findErr != nil:
			return where, instance, findErr
		case where.market != nil:
			return where, instance, msg.AmbiguousInstance.With("name", ref, "ids", []string{instance.ID, match.ID})
		default:
			where, instance = l, match
		}
	}
	if where.market != nil {
		err = nil
	}
	return where, instance, err
}

// want says how an instance is waited for.
func (o ownInstances) want(ctx context.Context, m *Market, instance provider.Claim) (hunt.Instance, error) {
	request, pool := o.as.Request, o.as.Pool
	want := hunt.Instance{
		ID: instance.ID, Listed: instance, Model: provider.Model{Name: instance.Model}, AlreadyOn: slices.Contains(pool.AlreadyOn, instance.ID),
		MayRestart: request.AllowRestart || slices.Contains(pool.MayRestart, instance.ID),
	}
	if starter, ok := provider.As[provider.CPUStarter](m.Provider); ok && o.as.Purpose != Work {
		want.DiskPrice = starter.CPUPrice()
		return want, nil
	}
	models, err := account.WithCatalogues(ctx, m.Account, func(ctx context.Context) ([]provider.Model, error) {
		return account.Ask(ctx, m.Account, m.Provider.Models)
	})
	if err != nil {
		return want, err
	}
	if at := slices.IndexFunc(models, func(m provider.Model) bool { return gpu.Normalize(m.Name) == gpu.Normalize(instance.Model) }); at >= 0 {
		want.Model = models[at]
	}
	want.Price, err = account.Ask(ctx, m.Account, func(ctx context.Context) (bidding.Money, error) {
		return m.Provider.(provider.Starter).Quote(ctx, instance) //nolint:forcetypeassert // list has checked it
	})
	priceMatters := !request.MaxPrice.IsZero() || o.as.hasBudget() || request.Tariff != "" || instance.Spot
	if err != nil && priceMatters {
		return want, msg.PriceUnknown.With("instance", instance.ID, "detail", err)
	}
	return want, nil
}

// check checks an instance against the request in preflight, and gets the consent that it needs.
func (o ownInstances) check(ctx context.Context, m *Market, instance provider.Claim) error {
	if err := cmp.Or(o.checkFit(m, instance), o.checkWhole(m, instance)); err != nil {
		return err
	}
	if o.first.Rehearse && !provider.Has[provider.CPUStarter](m.Provider) {
		return msg.Unsupported.With("account", m.Name, "flag", "--rehearse")
	}
	if err := o.as.checkFree(ctx, m, instance.ID); err != nil {
		return err
	}
	as := o.as
	switch {
	case !IsOn(instance):
	case as.Purpose == KeepAlive:
		return msg.OnAgain.With("instance", instance.ID)
	case !instance.WithoutGPU:
		as.Pool.AlreadyOn = append(as.Pool.AlreadyOn, instance.ID)
	case as.Request.AllowRestart || as.Purpose != Work:
	case o.first.DryRun || as.Env.Confirm == nil || !as.Env.Confirm(ctx, msg.AskRestart.With("instance", instance.ID)):
		return msg.NeedsRestart.With("instance", instance.ID)
	default:
		as.Pool.MayRestart = append(as.Pool.MayRestart, instance.ID)
	}
	return nil
}

func (o ownInstances) checkFit(m *Market, instance provider.Claim) error {
	r := o.as.Request
	wrongModel := len(r.Types) > 0 && !slices.ContainsFunc(r.Types, func(t string) bool { return len(gpu.Match(t, []string{instance.Model})) > 0 })
	_, memory := gpu.Memory(instance.Model, 0)
	tooSmall := memory > 0 && !gpu.Enough(memory, r.MinVRAM)
	wrongCount := instance.GPUs < r.Cards() || r.GPUs.Max > 0 && instance.GPUs > r.GPUs.Max
	switch {
	case wrongModel || tooSmall || wrongCount:
		return msg.InstanceMismatch.With("instance", instance.ID, "gpus", instance.GPUs, "gpu", instance.Model)
	case instance.DiskBytes > 0 && o.first.UploadBytes >= instance.DiskBytes:
		return msg.TooLargeForInstance.With("size", event.Bytes(o.first.UploadBytes), "instance", instance.ID, "disk", event.Bytes(instance.DiskBytes))
	case m.StopErases(instance.Discounted):
		return msg.InstanceErases.With("instance", instance.ID)
	case m.Traits().Ephemeral && instance.Volume == "":
		return msg.NoVolume.With("instance", instance.ID)
	case instance.Spot != r.BidsAt(m.Provider):
		return msg.SpotMismatch.With("instance", instance.ID)
	}
	return nil
}
