package market

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A clone is an order like any other, but for three things: its boot lasts until the market shows the copy whole,
// it then takes its original's place, and it is never deleted unasked. So a pool makes at most one.

// addClones has the source that watches that instance look for a host for its clone too.
func (o ownInstances) addClones(ctx context.Context, sources map[*Market]hunt.Source, id string) error {
	as := o.as
	if slices.ContainsFunc(as.Pool.Leases, func(l *model.Lease) bool { return l.Ownership == model.Cloned }) {
		return nil
	}
	for m, source := range sources {
		own, _ := source.(*hunt.Instances)
		if own.Wanted[0].ID != id {
			continue
		}
		clones, err := o.clonesOf(ctx, m, own)
		switch {
		case err == nil:
			sources[m] = clones
			if o.first != nil {
				as.Log.Notice(msg.WillClone.With("instance", id, "duration", as.Request.CloneAfter))
			}
		case o.first != nil, transient(err), ctx.Err() != nil:
			return err
		default:
			as.Log.Warn(msg.CloningGivenUp.With("instance", id, "detail", err))
		}
	}
	return nil
}

func (o ownInstances) clonesOf(ctx context.Context, m *Market, own *hunt.Instances) (*hunt.Clones, error) {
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
		Instances: own, Original: original, Due: func() bool { return o.as.Env.Now().Sub(o.as.Owner.Scope().Began) >= o.as.Request.CloneAfter },
		Hosts: &hunt.Market{Search: search, Request: provider.Request{GPUs: original.Listed.GPUs}, Unwanted: o.as.Request.Avoid},
	}, err
}

// knownClone is a clone that some run has made.
type knownClone struct {
	*model.Lease
	// own is set if this pool made the clone, and kin if a run of the same name or schedule did.
	own, kin bool
}

// knownClones lists the clones on a market: this pool's, and then the others', the latest first.
func (as *Accounts) knownClones(m *Market) (clones []knownClone) {
	if !provider.Has[provider.Cloner](m.Provider) {
		return nil
	}
	add := func(leases []*model.Lease, own, kin bool) {
		for _, l := range leases {
			if l.Account == m.Name && l.Ownership == model.Cloned {
				clones = append(clones, knownClone{l, own, kin})
			}
		}
	}
	add(as.Pool.Leases, true, true)
	runs, _ := as.Env.Ledger.RunsThatCloned(m.Name) // without them, only this pool's are known
	for _, run := range runs {
		if schedule := as.Request.Firing.Schedule; run.Pool.ID != as.Pool.ID {
			add(run.Pool.Leases, false, run.Name == as.Name || schedule != "" && run.Job.Firing.Schedule == schedule)
		}
	}
	return clones
}

// successor returns the clone in which this run, or one of its name or schedule, has left an instance's work, or else the instance.
func (o ownInstances) successor(where listing, instance provider.Claim) provider.Claim {
	if o.as.Purpose != Work {
		return instance
	}
	heirs, others := o.clonesByOriginal(where.market)
	named := instance.ID
	for id := heirs[named]; id != ""; id = heirs[id] { // follow the chain of clones to its end, because one in between may have been deleted
		if clone, listed := findInstance(where.instances, id); listed && (o.sameDisk == nil || o.as.HasDiskOf(o.sameDisk, id)) {
			instance = clone
		}
	}
	if o.first == nil {
		return instance
	}
	if instance.ID != named {
		o.as.Log.Notice(msg.FollowsClone.With("instance", named, "clone", instance.ID))
	}
	if other, listed := findInstance(where.instances, others[instance.ID]); listed {
		o.as.Log.Warn(msg.HasClone.With("instance", instance.ID, "clone", other.ID))
	}
	return instance
}

// clonesByOriginal maps each original to its latest adopted clone: those that this run's kin have made, and the others.
func (o ownInstances) clonesByOriginal(m *Market) (heirs, others map[string]string) {
	heirs, others = map[string]string{}, map[string]string{}
	for _, clone := range o.as.knownClones(m) {
		switch of := clone.Clone.Of; {
		case !clone.Clone.Adopted:
		case o.first == nil && !clone.own: // after preflight only this pool's own clones count, because preflight has chosen among the others
		case clone.kin:
			heirs[of] = cmp.Or(heirs[of], clone.Instance)
		default:
			others[of] = cmp.Or(others[of], clone.Instance)
		}
	}
	return heirs, others
}

// HasDiskOf reports whether an instance has what a lease left on its disk: it is that machine, or descends from a later copy of it.
func (as *Accounts) HasDiskOf(worked *model.Lease, instance string) bool {
	if m := as.Named(worked.Account); m != nil {
		for _, clone := range as.knownClones(m) {
			if clone.Instance == instance && clone.Clone.Whole && clone.Began.After(worked.Began) {
				instance = clone.Clone.Of // if that is a clone too, it comes later in the list
			}
		}
	}
	return instance == worked.Instance
}

// checkWhole keeps a job off a disk that is being copied, or whose copy snipe has never seen end.
func (o ownInstances) checkWhole(m *Market, instance provider.Claim) error {
	unseen := instance.Copy != provider.Copied && slices.ContainsFunc(o.as.knownClones(m), func(clone knownClone) bool {
		return clone.Instance == instance.ID && clone.Clone.Unfinished()
	})
	if (instance.Copy == provider.Copying || unseen) && o.as.Purpose != Fetch {
		return msg.HalfCopied.With("clone", instance.ID)
	}
	return nil
}
