package market

import (
	"context"
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// readyAgents has an agent ready for each unusual processor among the wanted models, before anything bills.
// A model for which there can be none is left out of the hunt, unless it is all that was wanted there.
func (o offerSearch) readyAgents(ctx context.Context, offers *hunt.Market) error {
	if o.as.Env.PrepareAgentFor == nil {
		return nil
	}
	byArch := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(offers.Wanted)) {
		if arch := offers.Wanted[name].Arch; arch != "" {
			byArch[arch] = append(byArch[arch], name)
		}
	}
	for arch, models := range byArch {
		err := o.as.Env.PrepareAgentFor(ctx, arch)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			continue
		}
		problem := msg.NoAgentFor.With("models", models, "arch", arch, "detail", err)
		if len(models) == len(offers.Wanted) {
			return problem
		}
		o.as.Log.AppendWarning(problem)
		offers.Search, offers.Wanted = without{offers.Search, arch}, maps.Clone(offers.Wanted)
		for _, name := range models {
			delete(offers.Wanted, name)
		}
	}
	return nil
}

// without hides the offers that have one processor.
type without struct {
	provider.Search
	arch string
}

func (w without) Look(ctx context.Context, number int) (provider.Page, error) {
	page, err := w.Search.Look(ctx, number)
	page.Offers = slices.DeleteFunc(page.Offers, func(o provider.Offer) bool { return o.Model.Arch == w.arch })
	return page, err
}
